/** The gradient of a formula, found term by term and lowered as one kernel for each argument. */
import type { NodeBuilder, NodeId } from '../ir/builder.js';
import { isFloat, VALUE_TYPE } from '../ir/dtype.js';
import { denseForm, type Form } from '../ir/form.js';
import {
  approximateCdf,
  floorDiv,
  GELU_CUBIC,
  GELU_SCALE,
  normalCdf,
  sigmoid,
  sign,
  type ElementOp,
} from '../ops/element-rules.js';
import { kindOf, memoFor } from '../ops/elementwise.js';
import { lowerFormula, type Formula } from '../ops/formula.js';
import type { Argument, Sink, Step } from '../steps/sink.js';
import { StepBuilder } from '../steps/step-builder.js';

/** One term: its operands, its result `r`, and the cotangent `g` of that result. */
interface At {
  readonly b: NodeBuilder;
  readonly g: NodeId;
  readonly r: NodeId;
  readonly x: NodeId;
  readonly y: NodeId;
  readonly z: NodeId;
}

/** For each operand, its cotangent; `null`, or no entry, where that is zero. */
type Derivative = readonly (((at: At) => NodeId) | null)[];

const pass = ({ g }: At): NodeId => g;
const times =
  (slope: (at: At) => NodeId) =>
  (at: At): NodeId =>
    at.b.binary('mul', at.g, slope(at));
const over =
  (divisor: (at: At) => NodeId) =>
  (at: At): NodeId =>
    at.b.binary('div', at.g, divisor(at));
const negated =
  (rule: (at: At) => NodeId) =>
  (at: At): NodeId =>
    at.b.unary('neg', rule(at));
const onlyWhere =
  (holds: (at: At) => NodeId) =>
  (at: At): NodeId =>
    at.b.select(holds(at), at.g, at.b.like(at.g, 0));

const square = (b: NodeBuilder, x: NodeId): NodeId => b.binary('mul', x, x);
const oneLess = (b: NodeBuilder, x: NodeId): NodeId => b.binary('sub', b.like(x, 1), x);
const isZero = (b: NodeBuilder, x: NodeId): NodeId => b.compare('eq', x, b.like(x, 0));
const arcDivisor = ({ b, x }: At): NodeId => b.unary('sqrt', b.binary('mul', oneLess(b, x), b.by('add', x, 1)));
/** `(u² + v²) / v`, without the squares, which leave the range long before the quotient does. */
const radiusSquaredOver = (b: NodeBuilder, u: NodeId, v: NodeId): NodeId =>
  b.binary('add', v, b.binary('mul', u, b.binary('div', u, v)));
/** GELU's slope is exactly 0 or 1 long before this, and further out its terms would come to 0 × ∞. */
const withinGeluBend = ({ b, x }: At): NodeId => b.by('min', b.by('max', x, -64), 64);

/** The whole cotangent where `low < high`, and half of it at a tie. */
function shareOf({ b, g }: At, low: NodeId, high: NodeId): NodeId {
  return b.select(
    b.compare('lt', low, high),
    g,
    b.select(b.compare('eq', low, high), b.by('mul', g, 0.5), b.like(g, 0)),
  );
}

const FLAT: Derivative = [];

