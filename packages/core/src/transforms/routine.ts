import { sameStep } from '../compile/outline.js';
import { isInexact } from '../ir/dtype.js';
import { CustosError } from '../ir/errors.js';
import type { Form } from '../ir/form.js';
import { Block, nextLife } from '../memory/block.js';
import { apply, listOf, nameOf, type Context, type Operation, type Results } from '../ops/operation.js';
import { Step, type Argument } from '../steps/sink.js';
import { View } from '../steps/view.js';
import { Sketch } from './sketch.js';
import type { Call } from './transform.js';

/** A function of views, as the list of its operations, which can then be applied in any context. */
export class Routine implements Context {
  readonly replays = true;
  readonly sink: Sketch;
  /** What it closes over. */
  readonly captured: View[] = [];
  readonly outputs: readonly View[];
  /** The places of the captured views whose memory it writes. */
  readonly written: readonly number[];
  draws = false;
  onlyDraws = true;
  hasChecks = false;
  readonly #parameters: readonly View[];
  /** `last` has the results, its own too, that nothing needs after a call. */
  readonly #calls: (Call & { readonly results: readonly View[]; readonly last: View[] })[] = [];
  readonly #known: Set<View>;
  readonly #targets = new Set<Block>();
  readonly #start = nextLife();
  readonly #log: unknown[] = [];

  /** Calls `fn` once, on stand-ins of these forms. */
  constructor(
    outer: Context,
    forms: readonly Form[],
    fn: (context: Routine, args: readonly View[]) => readonly View[],
  ) {
    const sink = (this.sink = Sketch.beside(outer.sink));
    const { log, pending } = sink;
    const mark = pending.length;
    this.#parameters = forms.map((form) => new View(form, new Block(null, form.bytes)));
    this.#known = new Set(this.#parameters);
    sink.log = this.#log;
    try {
      this.outputs = fn(this, this.#parameters);
    } finally {
      sink.log = log;
      sink.settle(mark);
    }
    for (const output of this.outputs) this.capture(output);
    for (const { block, offset, form } of this.outputs) this.#log.push(block, offset, form.strides.join());
    const needed = new Set<Argument>([...this.#parameters, ...this.captured, ...this.outputs]);
    for (const { args, results, last } of this.#calls.toReversed())
      for (const x of [...args, ...results]) if (x instanceof View && !needed.has(x) && needed.add(x)) last.push(x);
    this.written = this.captured.flatMap(({ block }, place) => (this.#targets.has(block.memory) ? [place] : []));
  }

  /** Any float may turn out to be. */
  follows(x: View): boolean {
    return isInexact(x.dtype);
  }

  handle<P, R extends Results>(operation: Operation<P, R>, args: readonly Argument[], parameters: P): R {
    for (const place of operation.writes?.(parameters) ?? []) {
      const { block, detachment } = args[place] as View;
      const isArgument = this.#parameters.some((parameter) => parameter.block === block);
      // The inputs of a `customGrad` are detached.
      if (operation.isTrusted?.(parameters) && (isArgument || detachment)) continue;
      if (isArgument) {
        throw new CustosError(
          `${nameOf(operation, parameters)}: scan's function cannot write to its arguments. Return x.with(specs, values) as the carry`,
        );
      }
      this.#targets.add(block.memory);
      if (block.life < this.#start && !operation.onlyDraws?.(parameters)) this.onlyDraws = false;
    }
    const made = operation.lower(this.sink, args, parameters);
    const results = listOf(made);
    for (const arg of args) if (arg instanceof View) this.capture(arg);
    for (const result of results) this.#known.add(result);
    this.#calls.push({ operation: operation as Operation<unknown, R>, args: [...args], parameters, results, last: [] });
    this.draws ||= operation.draws?.(parameters) ?? false;
    this.hasChecks ||= operation.guard !== undefined;
    return made;
  }

  /** `args` are those of the function, and then what stands for each captured view. */
  run(context: Context, args: readonly Argument[]): View[] {
    const values = new Map<Argument, Argument>(
      [...this.#parameters, ...this.captured].map((x, place) => [x, args[place]!]),
    );
    const { sink } = context;
    const held = new Map<View, Block>();
    try {
      for (const { operation, args: operands, parameters, results, last } of this.#calls) {
        const mark = sink.pending.length;
        const given = operands.map((x) => values.get(x) ?? x);
        listOf(apply(context, operation, given, parameters)).forEach((made, place) => {
          values.set(results[place]!, made);
          held.set(results[place]!, made.block.hold());
        });
        sink.settle(mark);
        for (const x of last) {
          held.get(x)!.release();
          held.delete(x);
        }
      }
    } finally {
      for (const block of held.values()) sink.pending.push(block);
    }
    return this.outputs.map((output) => values.get(output) as View);
  }

  /** Whether the two would do the same work on the same memory. */
  equals(other: Routine): boolean {
    const [own, others] = [this.#numberedLog(), other.#numberedLog()];
    return own.length === others.length && own.every((item, place) => sameItem(item, others[place]));
  }

  #numberedLog(): unknown[] {
    const numbers = new Map(this.#parameters.map(({ block }, place) => [block, place]));
    return this.#log.map((item) => {
      if (!(item instanceof Block) || item.life < this.#start) return item;
      return numbers.get(item) ?? numbers.set(item, numbers.size).get(item);
    });
  }

  capture(x: View): void {
    if (!this.#known.has(x)) this.#known.add(this.captured[this.captured.push(x) - 1]!);
  }
}

function sameItem(a: unknown, b: unknown): boolean {
  if (a instanceof Step && b instanceof Step) return sameStep(a, b);
  if (a instanceof Uint8Array && b instanceof Uint8Array)
    return a.length === b.length && a.every((byte, i) => byte === b[i]);
  return Object.is(a, b);
}
