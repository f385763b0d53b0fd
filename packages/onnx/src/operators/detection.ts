import { ShapeError, where, type DeviceBuffer } from '@custos/core';
import { along, as, indices, type Call, type Operators, type Steps } from '../call.js';
import { widened } from '../dtypes.js';
import { showShape } from '../errors.js';
import { Known, sameShape } from '../known.js';
import { checked } from './indexing.js';
import { linearTaps, sampled } from './sampling.js';

/** Its low and high bound along each of two axes. */
type Box = readonly [number, number, number, number];

function overlap(a: Box, b: Box): number {
  const shared =
    Math.max(Math.min(a[1], b[1]) - Math.max(a[0], b[0]), 0) * Math.max(Math.min(a[3], b[3]) - Math.max(a[2], b[2]), 0);
  return Math.fround(shared / ((a[1] - a[0]) * (a[3] - a[2]) + (b[1] - b[0]) * (b[3] - b[2]) - shared));
}

/** On the host, since each choice rests on those before it. */
function* nonMaxSuppression(c: Call): Steps<Known> {
  const [corners, scores] = (yield* c.read([c.tensor(0), c.tensor(1)])) as [Known, Known];
  const [batches, classes, count] = scores.shape as [number, number, number];
  if (!sameShape(corners.shape, [batches, count, 4]))
    throw new ShapeError(`boxes of ${showShape(corners.shape)} do not fit scores of ${showShape(scores.shape)}`);
  const [most, allowed, least] = [c.scalar(2, '', 0), c.scalar(3, '', 0), c.scalar(4, '', -Infinity)];
  const boxes = indices(batches * count).map((i): Box => {
    const [p, q, r, s] = corners.values.slice(4 * i, 4 * i + 4) as unknown as Box;
    return c.flag('center_point_box')
      ? [p - r / 2, p + r / 2, q - s / 2, q + s / 2]
      : [Math.min(p, r), Math.max(p, r), Math.min(q, s), Math.max(q, s)];
  });
  const rows = indices(batches * classes).flatMap((row) => {
    const batch = Math.floor(row / classes);
    const score = (i: number): number => scores.values[row * count + i] as number;
    const chosen: number[] = [];
    for (const i of indices(count)
      .filter((each) => score(each) > least)
      .sort((a, b) => score(b) - score(a))) {
      if (chosen.length >= most) break;
      if (!chosen.some((other) => overlap(boxes[batch * count + i]!, boxes[batch * count + other]!) > allowed))
        chosen.push(i);
    }
    return chosen.flatMap((i) => [batch, row % classes, i]);
  });
  return Known.of('i64', rows, [rows.length / 3, 3]);
}

function* roiAlign(c: Call): Steps<DeviceBuffer> {
  const [bins, ratio] = [[c.number('output_height', 1), c.number('output_width', 1)], c.number('sampling_ratio', 0)];
  const isAligned =
    c.string('coordinate_transformation_mode', c.node.opset < 16 ? 'output_half_pixel' : 'half_pixel') === 'half_pixel';
  const [regions, [, channels, ...lengths]] = [
    c.tensor(1).shape[0]!,
    c.tensor(0).shape as [number, number, number, number],
  ];
  if (regions === 0) return c.device.zeros([0, channels, ...bins], { dtype: c.x().dtype });
  // Each is [regions, 1, 1, 1, 1, 1], to meet [regions, channels, bins, samples, bins, samples].
  const extent = (axis: number): { start: DeviceBuffer; bin: DeviceBuffer; samples: DeviceBuffer } => {
    const corners = as(c.x(1), widened(c.x(1).dtype))
      .mul(c.number('spatial_scale', 1))
      .sub(isAligned ? 0.5 : 0);
    const [start, end] = [1 - axis, 3 - axis].map((column) => along(corners.slice(null, column), 0, 6)) as [
      DeviceBuffer,
      DeviceBuffer,
    ];
    const bin = end
      .sub(start)
      .maximum(isAligned ? -Infinity : 1)
      .div(bins[axis]!);
    return { start, bin, samples: ratio > 0 ? c.device.full(bin.shape, ratio, { dtype: bin.dtype }) : bin.ceil() };
  };
  const most =
    ratio > 0
      ? [ratio, ratio]
      : (yield* c.read([0, 1].map((axis) => extent(axis).samples.max()))).map((each) => Math.max(each.numbers[0]!, 1));
  const [x, extents] = [c.x(), [0, 1].map(extent)];
  const taps = extents.map(({ start, bin, samples }, axis) => {
    const [place, sample] = [bins[axis]!, most[axis]!].map((count, inner) =>
      along(c.device.arange(count, { dtype: bin.dtype }), 2 + 2 * axis + inner, 6),
    ) as [DeviceBuffer, DeviceBuffer];
    const at = start.add(place.mul(bin)).add(sample.add(0.5).mul(bin).div(samples));
    const counts = sample.lt(samples).and(at.ge(-1)).and(at.le(lengths[axis]!));
    return linearTaps(where(counts, at.clip(0, lengths[axis]! - 1), -2));
  });
  const planes = along(checked(c, c.indices(2), x.shape[0]!), 0, 6)
    .mul(channels)
    .add(along(c.device.arange(channels), 1, 6));
  const read = sampled(taps, lengths, (places) =>
    x.reshape([x.size]).take(planes.mul(lengths[0] * lengths[1]).add(places), 0),
  );
  const [rows, columns] = extents.map(({ samples }) => samples.maximum(1).reshape([regions, 1, 1, 1]));
  return as(read.sum([3, 5]).div(rows!.mul(columns!)), x.dtype);
}

export const DETECTION: Operators = {
  NonMaxSuppression: { reads: [2, 3, 4], run: nonMaxSuppression },
  RoiAlign: {
    choices: { mode: ['avg'], coordinate_transformation_mode: ['half_pixel', 'output_half_pixel'] },
    run: roiAlign,
  },
};
