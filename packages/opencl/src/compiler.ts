/** Source text to kernel handles, which are kept while programs use them, and a while longer. */
import * as crypto from 'node:crypto';
import * as fs from 'node:fs';
import * as os from 'node:os';
import { CompileError, DeviceError } from '@custos/core';
import {
  BinaryCache,
  codeOf,
  KernelCache,
  messageOf,
  Postponed,
  Precompiler,
  type HeldKernels,
} from '@custos/core/backend';
import type { DeviceFacts, KernelSignature, NativeContext } from './addon.js';
import { isNvidia, isPocl } from './capabilities.js';
import { poclCacheFault } from './pocl.js';

export interface BuiltKernel {
  readonly handle: number;
  /** The most work items in one of its groups. */
  readonly groupLimit: number;
}

export interface BuiltUserKernel extends BuiltKernel, KernelSignature {}

/** A source's program, and those of its kernels that have been asked for. */
export interface Built {
  readonly program: number;
  readonly kernels: Map<string, BuiltKernel>;
}

export type HeldBuilds = HeldKernels<Built>;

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
  readonly precompiler = new Precompiler();
  readonly #native: NativeContext;
  readonly #options: string;
  /** All that decides a binary, but for its source. */
  readonly #identity: readonly string[];
  readonly #disk: BinaryCache | undefined;
  readonly #facts: DeviceFacts;
  readonly cache = new KernelCache<Built>((built) => this.#drop(built));
  /** Kernels built or loaded so far. */
  count = 0;
  #closed = false;

  constructor(native: NativeContext, facts: DeviceFacts) {
    this.#native = native;
    this.#facts = facts;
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
  generated(holder: HeldBuilds, source: string, entry: string): BuiltKernel {
    const build = (): Built => {
      const key = [...this.#identity, source];
      const loaded = this.#load(key, entry);
      if (loaded) return loaded;
      const program = this.#build(source, entry, `${this.#options} -cl-std=CL1.2`);
      this.#disk?.set(key, this.#native.binary(program));
      return this.#withKernel(program, entry);
    };
    return holder.acquire(`generated ${source}`, build).kernels.get(entry)!;
  }

  /** Never from disk: the source may include files, and a binary need not describe its kernels' parameters. */
  user(holder: HeldBuilds, source: string, name: string): BuiltUserKernel {
    if (source.includes('\0')) throw new CompileError(`kernel ${name}: its source holds a NUL character`, '');
    const { program, kernels } = holder.acquire(`user ${source}`, () => ({
      // Some drivers take an empty source for an invalid argument.
      program: this.#build(`${source}\n`, name, `${this.#options} -cl-kernel-arg-info`),
      kernels: new Map(),
    }));
    if (!kernels.has(name)) {
      const names = this.#native.kernelNames(program).split(';').filter(Boolean);
      if (!names.includes(name)) {
        throw new CompileError(
          `kernel ${name}: the source has no such __kernel. It has ${names.join(', ') || 'none'}`,
          '',
        );
      }
      const kernel = this.#createKernel(program, name);
      kernels.set(name, { ...kernel, ...this.#native.signature(kernel.handle) });
    }
    return kernels.get(name) as BuiltUserKernel;
  }

  /** Closing the context frees the kernels. */
  close(): void {
    this.#closed = true;
    this.cache.clear();
  }

  #createKernel(program: number, name: string): BuiltKernel {
    const handle = this.#native.createKernel(program, name);
    this.count++;
    // NVIDIA's figure is a cautious one, and its compiler fits a kernel to the group size that the source requires.
    return { handle, groupLimit: isNvidia(this.#facts) ? this.#facts.maxGroupSize : this.#native.groupLimit(handle) };
  }

  #withKernel(program: number, entry: string): Built {
    try {
      return { program, kernels: new Map([[entry, this.#createKernel(program, entry)]]) };
    } catch (error) {
      this.#native.dropProgram(program);
      throw error;
    }
  }

  #drop({ program, kernels }: Built): void {
    for (const { handle } of kernels.values()) this.#native.dropKernel(handle);
    this.#native.dropProgram(program);
  }

  #load(key: readonly string[], entry: string): Built | undefined {
    const binary = this.#disk?.get(key);
    if (!binary?.length) return undefined;
    try {
      return this.#withKernel(this.#runDriver(key.join(), binary, this.#options), entry);
    } catch (error) {
      if (error instanceof Postponed) throw error;
      // A driver may refuse even its own binary. Building from source replaces it.
      return undefined;
    }
  }

  #build(source: string, name: string, options: string): number {
    const fault = isPocl(this.#facts) && poclCacheFault();
    if (fault) throw new DeviceError(`OpenCL: ${fault}`);
    try {
      return this.#runDriver(`${options} ${source}`, source, options);
    } catch (error) {
      if (codeOf(error) !== 'BUILD_FAILED') throw error;
      const log = messageOf(error).trim();
      throw new CompileError(`kernel ${name} did not compile${firstFaultyLine(source, log)}`, log);
    }
  }

  #runDriver(key: string, code: string | Uint8Array, options: string): number {
    return this.precompiler.step(key, {
      now: () => this.#native.build(code, options),
      later: () => this.#native.buildAsync(code, options),
      discard: (program) => this.#closed || this.#native.dropProgram(program),
    });
  }
}
