/**
 * Which of a recorded call's offsets and scalars a trace takes as parameters. The fuser gains from knowing that two
 * scalars are equal, or that two operands lie a fixed distance apart. So those that have always moved together form a
 * class, with one parameter, that of its leader. A call that breaks a class splits it, and is traced again.
 */
import { BYTES, type HostValue } from '../ir/dtype.js';
import { valueKey } from '../ir/host-value.js';
import { Block } from '../memory/block.js';
import { DynamicOffset } from '../steps/dynamic-offset.js';
import { HostScalar } from '../steps/host-scalar.js';
import type { View } from '../steps/view.js';
import type { Recorder } from './recorder.js';
import { usefulAlignment, type TracedProgram } from './trace.js';
import type { Place, TracedScalar } from './tracer.js';

/** Stands for the leader of an operand in a temporary whose offset has never changed. */
const FIXED = -1;

/** For each item, the best of those with the same key, or the first of the best. */
function leadersOf(keys: readonly string[], rank: (item: number) => number = () => 0): number[] {
  const best = new Map<string, number>();
  keys.forEach((key, item) => {
    if (!best.has(key) || rank(item) > rank(best.get(key)!)) best.set(key, item);
  });
  return keys.map((key) => best.get(key)!);
}

export class Parameters {
  readonly #leaders: readonly number[];
  /** For each operand, the elements from its leader to it; for a fixed one, its offset. */
  readonly #distances: readonly number[];
  /** For each operand, what has divided its byte offset in every traced call. */
  readonly #granules: readonly number[];
  readonly #scalarLeaders: readonly number[];
  /** The leaders among the operands in outside memory, among those in temporaries, and among the scalars. */
  readonly #inputs: readonly number[];
  readonly #moving: readonly number[];
  readonly #numbers: readonly number[];

  /** `broken` are those of the same outline that this call does not fit. */
  constructor({ steps, operands, scalars }: Recorder, broken: Parameters | undefined) {
    const alignments = operands.map(({ byteOffset }) => usefulAlignment(byteOffset));
    const keys = operands.map(({ block, dtype, offset }, i) => {
      const leader = broken ? broken.#leaders[i]! : FIXED;
      const shift = broken ? offset - broken.#distances[i]! : 0;
      return block.ptr === null && leader === FIXED && shift === 0
        ? ''
        : `${block.place} ${BYTES[dtype]} ${leader} ${shift}`;
    });
    // With the best aligned as the leader, no operand seems less aligned than it is.
    const leaders = leadersOf(keys, (i) => alignments[i]!).map((leader, i) => (keys[i] ? leader : FIXED));
    this.#leaders = leaders;
    this.#distances = operands.map(({ offset }, i) => offset - (operands[leaders[i]!]?.offset ?? 0));
    this.#granules = alignments.map((alignment, i) => Math.min(alignment, broken ? broken.#granules[i]! : alignment));
    this.#inputs = leaders.filter((leader, i) => leader === i && operands[i]!.block.ptr !== null);
    this.#moving = leaders.filter((leader, i) => leader === i && operands[i]!.block.ptr === null);

    const dtypes = steps.flatMap((step) => step.scalars.map(({ dtype }) => dtype));
    this.#scalarLeaders = leadersOf(
      scalars.map((value, i) => `${broken ? broken.#scalarLeaders[i] : dtypes[i]} ${valueKey(value)}`),
    );
    this.#numbers = this.#scalarLeaders.filter((leader, i) => leader === i);
  }

  /** For a call of the same outline. */
  fit({ operands, scalars }: Recorder): boolean {
    const [leaders, distances, scalarLeaders] = [this.#leaders, this.#distances, this.#scalarLeaders];
    for (let i = 0; i < operands.length; i++) {
      const leader = leaders[i]!;
      if (operands[i]!.offset !== distances[i]! + (leader === FIXED ? 0 : operands[leader]!.offset)) return false;
    }
    for (const i of this.#moving) if (operands[i]!.byteOffset % this.#granules[i]! !== 0) return false;
    for (let i = 0; i < scalars.length; i++) if (!Object.is(scalars[i], scalars[scalarLeaders[i]!])) return false;
    return true;
  }

  /** What stands at each of the program's parameters in this call. */
  inputsOf({ operands }: Recorder): View[] {
    return this.#inputs.map((i) => operands[i]!);
  }

  /** What stands in each of the program's slots in this call. */
  valuesOf({ operands, scalars }: Recorder): HostValue[] {
    const values = this.#numbers.map((i) => scalars[i]!);
    for (const i of this.#moving) values.push(operands[i]!.byteOffset);
    return values;
  }

  /** The call on blocks of the program's own, so that a trace keeps none of the user's memory. */
  programOf({ steps, operands, scalars, sections, barriers }: Recorder, results: readonly Block[]): TracedProgram {
    const copies = new Map<Block, Block>();
    const copyOf = (block: Block): Block =>
      copies.get(block) ?? copies.set(block, new Block(null, block.bytes, block.kind)).get(block)!;
    const inputs = new Map(
      this.#inputs.map((i) => {
        const { bytes, memory } = operands[i]!.block;
        return [i, Object.assign(new Block(null, bytes), { memory: copyOf(memory) })];
      }),
    );
    const blockOf = (i: number): Block => inputs.get(this.#leaders[i]!) ?? copyOf(operands[i]!.block);
    const offsets = new Map(
      this.#moving.map((i, place) => [i, new HostScalar(0, false, null, this.#numbers.length + place)]),
    );
    const dynamicOf = (i: number): DynamicOffset | null => {
      const [leader, { dynamic }] = [this.#leaders[i]!, operands[i]!];
      if (!offsets.has(leader)) return dynamic;
      const granule = Math.min(this.#granules[leader]!, dynamic?.granule ?? Infinity);
      return new DynamicOffset(offsets.get(leader)!, dynamic?.perPass ?? [], granule);
    };
    const slots = new Map(this.#numbers.map((i, slot) => [i, slot]));

    let [operand, scalar] = [0, 0];
    const launches = steps.map((step) => ({
      name: step.op,
      kernel: step.kernel!,
      places: step.sources.map((): Place => {
        const i = operand++;
        return { block: blockOf(i), offset: this.#distances[i]!, dynamic: dynamicOf(i) };
      }),
      scalars: step.scalars.map(({ dtype }): TracedScalar => {
        const slot = slots.get(this.#scalarLeaders[scalar]!)!;
        return { key: `#${slot}`, op: step.op, dtype, value: scalars[scalar++]!, slot };
      }),
    }));
    const stored = new Set(barriers);
    return {
      launches,
      sections,
      barriers: operands.flatMap(({ block }, i) => (stored.has(block) ? blockOf(i) : [])),
      parameters: [...inputs.values()],
      results: results.map(copyOf),
      constants: [],
    };
  }
}
