import { isFloat } from '../ir/dtype.js';
import { CustosError } from '../ir/errors.js';
import { allAxes, sameNumbers } from '../ir/shape.js';
import type { Block } from '../memory/block.js';
import { castIfNeeded, copy, full } from '../ops/copy.js';
import { evaluate } from '../ops/elementwise.js';
import { FORMULAS } from '../ops/formula.js';
import { sumOver } from '../ops/reduce.js';
import type { Argument, Sink } from '../steps/sink.js';
import { mayOverlap, View } from '../steps/view.js';
import { reshape } from '../ops/views.js';

/** Given an operation's saved arguments and its result's cotangent, gives each argument's cotangent on request. */
export type Backward = (args: readonly Argument[], result: View, g: View) => (place: number) => View | null;

/** A view that depends on the inputs, and its cotangent so far, which it holds. */
class Followed {
  g: View | null = null;

  constructor(readonly view: View) {}

  set(g: View | null): void {
    g?.block.hold();
    this.g?.block.release();
    this.g = g;
  }
}

interface Entry {
  /** The arguments that the tape follows; `null` for the others. */
  readonly followed: readonly (Followed | null)[];
  /** All the arguments. One that is about to be overwritten is replaced by a copy. */
  readonly args: Argument[];
  readonly result: Followed;
  readonly backward: Backward;
}

function append<K, V>(lists: Map<K, V[]>, key: K, value: V): void {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}

/** Sums over the axes along which `x` was broadcast, and casts to its dtype. */
function conform(sink: Sink, g: View, x: View): View {
  if (sameNumbers(g.shape, x.shape)) return castIfNeeded(sink, 'gradient', g, x.dtype);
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
  readonly #followed = new Map<View, Followed>();
  /** By memory: the inputs, and the results that were given new memory. */
  readonly #origins = new Map<Block, View[]>();
  /** By memory, the first `#indexed` entries. Only a write needs them. */
  readonly #readers = new Map<Block, Entry[]>();
  #indexed = 0;
  readonly #entries: Entry[] = [];
  readonly #held: Block[] = [];

  constructor(
    readonly sink: Sink,
    readonly inputs: readonly View[],
  ) {
    for (const input of inputs) {
      this.#followed.set(input, new Followed(input));
      append(this.#origins, input.block.memory, input);
    }
  }

  /** Whether `x` depends on the inputs. Throws where it does and the tape did not see how. */
  follows(op: string, x: Argument): boolean {
    return this.#find(op, x) !== null;
  }

  record(op: string, args: readonly Argument[], result: View, backward: Backward): void {
    const followed: (Followed | null)[] = [];
    let isFollowed = false;
    let isView = false;
    for (let place = 0; place < args.length && isFloat(result.dtype); place++) {
      const arg = this.#find(op, args[place]!);
      followed.push(arg);
      isFollowed ||= arg !== null;
      isView ||= arg?.view.block === result.block;
    }
    if (!isFollowed) return;
    const entry: Entry = { followed, args: args.slice(), result: new Followed(result), backward };
    this.#entries.push(entry);
    this.#followed.set(result, entry.result);
    if (!isView) append(this.#origins, result.block.memory, result);
    this.#held.push(result.block.hold());
    for (const arg of args) if (arg instanceof View) this.#held.push(arg.block.hold());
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
    for (const entry of this.#entries.slice(this.#indexed)) {
      for (const arg of entry.args) if (arg instanceof View) append(this.#readers, arg.block.memory, entry);
    }
    this.#indexed = this.#entries.length;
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
    const entries = this.#entries;
    try {
      this.#find('valueAndGrad', value)?.set(seed);
      for (let index = entries.length - 1; index >= 0; index--) {
        const { followed, args, result, backward } = entries[index]!;
        if (result.g === null) continue;
        const mark = sink.pending.length;
        const pull = backward(args, result.view, result.g);
        for (let place = 0; place < followed.length; place++) {
          const x = followed[place];
          const share = x && pull(place);
          if (!share) continue;
          const conformed = conform(sink, share, x.view);
          x.set(x.g ? evaluate(sink, FORMULAS.add, [x.g, conformed]) : conformed);
        }
        result.set(null);
        sink.settle(mark);
      }
      return this.inputs.map((x) => this.#finish(x, this.#followed.get(x)!.g));
    } finally {
      for (const followed of this.#followed.values()) followed.set(null);
    }
  }

  release(): void {
    while (this.#held.length > 0) this.#held.pop()!.release();
  }

  #find(op: string, x: Argument): Followed | null {
    if (!(x instanceof View)) return null;
    const followed = this.#followed.get(x);
    if (followed) return followed;
    for (const origin of this.#origins.get(x.block.memory) ?? []) {
      if ((x.detachment !== null && x.detachment !== origin.detachment) || !mayOverlap(origin, x)) continue;
      throw new CustosError(
        `${op}: this buffer shares memory with a differentiated one, but was not derived from it inside the ` +
          'function, so its gradient would be lost. Make the view inside the function, or call detach() on it',
      );
    }
    return null;
  }

  #finish(x: View, g: View | null): View {
    if (!g) return full(this.sink, 'gradient', x.dtype, x.shape, 0);
    const { block, form } = g;
    // The pool rounds sizes up. A trace does not, and its copy spares it the part that is not the gradient.
    const room = this.sink.fuses ? form.bytes : 2 * form.bytes + 16;
    const ownsBlock = block.holds === 1 && form.contiguous && g.offset === 0 && !g.dynamic && block.bytes <= room;
    if (!ownsBlock) return copy(this.sink, 'gradient', g);
    this.sink.pending.push(block.hold());
    return new View(form, block);
  }
}
