/** Operators that read an image between its pixels. */
import { ShapeError, stack, where, type DeviceBuffer } from '@custos/core';
import { contiguousStrides, sizeOf } from '@custos/core/backend';
import { along, as, indices, type Call, type Operators } from '../call.js';
import { widened } from '../dtypes.js';
import { showShape } from '../errors.js';
import { tapsOf, windowOf } from './windows.js';

/** A whole coordinate along one axis, which may lie outside, and its weight. */
export type Tap = readonly [place: DeviceBuffer, weight: DeviceBuffer];

export function linearTaps(at: DeviceBuffer): Tap[] {
  const low = at.floor();
  return [
    [low, low.add(1).sub(at)],
    [low.add(1), at.sub(low)],
  ];
}

function cubicTaps(at: DeviceBuffer): Tap[] {
  const a = -0.75;
  return [-1, 0, 1, 2].map((step) => {
    const place = at.floor().add(step);
    const d = at.sub(place).abs();
    return [
      place,
      step === 0 || step === 1
        ? d
            .mul(a + 2)
            .sub(a + 3)
            .mul(d.square())
            .add(1)
        : d.sub(5).mul(d).add(8).mul(d).sub(4).mul(a),
    ];
  });
}

/** The weighted sum over each choice of a tap for each axis, with zeros outside. `read` takes places in the flattened axes. */
export function sampled(
  taps: readonly (readonly Tap[])[],
  lengths: readonly number[],
  read: (places: DeviceBuffer) => DeviceBuffer,
): DeviceBuffer {
  const strides = contiguousStrides(lengths);
  const corners = taps
    .map((list, axis) =>
      list.map(([place, weight]) => {
        const inside: DeviceBuffer = place.ge(0).and(place.lt(lengths[axis]!));
        return { inside, weight, place: where(inside, place, 0).cast('i32').mul(strides[axis]!) as DeviceBuffer };
      }),
    )
    .reduce((earlier, later) =>
      earlier.flatMap((a) =>
        later.map((b) => ({
          inside: a.inside.and(b.inside),
          weight: a.weight.mul(b.weight),
          place: a.place.add(b.place),
        })),
      ),
    );
  return corners
    .map(({ inside, weight, place }): DeviceBuffer => where(inside, read(place).mul(weight), 0))
    .reduce((a, b) => a.add(b));
}

function gridSample(c: Call): DeviceBuffer {
  const [x, grid, mode, padding] = [c.x(), c.x(1), c.string('mode', 'linear'), c.string('padding_mode', 'zeros')];
  const [n, channels, ...lengths] = x.shape as [number, number, ...number[]];
  if (grid.ndim !== x.ndim || grid.shape.at(-1) !== lengths.length || lengths.length > 3)
    throw new ShapeError(
      `a grid of ${showShape(grid.shape)} does not fit ${showShape(x.shape)}, or has over three spatial axes`,
    );
  const [outer, margin] = [grid.shape.slice(1, -1), c.flag('align_corners') ? 0 : 0.5];
  const points = as(grid, widened(grid.dtype)).reshape([n, 1, sizeOf(outer), lengths.length]);
  const taps = lengths.map((length, axis) => {
    const span = length - 1 + 2 * margin;
    const bounded = (at: DeviceBuffer): DeviceBuffer => {
      if (padding === 'zeros') return at;
      const reflected =
        padding === 'reflection' && span > 0
          ? at
              .add(margin)
              .mod(2 * span)
              .sub(span)
              .abs()
              .neg()
              .add(span - margin)
          : at;
      return reflected.clip(0, length - 1);
    };
    const at = points
      .slice('...', -1 - axis)
      .add(1)
      .mul(span / 2)
      .sub(margin);
    if (mode.endsWith('cubic')) return cubicTaps(at).map(([place, weight]): Tap => [bounded(place), weight]);
    return mode === 'nearest'
      ? [[bounded(at).round(), c.device.ones([], { dtype: at.dtype })] as const]
      : linearTaps(bounded(at));
  });
  const planes = x.reshape([n, channels, sizeOf(lengths)]);
  return as(
    sampled(taps, lengths, (places) => planes.takeAlongAxis(places, 2)),
    x.dtype,
  ).reshape([n, channels, ...outer]);
}

function affineGrid(c: Call): DeviceBuffer {
  const [theta, lengths] = [c.x(), c.list(1).slice(2)];
  const coordinates = lengths.map((length, axis) => {
    const edge = c.flag('align_corners') ? 1 : 1 - 1 / length;
    return along(c.device.linspace(-edge, edge, length, { dtype: theta.dtype }), axis, lengths.length).broadcastTo(
      lengths,
    );
  });
  const points = stack([...coordinates.reverse(), c.device.ones(lengths, { dtype: theta.dtype })], -1);
  return points
    .reshape([sizeOf(lengths), lengths.length + 1])
    .matmul(theta.mT)
    .reshape([theta.shape[0]!, ...lengths, lengths.length]);
}

function deformConv(c: Call): DeviceBuffer {
  const [x, w, offsets] = [c.x(), c.x(1), c.x(2)];
  const [n, channels, ...lengths] = x.shape as [number, number, ...number[]];
  const [size, counts, rank] = [w.shape.slice(2), offsets.shape.slice(2), lengths.length];
  if (rank > 3) throw new ShapeError(`it takes up to three spatial axes, not ${rank}`);
  const [groups, sets, taps, windows] = [
    c.number('group', 1),
    c.number('offset_group', 1),
    sizeOf(size),
    sizeOf(counts),
  ];
  const shifts = as(offsets, widened(x.dtype)).reshape([n, sets, 1, taps, rank, windows]);
  const regular = tapsOf(c, size, counts, windowOf(c, lengths, size));
  const points = indices(rank).map((axis) =>
    linearTaps(
      shifts
        .slice('...', axis, null)
        .add(regular[axis]!.broadcastTo([...size, ...counts]).reshape([taps, windows]))
        .reshape([n, sets, 1, taps * windows]),
    ),
  );
  const planes = x.reshape([n, sets, channels / sets, sizeOf(lengths)]);
  const read = sampled(points, lengths, (places) => planes.takeAlongAxis(places, 3));
  const columns = as(c.has(4) ? read.mul(c.x(4).reshape([n, sets, 1, taps * windows])) : read, x.dtype);
  const y = w
    .reshape([groups, w.shape[0]! / groups, -1])
    .matmul(columns.reshape([n, groups, (channels / groups) * taps, windows]))
    .reshape([n, w.shape[0]!, ...counts]);
  return c.has(3) ? y.add(along(c.x(3), 1, y.ndim)) : y;
}

export const SAMPLING: Operators = {
  GridSample: {
    fixed: [1],
    choices: {
      mode: ['nearest', 'linear', 'cubic', 'bilinear', 'bicubic'],
      padding_mode: ['zeros', 'border', 'reflection'],
    },
    run: gridSample,
  },
  AffineGrid: { reads: [1], run: affineGrid },
  DeformConv: deformConv,
};
