/** Applies a formula: a single element-wise function, a whole `map`, or a gradient. */
import { codeSizeOf, computedNodes } from '../ir/code-size.js';
import { isComplex, partOf } from '../ir/dtype.js';
import { CustosError } from '../ir/errors.js';
import { denseForm, type Form } from '../ir/form.js';
import { allAxes } from '../ir/shape.js';
import { HostScalar } from '../steps/host-scalar.js';
import { runOnParts, storeParts } from '../steps/parts.js';
import type { Argument, Sink, Step } from '../steps/sink.js';
import { StepBuilder } from '../steps/step-builder.js';
import { View } from '../steps/view.js';
import { partsAs } from './complex-terms.js';
import { deriveFormula, type Derived } from './derive.js';
import type { ElementOp } from './elements.js';
import {
  dtypesOf,
  FORMULAS,
  internFormula,
  lowerFormula,
  resultDType,
  shapeOfArguments,
  termAlone,
  type Formula,
} from './formula.js';
import { formAfter } from './layout.js';
import { valueAs } from './operands.js';
import {
  apply,
  defineOperation,
  argumentKind,
  memoFor,
  type ArgumentKind,
  type Context,
  type Operation,
} from './operation.js';
import { lowerRows, runSteps } from './rows.js';
import { BROADCAST } from './views.js';

/** A formula with no more terms is one function, which every backend must fit. */
const SINGLE_FUNCTION_TERMS = 4;

export function fitsOneKernel(sink: Sink, { kernel }: Step, anyCode: boolean = false): boolean {
  const { limits } = sink.backend;
  if (kernel === null || !('nodes' in kernel)) return true;
  const { operands, scalars, nodes } = kernel;
  if (!anyCode && codeSizeOf(computedNodes(nodes)) > (limits.code ?? Infinity)) return false;
  return operands.length <= limits.operands && scalars.length <= limits.scalars && nodes.length <= limits.nodes;
}

function lowerSteps(sink: Sink, formula: Formula, kinds: readonly ArgumentKind[]): Step[] {
  const { name, axes } = formula;
  const shape = shapeOfArguments(name, kinds);
  if (axes) {
    return lowerRows(sink, {
      op: name,
      shape,
      axes: axes.map((axis) => axis + shape.length),
      inputs: kinds as Form[],
      dtype: dtypesOf(sink, formula, kinds).at(-1)!,
      perElement: true,
      build: (b, reduce) => {
        const result = lowerFormula(sink, b, formula, kinds, (value) => reduce('sum', value)).at(-1)!;
        return valueAs(b, result, result.dtype!);
      },
    });
  }
  const b = new StepBuilder(name, shape);
  const result = lowerFormula(sink, b, formula, kinds).at(-1)!;
  const dtype = sink.requireDType(name, resultDType(result));
  return [b.store(valueAs(b, result, dtype), kinds.length, formAfter(dtype, shape, kinds))];
}

function isComplexFormula({ terms }: Formula, kinds: readonly ArgumentKind[]): boolean {
  const makesComplex = terms.some((term) => term.op === 'complex' || (term.op === 'cast' && isComplex(term.dtype)));
  return makesComplex || kinds.some((kind) => typeof kind !== 'string' && kind.isComplex);
}

function lowerOnParts(sink: Sink, formula: Formula, kinds: readonly ArgumentKind[]): Step[] | null {
  if (!isComplexFormula(formula, kinds)) return null;
  const { name, terms } = formula;
  const b = new StepBuilder(name, shapeOfArguments(name, kinds));
  const result = lowerFormula(sink, b, formula, kinds).at(-1)!;
  const form = denseForm(sink.requireAnyDType(name, resultDType(result)), b.shape);
  const parts = form.isComplex ? partsAs(b, result, partOf(form.dtype)) : null;
  for (const apart of sink.fuses ? [true] : [false, true]) {
    const steps = parts
      ? storeParts(b, parts, kinds.length + 1, form, apart)
      : [b.store(valueAs(b, result, form.dtype), kinds.length, form)];
    // One function cannot be cut, however long it takes to compile.
    if (steps.every((step) => fitsOneKernel(sink, step, terms.length <= SINGLE_FUNCTION_TERMS))) return steps;
  }
  return null;
}

function lowerReal(sink: Sink, formula: Formula, kinds: readonly ArgumentKind[]): Step[] | null {
  if (isComplexFormula(formula, kinds)) return null;
  const steps = lowerSteps(sink, formula, kinds);
  return steps.every((step) => fitsOneKernel(sink, step)) ? steps : null;
}

/** `null` when the formula is too large for this backend's kernels, or complex: so real calls pay for no other test. */
function stepsFor(sink: Sink, formula: Formula, args: readonly Argument[]): Step[] | null {
  const node = memoFor(sink.memo.at(formula), args);
  if (node.value === undefined) node.value = lowerReal(sink, formula, args.map(argumentKind));
  return node.value as Step[] | null;
}

