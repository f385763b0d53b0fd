/** Comparisons whose operands have no common dtype that holds them both. */
import type { NodeBuilder, NodeId } from '../ir/builder.js';
import { BYTES, isFloat, isHalf, isInteger, isSignedInteger, VALUE_TYPE, type DType } from '../ir/dtype.js';
import { INTEGER_RANGE, type IntegerType, type JsValue } from '../ir/host-value.js';
import { ELEMENT_RULES, type ElementOp } from './elements.js';
import { greatestOf, roundedFrom, type Lowered } from './operands.js';
import type { StepBuilder } from '../steps/step-builder.js';

type Exact = number | bigint;

/** JS compares a number with a bigint exactly, but for `===`. */
const RELATIONS = {
  eq: (x, y) => x <= y && x >= y,
  ne: (x, y) => !(x <= y && x >= y),
  lt: (x, y) => x < y,
  le: (x, y) => x <= y,
  gt: (x, y) => x > y,
  ge: (x, y) => x >= y,
} satisfies Record<string, (x: Exact, y: Exact) => boolean>;

type Relation = keyof typeof RELATIONS;

const MIRRORED: Readonly<Record<Relation, Relation>> = { eq: 'eq', ne: 'ne', lt: 'gt', le: 'ge', gt: 'lt', ge: 'le' };

function relate(b: NodeBuilder, op: Relation, x: NodeId, y: NodeId): NodeId {
  return ELEMENT_RULES[op].lower(b, x, y, y);
}

/**
 * The host finds the value of the dtype that divides its values as the number does. Where the number is out of range or
 * a fraction, that bound may itself be on the wrong side, which a second scalar puts right.
 */
function withNumber(b: StepBuilder, op: Relation, x: NodeId, dtype: IntegerType, argument: number): NodeId {
  const [least, end] = INTEGER_RANGE[dtype];
  const greatest = greatestOf(dtype);
  const round = op === 'lt' || op === 'ge' ? Math.ceil : Math.floor;
  const boundOf = (value: JsValue): Exact => {
    const whole = typeof value === 'bigint' ? value : round(Number(value));
    if (whole >= least && whole < end) return whole;
    return whole >= end || (op === 'gt' && Number.isNaN(whole)) ? greatest : least;
  };
  const bound = b.number(argument, dtype, { name: `${op} bound`, apply: boundOf });
  const atBound = b.number(argument, 'bool', {
    name: `${op} at the ${dtype} bound`,
    apply: (value) => RELATIONS[op](boundOf(value), value as Exact),
  });
  return b.binary(RELATIONS[op](0, 0) ? 'and' : 'or', relate(b, op, x, bound), atBound);
}

function withUnsigned(b: NodeBuilder, op: Relation, signed: NodeId, unsigned: NodeId): NodeId {
  const negative = b.compare('lt', signed, b.like(signed, 0));
  const asUnsigned = relate(b, op, b.cast(signed, b.typeOf(unsigned)), unsigned);
  return RELATIONS[op](-1, 0)
    ? b.binary('or', negative, asUnsigned)
    : b.binary('and', b.unary('not', negative), asUnsigned);
}

/** Rounding keeps the order of what it does not make equal. Where it does, the float is whole, and they meet as integers. */
function withFloat(b: NodeBuilder, op: Relation, whole: NodeId, dtype: IntegerType, float: NodeId): NodeId {
  const type = b.typeOf(float);
  if (BYTES[dtype] < BYTES[type]) return relate(b, op, b.cast(whole, type), float);
  const lastInRange = INTEGER_RANGE[dtype][1] * (1 - 2 ** (type === 'f32' ? -24 : -53));
  const near = b.by('min', b.cast(whole, type), lastInRange);
  const asIntegers = relate(b, op, whole, b.cast(float, b.typeOf(whole)));
  return b.select(b.compare('eq', near, float), asIntegers, relate(b, op, near, float));
}

function isWidestUnsigned(dtype: DType, signed: DType): boolean {
  return (dtype === 'u32' || dtype === 'u64') && BYTES[dtype] >= BYTES[VALUE_TYPE[signed]];
}

function inOrder(b: StepBuilder, op: Relation, x: Lowered, y: Lowered): NodeId | undefined {
  if (x.dtype === null) return undefined;
  if (isHalf(x.dtype) && y.dtype === null)
    return relate(b, op, x.value, b.number(y.argument, 'f32', roundedFrom(x.dtype, Number.MIN_VALUE)));
  if (!isInteger(x.dtype)) return undefined;
  const dtype = x.dtype as IntegerType;
  if (y.dtype === null) return y.kind === 'boolean' ? undefined : withNumber(b, op, x.value, dtype, y.argument);
  if (isFloat(y.dtype)) return withFloat(b, op, x.value, dtype, y.value);
  return isSignedInteger(dtype) && isWidestUnsigned(y.dtype, dtype) ? withUnsigned(b, op, x.value, y.value) : undefined;
}

/** `undefined` for any other operation, and where the operands' common dtype does as well. */
export function compareExactly(b: StepBuilder, op: ElementOp, [x, y]: readonly Lowered[]): NodeId | undefined {
  if (!(op in RELATIONS)) return undefined;
  return inOrder(b, op as Relation, x!, y!) ?? inOrder(b, MIRRORED[op as Relation], y!, x!);
}
