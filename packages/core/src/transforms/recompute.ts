/** `checkpoint`: in the place of a value, a tape keeps the operation that made it. */
import type { Block } from '../memory/block.js';
import { cloned } from '../ops/copy.js';
import { apply, defineOperation, listOf, overLeadingAxes, type Context, type Operation } from '../ops/operation.js';
import type { Argument } from '../steps/sink.js';
import { mayOverlap, View } from '../steps/view.js';
import type { Call } from './transform.js';

const BEGIN_RECOMPUTING: Operation<null, readonly View[]> = defineOperation({
  name: 'checkpoint',
  lower(sink) {
    sink.beginRecomputing();
    return [];
  },
  gradient: null,
  batch: overLeadingAxes,
});

interface Recipe extends Call<Saved> {
  readonly region: Region;
  readonly order: number;
  readonly results: Forgotten[];
}

/** A value that was not kept. */
export class Forgotten {
  /** Held, while the backward pass has it again. */
  view: View | null = null;

  constructor(readonly recipe: Recipe) {}

  drop(): void {
    this.view?.block.release();
    this.view = null;
  }
}

export type Saved = Argument | Forgotten;

export function valueOf(saved: Saved): Argument {
  return saved instanceof Forgotten ? saved.view! : saved;
}

/** One call of a checkpointed function. */
export class Region {
  isOpen = true;
  /** What its own gradient rules read, and what the regions within it begin from. */
  readonly wanted = new Set<Forgotten>();
  /** What it has computed again and holds; `null` until it has. */
  #restored: Forgotten[] | null = null;

  constructor(
    readonly parent: Region | null,
    /** The count of the tape's entries at its start. */
    readonly start: number,
  ) {}

  /** Computes what is wanted, and keeps nothing else longer than that needs. */
  restore(context: Context): void {
    if (this.#restored) return;
    this.parent?.restore(context);
    const restored: Forgotten[] = (this.#restored = []);
    const missing = (values: Iterable<Saved>): Forgotten[] =>
      [...values].filter((value): value is Forgotten => value instanceof Forgotten && value.view === null);
    const needed = new Set(missing(this.wanted));
    for (const { recipe } of needed) for (const value of missing(recipe.args)) needed.add(value);
    const recipes = [...new Set([...needed].map(({ recipe }) => recipe))].sort((a, b) => a.order - b.order);
    const lastUse = new Map(recipes.flatMap((recipe) => missing(recipe.args).map((value) => [value, recipe])));
    const { sink } = context;
    apply(context, BEGIN_RECOMPUTING, [], null);
    for (const recipe of recipes) {
      const mark = sink.pending.length;
      const views = listOf(apply(context, recipe.operation, recipe.args.map(valueOf), recipe.parameters));
      recipe.results.forEach((value, place) => {
        if (!needed.has(value)) return;
        (value.view = views[place]!).block.hold();
        restored.push(value);
      });
      sink.settle(mark);
      for (const value of recipe.args) {
        if (value instanceof Forgotten && lastUse.get(value) === recipe && !this.wanted.has(value)) value.drop();
      }
    }
  }

  /** Copies what it and the regions around it have restored of `target`, which is about to be written. */
  preserve(context: Context, target: View): void {
    for (const value of this.#restored ?? []) {
      if (!value.view || !mayOverlap(value.view, target)) continue;
      const copy = cloned(context, 'gradient', value.view);
      value.drop();
      (value.view = copy).block.hold();
    }
    this.parent?.preserve(context, target);
  }

  /** Lets go of what it restored, if the backward pass has left it for the entry at `index`; likewise the regions around it. */
  leave(index: number): void {
    if (this.start <= index) return;
    for (const value of this.#restored?.splice(0) ?? []) value.drop();
    this.parent?.leave(index);
  }
}

/** What a tape knows of the checkpoints that are running. */
export class Checkpoints {
  region: Region | null = null;
  readonly #made = new Map<View, Forgotten>();
  /** By memory, the order of the last write. */
  readonly #written = new Map<Block, number>();
  #clock = 0;

  enter(entries: number): void {
    this.region = new Region(this.region, entries);
  }

  leave(): void {
    this.region!.isOpen = false;
    this.region = this.region!.parent;
    if (this.region !== null) return;
    this.#made.clear();
    this.#written.clear();
  }

  noteWrite({ block }: View): void {
    if (this.region) this.#written.set(block.memory, ++this.#clock);
  }

  noteResults(call: Call<Saved>, results: readonly View[]): void {
    const recipe: Recipe = { ...call, region: this.region!, order: ++this.#clock, results: [] };
    for (const result of results)
      this.#made.set(result, recipe.results[recipe.results.push(new Forgotten(recipe)) - 1]!);
  }

  /** What stands for `x` in a recipe, or in what a rule reads; `undefined` where it must be kept. */
  forget(x: Argument, isRead: boolean): Forgotten | undefined {
    const value = x instanceof View ? this.#made.get(x) : undefined;
    if (!value || value.recipe.order < (this.#written.get((x as View).block.memory) ?? 0)) return undefined;
    let home = value.recipe.region;
    const crosses = home !== this.region;
    while (!home.isOpen) home = home.parent!;
    if (isRead || crosses) home.wanted.add(value);
    return value;
  }
}