/** The same for a complex formula, whose steps take its arguments' parts. */
function stepsOnParts(sink: Sink, formula: Formula, args: readonly Argument[]): Step[] | null {
  const node = memoFor(sink.memo.path(stepsOnParts, formula), args);
  if (node.value === undefined) node.value = lowerOnParts(sink, formula, args.map(argumentKind));
  return node.value as Step[] | null;
}

function evaluateOnParts(sink: Sink, args: readonly Argument[], formula: Formula): View {
  const steps = stepsOnParts(sink, formula, args);
  if (steps === null) throw new CustosError(`${formula.name}: the backend's limits are too low for this operation`);
  const result = sink.allocate(steps[0]!.result);
  runOnParts(sink, steps, [...args, result]);
  return result;
}

export function evaluate(sink: Sink, args: readonly Argument[], formula: Formula): View {
  const steps = stepsFor(sink, formula, args);
  return steps === null ? evaluateOnParts(sink, args, formula) : runSteps(sink, steps, args);
}

/** Inside `compile`, the fuser joins the terms again as far as it can. */
function evaluateByTerms(context: Context, args: readonly Argument[], { name, terms, axes }: Formula): View {
  const { sink } = context;
  const shape = shapeOfArguments(name, args.map(argumentKind));
  const lastUse = new Map(terms.flatMap((term, index) => term.args.map((arg) => [arg, index] as const)));
  const values: Argument[] = [];
  const held = new Map<number, View>();
  try {
    terms.forEach((term, index) => {
      const isLast = index === terms.length - 1;
      if (term.op === 'argument' && !isLast) return values.push(args[term.argument]!);
      const mark = sink.pending.length;
      let operands = term.op === 'argument' ? [args[term.argument]!] : term.args.map((arg) => values[arg]!);
      if (term.op === 'total' || isLast)
        operands = operands.map((x) => (x instanceof View ? apply(context, BROADCAST, [x], shape) : x));
      const alone = term.op === 'argument' ? [{ ...term, argument: 0 }] : termAlone(term);
      const formula = internFormula(sink, name, alone, term.op === 'total' ? axes : undefined);
      const value = (values[index] = apply(context, ELEMENTWISE, operands, formula));
      if (isLast) return;
      held.set(index, value);
      value.block.hold();
      sink.settle(mark);
      for (const arg of term.args) {
        if (lastUse.get(arg) !== index) continue;
        held.get(arg)?.block.release();
        held.delete(arg);
      }
    });
    return values.at(-1) as View;
  } finally {
    for (const { block } of held.values()) block.release();
  }
}

/** Applies a formula to those of `offered` that it takes. */
export function applyDerived(context: Context, derived: Derived, offered: readonly Argument[], g: View): View {
  const { formula, sources } = derived;
  const args: Argument[] = [];
  for (let i = 0; i < sources.length; i++) args.push(sources[i]! < offered.length ? offered[sources[i]!]! : g);
  return apply(context, ELEMENTWISE, args, formula);
}

function mayNotBeFinite(arg: Argument): boolean {
  return typeof arg === 'number' ? !Number.isFinite(Math.fround(arg)) : arg instanceof HostScalar;
}

export const ELEMENTWISE: Operation<Formula> = defineOperation({
  name: 'map',
  lower: evaluate,
  complex: true,

  decompose: (context, args, formula) =>
    formula.terms.length <= SINGLE_FUNCTION_TERMS ||
    stepsFor(context.sink, formula, args) ||
    stepsOnParts(context.sink, formula, args)
      ? undefined
      : evaluateByTerms(context, args, formula),

  gradient({ sink, kinds, wanted }, formula) {
    let node = sink.memo.at('gradient').at(formula);
    for (let place = 0; place < wanted.length; place++) {
      const kind = kinds[place]!;
      node = node.at(typeof kind === 'string' ? kind : kind.dtype).at(wanted[place]);
    }
    return node.remember(() => {
      const derive = (numbersAreFinite: boolean): ReturnType<typeof deriveFormula>[] =>
        wanted.map((isWanted, place) =>
          isWanted ? deriveFormula(sink, formula, kinds, place, numbersAreFinite) : 'zero',
        );
      const found = derive(true);
      let guarded: typeof found | undefined;
      return {
        reads: allAxes(kinds.length).filter((place) =>
          found.some((each) => typeof each !== 'string' && each.sources.includes(place)),
        ),
        pull: (context, g, values) =>
          (values.some(mayNotBeFinite) ? (guarded ??= derive(false)) : found).map((each) =>
            each === 'zero' ? null : each === 'cotangent' ? g : applyDerived(context, each, values, g),
          ),
      };
    });
  },

  batch(lanes, formula) {
    const rank = lanes.forms.at(-1)!.shape.length;
    const aligned = lanes.args.map((_, place) => lanes.aligned(place, rank));
    return lanes.again(formula, aligned);
  },
});

/** One element-wise function, for the rules of other operations. */
export function applied(context: Context, op: ElementOp, ...args: Argument[]): View {
  return apply(context, ELEMENTWISE, args, FORMULAS[op]);
}
