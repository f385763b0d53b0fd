import { formulaGradient } from '../autograd/derivatives.js';
import { isFloat, type DType } from '../ir/dtype.js';
import { CustosError } from '../ir/errors.js';
import type { ElementOp } from '../ops/element-rules.js';
import { fitsOneKernel, internFormula, shapeOfArguments, kindOf, stepFor } from '../ops/elementwise.js';
import { FORMULAS, type Formula, type Term } from '../ops/formula.js';
import { Step, type Argument } from '../steps/sink.js';
import { View } from '../steps/view.js';
import type { Operand } from './buffer-arithmetic.js';
import { DeviceBuffer } from './buffer.js';
import {
  checkOperands,
  elementMethods,
  installMethods,
  type BinaryMethods,
  type UnaryMethods,
} from './element-methods.js';
import { checkNoMore, limitArguments } from './options.js';
import { refuseAsync, type Runtime } from './runtime.js';
import { APPLY } from './scalar.js';
import type { Float } from './types.js';

export type ExpressionOperand = Expression | Operand;

export interface Expression extends UnaryMethods<Expression>, BinaryMethods<(other: ExpressionOperand) => Expression> {
  clip(low: ExpressionOperand | null, high?: ExpressionOperand | null): Expression;
}

/** The terms and arguments of one call of `map`. */
class Draft {
  readonly terms: Term[] = [];
  readonly args: Argument[] = [];
  readonly operands: unknown[] = [];
  open = true;

  constructor(readonly runtime: Runtime) {}

  add(term: Term): Expression {
    if (!this.open) throw new CustosError('map: an expression cannot be used outside the function that received it');
    return new Expression(this, this.terms.push(term) - 1);
  }

  expressionOf(operand: unknown): Expression {
    if (operand instanceof Expression) {
      if (operand.draft !== this) throw new CustosError('map: the expression belongs to another call of map');
      return operand;
    }
    const known = operand instanceof DeviceBuffer ? this.operands.indexOf(operand) : -1;
    if (known < 0) {
      this.args.push(this.runtime.argument('map', operand));
      this.operands.push(operand);
    }
    return this.add({ op: 'argument', argument: known < 0 ? this.args.length - 1 : known, args: [] });
  }
}

/** One element of a buffer, inside `map`. */
export class Expression {
  /** @internal */
  constructor(
    /** @internal */ readonly draft: Draft,
    /** @internal */ readonly term: number,
  ) {}

  cast(dtype: DType): Expression {
    return this.draft.add({ op: 'cast', dtype, args: [this.term] });
  }

  /** Throws: an element has no value in JS. */
  valueOf(): never {
    throw new CustosError('map: an expression is no JS number. Use its methods, and where(condition, a, b) to choose');
  }

  /** @internal */
  [APPLY](op: ElementOp, operands: readonly unknown[]): Expression {
    return this.draft.add({ op, args: operands.map((operand) => this.draft.expressionOf(operand).term) });
  }
}

installMethods(
  Expression.prototype,
  elementMethods<Expression>(
    (op, arity) =>
      function (y, z) {
        checkOperands(op, arity, y, z);
        return this[APPLY](op, [this, y, z].slice(0, arity));
      },
  ),
);

limitArguments(Expression.prototype, { cast: 1 });

function fitsWithGradients({ sink, tape }: Runtime, formula: Formula, args: readonly Argument[]): boolean {
  const step = stepFor(sink, formula, args);
  if (step === null || tape === null || !isFloat(step.result.dtype)) return step !== null;
  const withResult = [...args, new View(step.result, (args.find((arg) => arg instanceof View) as View).block)];
  return args.every((arg, place) => {
    const gradient = tape.follows('map', arg) && formulaGradient(sink, formula, withResult, step.result, place);
    return !(gradient instanceof Step) || fitsOneKernel(sink, gradient);
  });
}

/** For a formula past the backend's limits. Inside `compile`, the fuser joins the terms again as far as it can. */
function evaluateByTerms({ runtime, operands, args }: Draft, terms: readonly Term[]): DeviceBuffer {
  const lastUse = new Map(terms.flatMap((term, index) => term.args.map((arg) => [arg, index] as const)));
  const values: unknown[] = [];
  terms.forEach((term, index) => {
    if (term.op === 'argument') return values.push(operands[term.argument]);
    const cast: Term[] = [
      { op: 'argument', argument: 0, args: [] },
      { ...term, args: [0] },
    ];
    const formula = term.op === 'cast' ? internFormula(runtime.sink, 'cast', cast) : FORMULAS[term.op];
    values.push(
      runtime.evaluate(
        formula,
        term.args.map((arg) => runtime.argument('map', values[arg])),
      ),
    );
    for (const arg of term.args) {
      if (terms[arg]!.op !== 'argument' && lastUse.get(arg) === index) (values[arg] as DeviceBuffer).dispose();
    }
  });
  return (values.at(-1) as DeviceBuffer).broadcastTo(shapeOfArguments('map', args.map(kindOf))).clone();
}

/**
 * Evaluates a whole expression as one kernel, with no temporaries. The inputs are broadcast, and the expression may
 * also use other buffers and numbers. It is differentiable.
 */
export function map<const Inputs extends readonly Operand[], T extends DType = MappedDType<Inputs>>(
  inputs: Inputs,
  fn: (...elements: { -readonly [Place in keyof Inputs]: Expression }) => ExpressionOperand,
  ...extra: []
): DeviceBuffer<T> {
  checkNoMore('map', 2, extra);
  const first = Array.isArray(inputs) ? inputs.find((input) => input instanceof DeviceBuffer) : undefined;
  if (!first) throw new CustosError('map: needs an array of inputs with at least one buffer in it');
  refuseAsync('map', fn);
  const { runtime } = first as DeviceBuffer;
  const draft = new Draft(runtime);
  let result: Expression;
  try {
    result = draft.expressionOf(fn(...(inputs.map((input) => draft.expressionOf(input)) as Parameters<typeof fn>)));
  } finally {
    draft.open = false;
  }
  // `fn` may have disposed of one.
  for (const operand of draft.operands) runtime.argument('map', operand);
  const formula = internFormula(runtime.sink, 'map', draft.terms.slice(0, result.term + 1));
  if (fitsWithGradients(runtime, formula, draft.args)) return runtime.evaluate(formula, draft.args) as DeviceBuffer<T>;
  return runtime.scope('map', () => evaluateByTerms(draft, formula.terms)) as DeviceBuffer<T>;
}

/** Types cannot follow an expression, so they assume the inputs' dtype unless the result is annotated. */
export type MappedDType<Inputs extends readonly Operand[]> = FloatsFirst<
  Extract<Inputs[number], DeviceBuffer>['dtype']
>;

type FloatsFirst<T extends DType> = [Extract<T, Float>] extends [never] ? T : Extract<T, Float>;
