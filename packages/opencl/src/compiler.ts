/** Source text to kernel handles, each built once. */
import * as crypto from 'node:crypto';
import * as fs from 'node:fs';
import * as os from 'node:os';
import { CompileError } from '@custos/core';
import { BinaryCache, messageOf } from '@custos/core/backend';
import type { DeviceFacts, KernelSignature, NativeContext } from './addon.js';
import { isPocl } from './capabilities.js';
import { codeOf } from './errors.js';

export interface UserKernel extends KernelSignature {
  readonly handle: number;
}

interface UserProgram {
  readonly handle: number;
  readonly kernels: Map<string, UserKernel>;
}

const DISK = new BinaryCache({ fs, crypto, os }, 'opencl');

/** Not every driver quotes the source in its log, and most name a temporary file. */
function firstFaultyLine(source: string, log: string): string {
  const number = /:(\d+):\d+: (?:fatal )?error|^error: .*?:(\d+):\d+:|, line (\d+): error/m
    .exec(log)
    ?.slice(1)
    .find(Boolean);
  const line = number === undefined ? undefined : source.split('\n')[Number(number) - 1];
  return line === undefined ? '' : `, at line ${number}: ${line.trim()}`;
}

export class Compiler {
  readonly #native: NativeContext;
  readonly #options: string;
  /** All that decides a binary, but for its source. */
  readonly #identity: readonly string[];
  readonly #disk: BinaryCache | undefined;
  readonly #generated = new Map<string, number>();
  readonly #users = new Map<string, UserProgram>();
  /** Kernels built or loaded so far. */
  count = 0;

  constructor(native: NativeContext, facts: DeviceFacts) {
    this.#native = native;
    // PoCL keeps binaries on disk by itself, and compiles a kernel a second time when asked for one.
    this.#disk = isPocl(facts) ? undefined : DISK;
    this.#options = `-w${facts.exactDivision ? ' -cl-fp32-correctly-rounded-divide-sqrt' : ''}`;
    this.#identity = [
      facts.platform,
      facts.platformVersion,
      facts.name,
      facts.version,
      facts.driverVersion,
      this.#options,
    ];
  }

  /** The one kernel of a generated source. */
  generated(source: string, entry: string): number {
    let kernel = this.#generated.get(source);
    if (kernel === undefined) {
      const key = [...this.#identity, source];
      kernel = this.#load(key, entry);
      if (kernel === undefined) {
        const program = this.#build(source, entry, `${this.#options} -cl-std=CL1.2`);
        kernel = this.#native.createKernel(program, entry);
        this.#disk?.set(key, this.#native.binary(program));
      }
      this.#generated.set(source, kernel);
      this.count++;
    }
    return kernel;
  }

  /** Never from disk: the source may include files, and a binary need not describe its kernels' parameters. */
  user(source: string, name: string): UserKernel {
    let program = this.#users.get(source);
    if (!program) {
      if (source.includes('\0')) throw new CompileError(`kernel ${name}: its source holds a NUL character`, '');
      // Some drivers take an empty source for an invalid argument.
      program = {
        handle: this.#build(`${source}\n`, name, `${this.#options} -cl-kernel-arg-info`),
        kernels: new Map(),
      };
      this.#users.set(source, program);
    }
    let kernel = program.kernels.get(name);
    if (!kernel) {
      const names = this.#native.kernelNames(program.handle).split(';').filter(Boolean);
      if (!names.includes(name)) {
        throw new CompileError(
          `kernel ${name}: the source has no such __kernel. It has ${names.join(', ') || 'none'}`,
          '',
        );
      }
      const handle = this.#native.createKernel(program.handle, name);
      kernel = { handle, ...this.#native.signature(handle) };
      program.kernels.set(name, kernel);
      this.count++;
    }
    return kernel;
  }

  #load(key: readonly string[], entry: string): number | undefined {
    const binary = this.#disk?.get(key);
    if (!binary?.length) return undefined;
    try {
      return this.#native.createKernel(this.#native.build(binary, this.#options), entry);
    } catch {
      // A driver may refuse even its own binary. Building from source replaces it.
      return undefined;
    }
  }

  #build(source: string, name: string, options: string): number {
    try {
      return this.#native.build(source, options);
    } catch (error) {
      if (codeOf(error) !== 'BUILD_FAILED') throw error;
      const log = messageOf(error).trim();
      throw new CompileError(`kernel ${name} did not compile${firstFaultyLine(source, log)}`, log);
    }
  }
}