const DERIVATIVES: Readonly<Record<ElementOp, Derivative>> = {
  add: [pass, pass],
  sub: [pass, negated(pass)],
  mul: [times(({ y }) => y), times(({ x }) => x)],
  div: [over(({ y }) => y), negated(times(({ b, r, y }) => b.binary('div', r, y)))],
  mod: [pass, negated(times(({ b, x, y }) => floorDiv(b, x, y)))],
  pow: [
    times(({ b, x, y }) => b.select(isZero(b, y), y, b.binary('mul', y, b.binary('pow', x, b.by('sub', y, 1))))),
    times(({ b, x, r }) => b.select(isZero(b, x), x, b.binary('mul', r, b.unary('log', x)))),
  ],
  square: [times(({ b, x }) => b.by('mul', x, 2))],
  cube: [times(({ b, x }) => b.by('mul', square(b, x), 3))],
  atan2: [
    over(({ b, x, y }) => radiusSquaredOver(b, x, y)),
    negated(over(({ b, x, y }) => radiusSquaredOver(b, y, x))),
  ],
  minimum: [(at) => shareOf(at, at.x, at.y), (at) => shareOf(at, at.y, at.x)],
  maximum: [(at) => shareOf(at, at.y, at.x), (at) => shareOf(at, at.x, at.y)],
  clip: [
    onlyWhere(({ b, x, y, z }) => b.binary('and', b.compare('le', y, x), b.compare('le', x, z))),
    onlyWhere(({ b, x, y, z }) => b.binary('and', b.compare('lt', x, y), b.compare('le', y, z))),
    onlyWhere(({ b, x, y, z }) => b.compare('lt', z, b.binary('max', x, y))),
  ],
  neg: [negated(pass)],
  abs: [times(({ b, x }) => sign(b, x))],
  sqrt: [over(({ b, r }) => b.by('mul', r, 2))],
  rsqrt: [times(({ b, r, x }) => b.by('mul', b.binary('div', r, x), -0.5))],
  exp: [times(({ r }) => r)],
  expm1: [times(({ b, x }) => b.unary('exp', x))],
  log: [over(({ x }) => x)],
  log1p: [over(({ b, x }) => b.by('add', x, 1))],
  sin: [times(({ b, x }) => b.unary('cos', x))],
  cos: [negated(times(({ b, x }) => b.unary('sin', x)))],
  tan: [times(({ b, r }) => b.by('add', square(b, r), 1))],
  asin: [over(arcDivisor)],
  acos: [negated(over(arcDivisor))],
  atan: [over(({ b, x }) => b.by('add', square(b, x), 1))],
  tanh: [times(({ b, r }) => oneLess(b, square(b, r)))],
  erf: [times(({ b, x }) => b.by('mul', b.unary('exp', b.unary('neg', square(b, x))), 2 / Math.sqrt(Math.PI)))],
  relu: [onlyWhere(({ b, r }) => b.compare('lt', b.like(r, 0), r))],
  sigmoid: [times(({ b, r }) => b.binary('mul', r, oneLess(b, r)))],
  gelu: [
    times((at) => {
      const [b, x] = [at.b, withinGeluBend(at)];
      const density = b.by('mul', b.unary('exp', b.by('mul', square(b, x), -0.5)), 1 / Math.sqrt(2 * Math.PI));
      return b.binary('add', normalCdf(b, x), b.binary('mul', x, density));
    }),
  ],
  geluTanh: [
    times((at) => {
      const [b, x] = [at.b, withinGeluBend(at)];
      const cdf = approximateCdf(b, x);
      const innerSlope = b.by('mul', b.by('add', b.by('mul', square(b, x), 3 * GELU_CUBIC), 1), 2 * GELU_SCALE);
      const density = b.binary('mul', b.binary('mul', cdf, oneLess(b, cdf)), innerSlope);
      return b.binary('add', cdf, b.binary('mul', x, density));
    }),
  ],
  softplus: [times(({ b, x }) => sigmoid(b, x))],
  where: [null, onlyWhere(({ x }) => x), onlyWhere(({ b, x }) => b.unary('not', x))],
  floorDiv: FLAT,
  sign: FLAT,
  floor: FLAT,
  ceil: FLAT,
  round: FLAT,
  trunc: FLAT,
  eq: FLAT,
  ne: FLAT,
  lt: FLAT,
  le: FLAT,
  gt: FLAT,
  ge: FLAT,
  isNaN: FLAT,
  isFinite: FLAT,
  and: FLAT,
  or: FLAT,
  xor: FLAT,
  not: FLAT,
  shl: FLAT,
  shr: FLAT,
};

/** A kernel; or that the gradient is the cotangent itself, or zero. */
export type FormulaGradient = Step | 'cotangent' | 'zero';

function lowerGradient(
  sink: Sink,
  formula: Formula,
  args: readonly Argument[],
  cotangent: Form,
  place: number,
): FormulaGradient {
  const kinds = args.map(kindOf);
  const result = kinds.at(-1) as Form;
  const b = new StepBuilder(`gradient of ${formula.name}`, result.shape);
  const lowered = lowerFormula(sink, b, formula, kinds);
  const last = lowered.length - 1;
  const seed = b.input(args.length, cotangent);
  const cotangents = new Map<number, NodeId>([[last, seed]]);
  let total: NodeId | undefined;

  for (let index = last; index >= 0; index--) {
    const term = formula.terms[index]!;
    const own = lowered[index]!;
    const g = cotangents.get(index);
    if (g === undefined || own.dtype === null) continue;
    if (term.op === 'argument') {
      if (term.argument === place) total = total === undefined ? g : b.binary('add', total, g);
      continue;
    }
    // The stored result stands in for the last term, so that its value is not computed again.
    const r = index === last ? b.input(args.length - 1, result) : own.value;
    const [x, y, z] = own.operands as [NodeId, NodeId, NodeId];
    (term.op === 'cast' ? [pass] : DERIVATIVES[term.op]).forEach((rule, operand) => {
      const arg = term.args[operand]!;
      const { dtype } = lowered[arg]!;
      if (rule === null || dtype === null || !isFloat(dtype)) return;
      const share = b.cast(rule({ b, g, r, x, y, z }), VALUE_TYPE[dtype]);
      const earlier = cotangents.get(arg);
      cotangents.set(arg, earlier === undefined ? share : b.binary('add', earlier, share));
    });
  }
  if (total === undefined) return 'zero';
  if (total === seed) return 'cotangent';
  const { dtype } = kinds[place] as Form;
  return b.store(b.narrow(total, dtype), args.length + 1, denseForm(dtype, result.shape));
}

/** `args` are the formula's arguments and then its result. The step takes the cotangent after those. */
export function formulaGradient(
  sink: Sink,
  formula: Formula,
  args: readonly Argument[],
  cotangent: Form,
  place: number,
): FormulaGradient {
  return memoFor(sink.memo.at('gradient').at(formula).at(place).at(cotangent), args).remember(() =>
    lowerGradient(sink, formula, args, cotangent, place),
  );
}
