/** What two recorded calls must have in common to share a trace: their steps, and which memory each touches. */
import { valueKey } from '../ir/host-value.js';
import { showShape } from '../ir/shape.js';
import type { Block } from '../memory/block.js';
import type { Step } from '../steps/sink.js';
import type { Recorder } from './recorder.js';

const signatures = new WeakMap<Step, string>();

/** Leaves out alignment, which follows from each call's offsets. */
function signatureOf(step: Step): string {
  let signature = signatures.get(step);
  if (signature === undefined) {
    signature = JSON.stringify([step.kernel, step.scalars.map(({ dtype }) => dtype)], (key, value: unknown) => {
      if (key === 'align') return undefined;
      if (typeof value === 'number' || typeof value === 'bigint') return valueKey(value);
      return value instanceof Uint8Array ? value.join() : value;
    });
    signatures.set(step, signature);
  }
  return signature;
}

export function sameStep(a: Step, b: Step): boolean {
  return a === b || (a.op === b.op && signatureOf(a) === signatureOf(b));
}

function showStep(step: Step | undefined): string {
  return step ? `${step.op} giving ${step.result.dtype} ${showShape(step.result.shape)}` : 'absent';
}

/** For each block, the first that may share its bytes; `null` in the usual case, that none is a wrapper. */
function aliasesOf(blocks: readonly Block[]): number[] | null {
  if (blocks.every((block) => block.memory === block)) return null;
  const first = new Map(blocks.map(({ memory }, place) => [memory, place] as const).reverse());
  return blocks.map(({ memory }) => first.get(memory)!);
}

/** The loops, the offsets that move with them, and where fusion ends; empty in the usual case, that there are none. */
function structureOf({ sections, barriers, operands }: Recorder): string {
  if (sections.length === 1 && barriers.length === 0) return '';
  let structure = `${barriers.map(({ place }) => place).join()};`;
  for (const { start, loops } of sections) structure += `${start} ${loops.length} ${loops.at(-1)?.count};`;
  operands.forEach(({ dynamic }, i) => (structure += dynamic ? `${i} ${dynamic.key} ${dynamic.granule},` : ''));
  return structure;
}

/** Stands for the size of a block that the call did not make. */
const OUTSIDE = -1;

export class Outline {
  readonly #steps: readonly Step[];
  readonly #places: readonly number[];
  readonly #sizes: readonly number[];
  readonly #kinds: readonly (string | undefined)[];
  readonly #aliases: string | undefined;
  readonly #results: readonly number[];
  readonly #structure: string;

  constructor(recorder: Recorder, results: readonly Block[]) {
    const { steps, operands, blocks } = recorder;
    this.#structure = structureOf(recorder);
    this.#steps = steps;
    this.#places = operands.map(({ block }) => block.place);
    this.#sizes = blocks.map(({ ptr, bytes }) => (ptr === null ? bytes : OUTSIDE));
    this.#kinds = blocks.map(({ kind }) => kind);
    this.#aliases = aliasesOf(blocks)?.join();
    this.#results = results.map(({ place }) => place);
  }

  matches(recorder: Recorder, results: readonly Block[]): boolean {
    const { steps, operands, blocks } = recorder;
    const [places, sizes] = [this.#places, this.#sizes];
    if (steps.length !== this.#steps.length || blocks.length !== sizes.length) return false;
    if (operands.length !== places.length || results.length !== this.#results.length) return false;
    for (let i = 0; i < blocks.length; i++) {
      const { ptr, bytes, kind } = blocks[i]!;
      if (ptr === null ? bytes !== sizes[i] || kind !== this.#kinds[i] : sizes[i] !== OUTSIDE) return false;
    }
    for (let i = 0; i < operands.length; i++) if (operands[i]!.block.place !== places[i]) return false;
    for (let i = 0; i < results.length; i++) if (results[i]!.place !== this.#results[i]) return false;
    for (let i = 0; i < steps.length; i++) if (!sameStep(steps[i]!, this.#steps[i]!)) return false;
    return aliasesOf(blocks)?.join() === this.#aliases && structureOf(recorder) === this.#structure;
  }

  /** Where this first departs from an earlier outline, in words. */
  differenceFrom(earlier: Outline): string {
    const [now, then] = [this.#steps, earlier.#steps];
    let place = 0;
    while (place < now.length && place < then.length && sameStep(now[place]!, then[place]!)) place++;
    if (place === now.length && place === then.length) {
      return this.#structure === earlier.#structure
        ? 'which buffers the operations use, share or return'
        : 'the length or direction of a loop, or the place of a barrier or checkpoint';
    }
    const [after, before] = [showStep(now[place]), showStep(then[place])];
    if (after === before) return `the shapes, strides or settings of operation ${place}, ${after}`;
    return `operation ${place}, which was ${before} and is now ${after}`;
  }
}
