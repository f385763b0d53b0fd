import type { NodeBuilder, NodeId } from '../ir/builder.js';
import type { BinaryOp, Comparison, UnaryOp } from '../ir/node.js';

type Other = Real | number;

const UNARY = ['neg', 'abs', 'not', 'sqrt', 'exp', 'expm1', 'log', 'log1p', 'sin', 'cos', 'round'] as const;
const BINARY = ['add', 'sub', 'mul', 'div', 'atan2', 'min', 'max', 'and', 'or', 'xor', 'shl', 'shr'] as const;
const COMPARING = ['eq', 'ne', 'lt', 'le'] as const;

export interface Real
  extends
    Record<(typeof UNARY)[number], () => Real>,
    Record<(typeof BINARY | typeof COMPARING)[number], (other: Other) => Real> {}

/** A node with methods, so that a long formula reads from left to right. A number beside it takes its type. */
export class Real {
  constructor(
    readonly b: NodeBuilder,
    readonly id: NodeId,
  ) {}

  get isDouble(): boolean {
    return this.b.typeOf(this.id) === 'f64';
  }

  like(other: Other): Real {
    return typeof other === 'number' ? new Real(this.b, this.b.like(this.id, other)) : other;
  }

  gt(other: Other): Real {
    return this.like(other).lt(this);
  }

  /** `other` where `condition` holds, and else this. */
  unless(condition: Real, other: Other): Real {
    return new Real(this.b, this.b.select(condition.id, this.like(other).id, this.id));
  }

  inverse(): Real {
    return this.like(1).div(this);
  }

  isNaN(): Real {
    return this.ne(this);
  }

  isInf(): Real {
    return this.abs().eq(Infinity);
  }

  /** A float's bits, as a signed integer. */
  bits(): Real {
    return new Real(this.b, this.b.bitcast(this.id, this.isDouble ? 'i64' : 'i32'));
  }

  /** The value of this type that has these bits. */
  withBits(bits: Real): Real {
    return new Real(this.b, this.b.bitcast(bits.id, this.b.typeOf(this.id)));
  }

  /** `other`, converted to this type. */
  from(other: Real): Real {
    return new Real(this.b, this.b.cast(other.id, this.b.typeOf(this.id)));
  }

  /** For a value with no sign bit: with that of `other`. */
  signedAs(other: Real): Real {
    return this.withBits(this.bits().or(other.bits().and(-(2 ** (this.isDouble ? 63 : 31)))));
  }
}

function install<Op extends UnaryOp | BinaryOp | Comparison>(
  ops: readonly Op[],
  write: (op: Op, x: Real, other: Other) => NodeId,
): void {
  for (const op of ops) {
    Reflect.set(Real.prototype, op, function (this: Real, other: Other): Real {
      return new Real(this.b, write(op, this, other));
    });
  }
}

install(UNARY, (op, x) => x.b.unary(op, x.id));
install(BINARY, (op, x, y) => x.b.binary(op, x.id, x.like(y).id));
install(COMPARING, (op, x, y) => x.b.compare(op, x.id, x.like(y).id));
