import { CustosError, DeviceBuffer, DTypeError, map, Scalar, ShapeError } from '@custos/core';
import { checkFloats, checkNumbers, checkShape, optionsOf, show, showShape, widened } from './checks.js';

export interface RopeOptions {
  /** The first position, or as integers `[batch]` that of each sequence. 0 by default. */
  readonly offset?: number | Scalar | DeviceBuffer | undefined;
  /** Pair `i` turns by `base ** (-2i / size)` a position. 10000 by default. */
  readonly base?: number | undefined;
  /** `[size / 2]`: each pair's angle a position, in the place of `base`. */
  readonly frequencies?: DeviceBuffer | undefined;
  /** Pairs are neighbours, and not the elements half of `size` apart. */
  readonly interleaved?: boolean | undefined;
}

/** Broadcast to the axes of `x` before its last, with the batch's first. */
function positionsOf(x: DeviceBuffer, offset: RopeOptions['offset'] & {}): DeviceBuffer {
  const places = x.device.arange(x.shape.at(-2)!);
  if (!(offset instanceof DeviceBuffer)) {
    if (!(offset instanceof Scalar)) checkNumbers('rope', 'a whole number', { offset });
    return places.cast(widened(x.dtype)).add(offset);
  }
  if (!/^[iu]/.test(offset.dtype)) throw new DTypeError(`rope: offset must hold integers, not ${show(offset)}`);
  if (offset.size !== 1) checkShape('rope', 'offset', offset.shape, x.shape.length > 2 ? [x.shape[0]!] : []);
  const starts = offset.reshape(x.shape.slice(0, -1).map((_, axis) => (axis === 0 ? offset.size : 1)));
  return map([places, starts], (place, start) => place.add(start.cast('i32')).cast(widened(x.dtype)));
}

/** The rotary embedding of `x`, which is `[..., length, size]`. Positions and angles are in `f32` at least. */
export function rope(x: DeviceBuffer, options?: RopeOptions): DeviceBuffer {
  const given = optionsOf('rope', options, ['offset', 'base', 'frequencies', 'interleaved']);
  const { offset = 0, base = 10000, frequencies, interleaved = false } = given;
  checkFloats('rope', 'x', x, 2);
  checkNumbers('rope', 'a number above 0', { base });
  const [{ device }, dtype, half] = [x, widened(x.dtype), x.shape.at(-1)! / 2];
  if (!Number.isInteger(half)) throw new ShapeError(`rope: the last axis must be even, not ${showShape(x.shape)}`);
  if (frequencies !== undefined) {
    if (given.base !== undefined) throw new CustosError('rope: takes base or frequencies, not both');
    checkFloats('rope', 'frequencies', frequencies);
    checkShape('rope', 'frequencies', frequencies.shape, [half]);
  }
  return device.scope(() => {
    const rates =
      frequencies ??
      map([device.arange(half, { dtype }), device.full([], base, { dtype })], (i, b) => b.pow(i.div(-half)));
    // With an axis for the two of a pair, each element's partner is a view, and the whole is one kernel.
    const [pairAxis, otherAxis] = interleaved ? [-1, -2] : [-2, -1];
    const pairs = x.reshape([...x.shape.slice(0, -1), ...(interleaved ? [half, 2] : [2, half])]);
    const angles = positionsOf(x, offset).unsqueeze([-2, -1]).mul(rates.unsqueeze(pairAxis));
    const signs = device.arange(-1, 2, 2, { dtype }).unsqueeze(otherAxis);
    return map([pairs, pairs.flip(pairAxis), angles.cos(), angles.sin(), signs], (own, partner, cos, sin, sign) =>
      own
        .cast(dtype)
        .mul(cos)
        .add(partner.cast(dtype).mul(sin.mul(sign)))
        .cast(x.dtype),
    ).reshape(x.shape);
  });
}
