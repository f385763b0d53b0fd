/**
 * A library as anyone could publish it: one differentiable operation, built on the public exports of core alone.
 *
 * Squareplus is a smooth ReLU, x/2 + √(x²/4 + 1). With h = |x|/2 it is computed as √(h² + 1) + h, or the reciprocal of
 * that for a negative x, so that nothing cancels. Past 4096 the root rounds to h, whose square might overflow.
 */
import { customGrad, DTypeError, where, type DeviceBuffer } from '@custos/core';
import { BLOCK, SOURCES } from './kernels.js';

type Floats = DeviceBuffer<'f32'>;

interface Forward {
  readonly value: Floats;
  /** The slope. */
  readonly saved: Floats;
}

/** WebGPU's limit. */
const MAX_BLOCKS = 65_535;

function byKernel(x: Floats, source: string): Forward {
  const { device, shape, size } = x;
  const value = device.empty(shape);
  const slope = device.empty(shape);
  using input = x.contiguous();
  device.kernel(source, { name: 'squareplus' }).launch([input, value, slope, { u32: size }], {
    grid: [Math.min(Math.ceil(size / BLOCK), MAX_BLOCKS)],
    block: [BLOCK],
    readOnly: [0],
  });
  return { value, saved: slope };
}

/** For devices that have no kernel language. */
function byOperations(x: Floats): Forward {
  const h = x.abs().mul(0.5);
  const root = where(h.gt(4096), h, h.mul(h).add(1).sqrt());
  const sum = root.add(h);
  const value = where(x.lt(0), sum.pow(-1), sum);
  return { value, saved: value.mul(0.5).div(root) };
}

export const squareplus: (x: Floats) => Floats = customGrad(
  (x: Floats): Forward => {
    // A kernel reads whatever bytes it is given, so the check is the library's to make.
    if (x.dtype !== 'f32') throw new DTypeError(`squareplus: expected f32, not ${String(x.dtype)}`);
    const language = x.device.info.kernelLanguage;
    return x.device.scope(() => (language && x.size > 0 ? byKernel(x, SOURCES[language]) : byOperations(x)));
  },
  (cotangent: Floats, slope: Floats) => [cotangent.mul(slope)],
);
