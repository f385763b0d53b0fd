import { isFloat } from '../ir/dtype.js';
import { CustosError } from '../ir/errors.js';
import { allAxes } from '../ir/shape.js';
import type { Block } from '../memory/block.js';
import { castIfNeeded, copy, full } from '../ops/copy.js';
import { evaluate } from '../ops/elementwise.js';
import { FORMULAS } from '../ops/formula.js';
import { sumOver } from '../ops/reduce.js';
import type { Argument, Sink } from '../ops/sink.js';
import { mayOverlap, View } from '../ops/view.js';
import { reshape } from '../ops/views.js';

/** Given an operation's saved arguments and its result's cotangent, gives each argument's cotangent on request. */
export type Backward = (args: readonly Argument[], result: View, g: View) => (place: number) => View | null;

interface Entry {
  /** The arguments that the tape follows; `null` for the others. */
  readonly followed: readonly (View | null)[];
  /** All the arguments. One that is about to be overwritten is replaced by a copy. */
  readonly args: Argument[];
  readonly result: View;
  readonly backward: Backward;
}

function append<K, V>(lists: Map<K, V[]>, key: K, value: V): void {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}

/** Sums over the axes along which `x` was broadcast, and casts to its dtype. */
function conform(sink: Sink, g: View, x: View): View {
  const added = g.shape.length - x.shape.length;
  const axes = allAxes(g.shape.length).filter((axis) => g.shape[axis] !== (x.shape[axis - added] ?? 1));
  const summed = axes.length > 0 ? sumOver(sink, g, axes) : g;
  return castIfNeeded(
    sink,
    'gradient',
    summed.shape.length === x.shape.length ? summed : reshape(sink, summed, x.shape),
    x.dtype,
  );
}

/** Records what depends on the inputs, by the identity of views, and holds the memory that the rules will read. */
export class Tape {
  readonly #followed: Set<View>;
  /** By memory: the inputs, and the results that were given new memory. */
  readonly #origins = new Map<Block, View[]>();
  readonly #readers = new Map<Block, Entry[]>();
  readonly #entries: Entry[] = [];
  readonly #held: Block[] = [];

  constructor(
    readonly sink: Sink,
    readonly inputs: readonly View[],
  ) {
    this.#followed = new Set(inputs);
    for (const input of inputs) append(this.#origins, input.block.memory, input);
  }

  /** Whether `x` depends on the inputs. Throws where it does and the tape did not see how. */
  follows(op: string, x: Argument): boolean {
    if (!(x instanceof View)) return false;
    if (this.#followed.has(x)) return true;
    const detachedFrom = (origin: View): boolean => x.detachment !== null && x.detachment !== origin.detachment;
    if (this.#origins.get(x.block.memory)?.some((origin) => !detachedFrom(origin) && mayOverlap(origin, x))) {
      throw new CustosError(
        `${op}: this buffer shares memory with a differentiated one, but was not derived from it inside the ` +
          'function, so its gradient would be lost. Make the view inside the function, or call detach() on it',
      );
    }
    return false;
  }

  record(op: string, args: readonly Argument[], result: View, backward: Backward): void {
    if (!isFloat(result.dtype)) return;
    const followed = args.map((arg) => (this.follows(op, arg) ? (arg as View) : null));
    if (followed.every((arg) => arg === null)) return;
    const entry: Entry = { followed, args: [...args], result, backward };
    this.#entries.push(entry);
    this.#followed.add(result);
    if (!followed.some((arg) => arg?.block === result.block)) append(this.#origins, result.block.memory, result);
    this.#held.push(result.block.hold());
    for (const arg of args) {
      if (!(arg instanceof View)) continue;
      this.#held.push(arg.block.hold());
      append(this.#readers, arg.block.memory, entry);
    }
  }

  refuseFollowed(op: string, x: Argument, what: string): void {
    if (this.follows(op, x)) {
      throw new CustosError(
        `${op}: the tape cannot follow ${what}. Call detach() on the value first, or use customGrad`,
      );
    }
  }

  refuseOverwrite(op: string, target: View): void {
    if (this.#origins.get(target.block.memory)?.some((origin) => mayOverlap(origin, target))) {
      throw new CustosError(
        `${op}: cannot write to a value that is being differentiated; write after valueAndGrad returns`,
      );
    }
  }

  /** Copies whatever a rule will read of `target`, which is about to be written. */
  preserve(target: View): void {
    const { memory } = target.block;
    const readers = this.#readers.get(memory) ?? [];
    for (const { args } of readers) {
      args.forEach((arg, place) => {
        if (!(arg instanceof View) || !mayOverlap(arg, target)) return;
        const saved = copy(this.sink, 'gradient', arg);
        this.#held.push(saved.block.hold());
        args[place] = saved;
      });
    }
    this.#readers.set(
      memory,
      readers.filter(({ args }) => args.some((arg) => arg instanceof View && arg.block.memory === memory)),
    );
  }

  /** One contiguous view for each input, with memory of its own, left pending in the sink. */
  gradients(value: View, seed: View): View[] {
    const { sink } = this;
    const cotangents = new Map<View, View>();
    const set = (x: View, g: View | null): void => {
      g?.block.hold();
      cotangents.get(x)?.block.release();
      if (g) cotangents.set(x, g);
      else cotangents.delete(x);
    };
    try {
      if (this.follows('valueAndGrad', value)) set(value, seed);
      for (const { followed, args, result, backward } of this.#entries.toReversed()) {
        const g = cotangents.get(result);
        if (!g) continue;
        const mark = sink.pending.length;
        const pull = backward(args, result, g);
        followed.forEach((x, place) => {
          const share = x && pull(place);
          if (!share) return;
          const earlier = cotangents.get(x);
          const conformed = conform(sink, share, x);
          set(x, earlier ? evaluate(sink, FORMULAS.add, [earlier, conformed]) : conformed);
        });
        set(result, null);
        sink.settle(mark);
      }
      return this.inputs.map((x) => this.#finish(x, cotangents.get(x)));
    } finally {
      for (const g of cotangents.values()) g.block.release();
    }
  }

  release(): void {
    for (const block of this.#held.splice(0).reverse()) block.release();
  }

  #finish(x: View, g: View | undefined): View {
    if (!g) return full(this.sink, 'gradient', x.dtype, x.shape, 0);
    const { block, form } = g;
    const ownsBlock =
      block.holds === 1 && form.contiguous && g.offset === 0 && !g.dynamic && block.bytes <= 2 * form.bytes + 16;
    if (!ownsBlock) return copy(this.sink, 'gradient', g);
    this.sink.pending.push(block.hold());
    return new View(form, block);
  }
}
