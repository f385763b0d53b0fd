import { isHalf } from '../ir/dtype.js';
import { denseForm, type Form } from '../ir/form.js';
import { allAxes, sameNumbers } from '../ir/shape.js';
import { PART } from '../ops/complex.js';
import { converted } from '../ops/copy.js';
import { ELEMENTWISE } from '../ops/elementwise.js';
import { FORMULAS } from '../ops/formula.js';
import { apply, type Context, type Patch } from '../ops/operation.js';
import { REDUCE } from '../ops/reduce.js';
import { reshaped } from '../ops/views.js';
import { View } from '../steps/view.js';

/** Sums over the axes along which a value was broadcast, and casts to its dtype. */
export function conform(context: Context, given: View, { dtype, shape, isComplex }: Form): View {
  const g = isComplex || !given.form.isComplex ? given : apply(context, PART, [given], 0);
  if (sameNumbers(g.shape, shape)) return converted(context, 'gradient', g, dtype);
  const added = g.shape.length - shape.length;
  const axes = allAxes(g.shape.length).filter((axis) => g.shape[axis] !== (shape[axis - added] ?? 1));
  const summed =
    axes.length > 0 ? apply(context, REDUCE, [g], { name: 'sum', axes, keepDims: added === 0, ddof: 0 }) : g;
  return converted(context, 'gradient', reshaped(context, summed, shape), dtype);
}

/** More than these add up in `f32`. In `bf16`, a sum of equal shares stops growing at 256 of them. */
const SHARES_IN_16_BITS = 4;

/** A value that depends on a tape's inputs, and its cotangent so far, which it holds. */
export class Variable {
  /** The latest view of it in each form. Equal views are one variable, so that their patches meet. */
  views: Map<Form, Variable> | null = null;
  /** The next tape's variable for the same view. */
  outer: Variable | null;
  /** The one that takes its cotangent, if that is another. */
  equal: Variable | null = null;
  /** For an input, or a result that was given new memory: the life of that memory. Else 0. */
  originLife = 0;
  #sum: View | null = null;
  #patches: Patch[] | null = null;
  #patched = 0;
  #shares = 0;

  constructor(
    readonly tape: object,
    readonly view: View,
  ) {
    this.outer = view.variable as Variable | null;
    view.variable = this;
  }

  static of(tape: object, x: View): Variable | null {
    let variable = x.variable as Variable | null;
    while (variable !== null && variable.tape !== tape) variable = variable.outer;
    return variable?.equal ?? variable;
  }

  /** Tapes end from the innermost, so it is the view's first. */
  end(): void {
    this.clear();
    this.view.variable = this.outer;
  }

  add(context: Context, share: View | Patch): void {
    this.#shares++;
    if (this.#isWide && this.#sum) this.#set(converted(context, 'gradient', this.#sum, 'f32'));
    if (share instanceof View) {
      const g = conform(context, share, this.view.form);
      return this.#set(this.#sum ? apply(context, ELEMENTWISE, [this.#sum, g], FORMULAS.add) : g);
    }
    (this.#patches ??= []).push(share);
    for (const { block } of share.views) block.hold();
    this.#patched += share.views[0]!.form.size;
    // A join costs as much as the whole, so the patches wait until they do too.
    if (this.#patched > 2 * this.view.form.size) this.#join(context);
  }

  /** `null` for zero. */
  total(context: Context): View | null {
    this.#join(context);
    if (this.#isWide && this.#sum) this.#set(converted(context, 'gradient', this.#sum, this.view.dtype));
    return this.#sum;
  }

  get #isWide(): boolean {
    return this.#shares > SHARES_IN_16_BITS && isHalf(this.view.dtype);
  }

  #join(context: Context): void {
    if (this.#patches === null) return;
    const form = this.#isWide ? denseForm('f32', this.view.shape) : this.view.form;
    const groups = new Map<string, Patch[]>();
    for (const patch of this.#patches) (groups.get(patch.key) ?? groups.set(patch.key, []).get(patch.key)!).push(patch);
    for (const patches of groups.values()) this.#set(patches[0]!.join(context, form, this.#sum, patches));
    this.#dropPatches();
  }

  clear(): void {
    this.#set(null);
    this.#dropPatches();
  }

  #set(sum: View | null): void {
    sum?.block.hold();
    this.#sum?.block.release();
    this.#sum = sum;
  }

  #dropPatches(): void {
    if (this.#patches === null) return;
    for (const { views } of this.#patches) for (const { block } of views) block.release();
    this.#patches = null;
    this.#patched = 0;
  }
}
