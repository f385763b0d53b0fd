import { ShapeError, where, type DeviceBuffer } from '@custos/core';

type Points = DeviceBuffer<'f32'>;

export interface Clustering {
  readonly centres: Points;
  /** Each point's cluster. */
  readonly labels: DeviceBuffer<'i32'>;
  /** The mean squared distance from a point to its centre. */
  readonly inertia: DeviceBuffer<'f32'>;
}

/** Compiled, this is one kernel: the differences never reach memory. */
function squaredDistances(points: Points, centres: Points): DeviceBuffer<'f32'> {
  return points.unsqueeze(1).sub(centres).pow(2).sum(-1);
}

/** Each new centre is the point farthest from those before it. */
function firstCentres(points: Points, k: number): Points {
  const { device } = points;
  const centres = points.slice([0, k]).clone();
  const gaps = device.full([points.shape[0]!], Infinity);
  using farthestFrom = device.compile((centre: Points) => {
    gaps.assign(gaps.minimum(points.sub(centre).pow(2).sum(-1)));
    return points.take(gaps.argmax(), 0);
  });
  for (const i of device.range(k - 1)) centres.slice(i + 1).assign(farthestFrom(centres.slice(i)));
  return centres;
}

/** Lloyd's algorithm on the rows of `points`. */
export function kMeans(points: Points, k: number, iterations: number): Clustering {
  const { device, shape } = points;
  if (shape.length !== 2 || !Number.isInteger(k) || k < 1 || k > shape[0]!) {
    throw new ShapeError(`kMeans: cannot find ${k} clusters among the rows of [${shape.join(', ')}]`);
  }
  using move = device.compile((centres: Points) => {
    const members = squaredDistances(points, centres).argmin(1).oneHot(k).T;
    const counts = members.sum(1, { keepDims: true });
    return where(counts.gt(0), members.matmul(points).div(counts), centres);
  });
  using describe = device.compile((centres: Points) => {
    const distances = squaredDistances(points, centres);
    return { labels: distances.argmin(1), inertia: distances.min(1).mean() };
  });
  // The scope frees all but what it returns.
  return device.scope(() => {
    let centres = firstCentres(points, k);
    for (const _ of device.range(iterations)) centres = move(centres);
    return { centres, ...describe(centres) };
  });
}
