import type { AnyDType, ComplexDType, DType } from '../ir/dtype.js';
import { CustosError } from '../ir/errors.js';
import type { ElementOp } from '../ops/elements.js';
import { ELEMENTWISE } from '../ops/elementwise.js';
import { internFormula, type Term } from '../ops/formula.js';
import { Handle } from '../runtime/handle.js';
import { checkNoMore, limitArguments } from '../runtime/options.js';
import { refuseAsync } from '../runtime/refusals.js';
import { runtimeOf, type Runtime } from '../runtime/runtime.js';
import type { Argument } from '../steps/sink.js';
import type { DeviceBuffer } from './buffer.js';
import { APPLY, elementMethods, installMethods, passingTo, type UntypedMethods } from './element-methods.js';
import { applyToAny } from './scalar.js';
import type { AnyOperand } from './signatures.js';
import type { AnyBuffer, Float } from './types.js';

export type ExpressionOperand = Expression | AnyOperand;

export interface Expression extends UntypedMethods<Expression, (other: ExpressionOperand) => Expression> {
  clip(low: ExpressionOperand | null, high?: ExpressionOperand | null): Expression;
}

/** The terms and arguments of one call of `map`. */
class MapCall {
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
      if (operand.call !== this) throw new CustosError('map: the expression belongs to another call of map');
      return operand;
    }
    const known = operand instanceof Handle ? this.operands.indexOf(operand) : -1;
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
    /** @internal */ readonly call: MapCall,
    /** @internal */ readonly term: number,
  ) {}

  get real(): Expression {
    return this[APPLY]('realPart', [this]);
  }

  get imag(): Expression {
    return this[APPLY]('imagPart', [this]);
  }

  cast(dtype: AnyDType): Expression {
    return this.call.add({ op: 'cast', dtype: dtype as DType, args: [this.term] });
  }

  /** Throws: an element has no value in JS. */
  valueOf(): never {
    throw new CustosError('map: an expression is no JS number. Use its methods, and where(condition, a, b) to choose');
  }

  /** @internal */
  [APPLY](op: ElementOp, operands: readonly unknown[]): Expression {
    return this.call.add({ op, args: operands.map((operand) => this.call.expressionOf(operand).term) });
  }
}

limitArguments(Expression.prototype);
installMethods(Expression.prototype, elementMethods(passingTo(applyToAny)));

/**
 * Evaluates a whole expression as one kernel, with no temporaries. The inputs are broadcast, and the expression may
 * also use other buffers and numbers. It is differentiable.
 */
export function map<const Inputs extends readonly AnyOperand[], T extends AnyDType = MappedDType<Inputs>>(
  inputs: Inputs,
  fn: (...elements: { -readonly [Place in keyof Inputs]: Expression }) => ExpressionOperand,
  ...extra: []
): DeviceBuffer<T> {
  checkNoMore('map', 2, extra);
  const first = Array.isArray(inputs) ? inputs.find((input) => input instanceof Handle) : undefined;
  if (!first) throw new CustosError('map: needs an array of inputs with at least one buffer in it');
  refuseAsync('map', fn);
  const runtime = runtimeOf(first as Handle);
  const call = new MapCall(runtime);
  let result: Expression;
  try {
    result = call.expressionOf(fn(...(inputs.map((input) => call.expressionOf(input)) as Parameters<typeof fn>)));
  } finally {
    call.open = false;
  }
  // `fn` may have disposed of one.
  for (const operand of call.operands) runtime.argument('map', operand);
  const formula = internFormula(runtime.sink, 'map', call.terms.slice(0, result.term + 1));
  return runtime.apply(ELEMENTWISE, call.args, formula);
}

/** Types cannot follow an expression, so they assume the inputs' dtype unless the result is annotated. */
export type MappedDType<Inputs extends readonly AnyOperand[]> = FloatsFirst<
  Extract<Inputs[number], AnyBuffer>['dtype']
>;

type Preferring<T, First> = [Extract<T, First>] extends [never] ? T : Extract<T, First>;
type FloatsFirst<T extends AnyDType> = Preferring<Preferring<T, ComplexDType>, Float>;
