import type { NodeBuilder, Value } from '../ir/builder.js';
import { isFloat, isInteger, isNarrow, VALUE_TYPE, type DType } from '../ir/dtype.js';
import { INTEGER_RANGE, type IntegerType } from '../ir/host-value.js';
import { promote } from '../ir/promote.js';

/** An `f64` as an `f32` whose last bit is set if any were lost, so that a second rounding is still the right one. */
function roundToOdd(b: NodeBuilder, wide: Value): Value {
  const nearest = b.cast(wide, 'f32');
  const magnitude = b.unary('abs', wide);
  const rounded = b.unary('abs', b.cast(nearest, 'f64'));
  const roundedUp = b.compare('lt', magnitude, rounded);
  const inexact = b.binary('or', roundedUp, b.compare('lt', rounded, magnitude));
  const truncated = b.binary('sub', b.bitcast(nearest, 'u32'), b.cast(roundedUp, 'u32'));
  return b.bitcast(b.binary('or', truncated, b.cast(inexact, 'u32')), 'f32');
}

/** A value of one dtype as a value of another. */
export function convert(b: NodeBuilder, value: Value, from: DType, to: DType): Value {
  if (from === to) return value;
  if (from === 'f64' && isFloat(to) && isNarrow(to)) return b.narrow(roundToOdd(b, value), to);
  const cast = b.cast(value, VALUE_TYPE[to]);
  if (isFloat(from) && isInteger(to) && isNarrow(to)) {
    const [least, end] = INTEGER_RANGE[to as IntegerType];
    return b.by('min', least < 0 ? b.by('max', cast, least) : cast, end - 1);
  }
  const fits = from === 'bool' || (isInteger(to) && promote(from, to) === to);
  return fits ? cast : b.narrow(cast, to);
}
