import type { HostValue, RecordedCommand } from '@custos/core/backend';
import type { Step } from '../protocol/requests.js';
import { toWire, type WireValue } from '../protocol/wire.js';
import type { NetworkProgram, NetworkPtr } from './handles.js';

/** Renumbers places from 0 in the order of first use, since the server takes no binding or scalar that is unused. */
class Places {
  readonly original: number[] = [];
  readonly #renumbered = new Map<number, number>();

  of(place: number): number {
    if (!this.#renumbered.has(place)) this.#renumbered.set(place, this.original.push(place) - 1);
    return this.#renumbered.get(place)!;
  }
}

type BindingChange = [place: number, handle: number, byteOffset: number];
type ScalarChange = [place: number, value: WireValue];

/** The steps of a recording, and what the server remembers of its last replay. */
export class ReplayState {
  readonly steps: readonly Step[];
  readonly #bindingPlaces = new Places();
  readonly #scalarPlaces = new Places();
  readonly #handles: number[] = [];
  readonly #byteOffsets: number[] = [];
  readonly #scalars: HostValue[] = [];

  constructor(commands: readonly RecordedCommand<NetworkProgram>[]) {
    this.steps = commands.map(({ program, buffers, offsets, scalars }) => ({
      program: program.handle,
      buffers: buffers.map((place) => this.#bindingPlaces.of(place)),
      offsets: [...offsets],
      scalars: scalars.map((place) => this.#scalarPlaces.of(place)),
    }));
  }

  get places(): number {
    return this.#bindingPlaces.original.length + this.#scalarPlaces.original.length;
  }

  bindingChanges(bindings: readonly NetworkPtr[], byteOffsets: readonly number[]): BindingChange[] {
    const changes: BindingChange[] = [];
    this.#bindingPlaces.original.forEach((original, place) => {
      const { handle } = bindings[original]!;
      const byteOffset = byteOffsets[original]!;
      if (handle === this.#handles[place] && byteOffset === this.#byteOffsets[place]) return;
      this.#handles[place] = handle;
      this.#byteOffsets[place] = byteOffset;
      changes.push([place, handle, byteOffset]);
    });
    return changes;
  }

  scalarChanges(scalars: readonly HostValue[]): ScalarChange[] {
    const changes: ScalarChange[] = [];
    this.#scalarPlaces.original.forEach((original, place) => {
      const value = scalars[original]!;
      if (Object.is(value, this.#scalars[place])) return;
      this.#scalars[place] = value;
      changes.push([place, toWire(value)]);
    });
    return changes;
  }
}
