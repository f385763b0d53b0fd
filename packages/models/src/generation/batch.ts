/** The memory of the generations that share a step: a row of the cache and of the sampler's state for each. */
import type { DeviceBuffer } from '@custos/core';
import type { LanguageModel } from '../architectures/language-model.js';
import { idleState, type SamplerState } from './sampler.js';

/** Each layer's keys and then its values, as `[rows, capacity, keyHeads, headSize]`. */
export type Cache = readonly DeviceBuffer[];

export class Batch {
  readonly cache: Cache;
  readonly state: SamplerState;
  /** False once there was no room for a smaller one beside it. */
  mayShrink = true;

  constructor(
    private readonly model: LanguageModel,
    readonly rows: number,
    readonly capacity: number,
  ) {
    const { device, dtype } = model;
    const { layers, keyHeads, headSize, vocabulary } = model.sizes;
    // Attention never looks past a row's length, so what the memory held before does not matter.
    const empty = (): DeviceBuffer => device.empty([rows, capacity, keyHeads, headSize], { dtype });
    const { cache, state } = device.scope(() => ({
      cache: Array.from({ length: 2 * layers }, empty),
      state: idleState(device, rows, vocabulary),
    }));
    [this.cache, this.state] = [cache, state];
    for (const buffer of this.#buffers()) buffer.keep();
  }

  /** Views, which belong to the caller's scope. */
  cacheOf(row: number): Cache {
    return this.cache.map((x) => x.slice([row, row + 1]));
  }

  /** Makes `rows` of `old` the first rows of this one. */
  adopt(old: Batch, rows: readonly number[]): void {
    const { device } = this.model;
    const targets = this.#buffers();
    using indices = device.from(Int32Array.from(rows));
    old.#buffers().forEach((source, i) => {
      const target = targets[i]!;
      const columns = target.shape.length > 1 ? [[0, Math.min(source.shape[1]!, target.shape[1]!)] as const] : [];
      device.scope(
        () => void target.slice([0, rows.length], ...columns).assign(source.slice(null, ...columns).take(indices, 0)),
      );
    });
  }

  start(row: number, state: SamplerState): void {
    for (const key of Object.keys(state) as (keyof SamplerState)[])
      this.state[key].slice([row, row + 1]).assign(state[key]);
  }

  /** A row that is not generating still takes each step, which writes its cache at `position`. */
  park(row: number, position: number): void {
    this.model.device.scope(() => {
      this.state.moves.slice(row).fill(0);
      this.state.positions.slice(row).fill(position);
    });
  }

  dispose(): void {
    for (const buffer of this.#buffers()) buffer.dispose();
  }

  #buffers(): DeviceBuffer[] {
    return [...this.cache, ...Object.values(this.state)];
  }
}
