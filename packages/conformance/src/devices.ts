import type { Device, OpenOptions } from '@custos/core';
import { backendOf, messageOf, validateKernel, watchKernels, type OptionalKind } from '@custos/core/backend';
import { Mismatch } from './assert.js';
import type { Open } from './context.js';

/** The devices of one run. Every kernel that core hands to any of them is validated. */
export class Devices {
  readonly #shared = new Map<OptionalKind | undefined, Device>();
  #invalid: Mismatch | undefined;

  constructor(private readonly opener: Open) {}

  /** A new device, for the caller to dispose of. Core is told that it does not run `withheld`. */
  async open(options: OpenOptions, withheld?: OptionalKind): Promise<Device> {
    const device = await this.opener(options);
    const backend = backendOf(device);
    if (withheld) Object.defineProperty(backend, 'runs', { value: { ...backend.runs, [withheld]: [] } });
    const target = { ...backend.info, limits: backend.limits, runs: backend.runs };
    watchKernels(device, (kernel) => {
      try {
        validateKernel(kernel, target);
      } catch (error) {
        const text = JSON.stringify(kernel, (_, value: unknown) => (typeof value === 'bigint' ? `${value}n` : value));
        throw (this.#invalid = new Mismatch(`core made an invalid kernel: ${messageOf(error)}\n${text}`));
      }
    });
    return device;
  }

  /** Cases share a device, so that each kernel is built once. */
  async shared(withheld?: OptionalKind): Promise<Device> {
    if (!this.#shared.has(withheld)) this.#shared.set(withheld, await this.open({}, withheld));
    return this.#shared.get(withheld)!;
  }

  /** The last invalid kernel since this was called, which a case that expects an error could have swallowed. */
  takeInvalid(): Mismatch | undefined {
    const invalid = this.#invalid;
    this.#invalid = undefined;
    return invalid;
  }

  [Symbol.dispose](): void {
    for (const device of this.#shared.values()) device.dispose();
  }
}
