import { ShapeError, type DeviceBuffer, type DType } from '@custos/core';
import type { Conv2d } from '@custos/nn';

/** The same values, lying as convolutions read them fastest. What follows a convolution keeps that layout. */
export function channelsLast(x: DeviceBuffer, dtype: DType = x.dtype): DeviceBuffer {
  const moved = x.permute([0, 2, 3, 1]);
  return (moved.dtype === dtype ? moved : moved.cast(dtype)).contiguous().permute([0, 3, 1, 2]);
}

export function checkChannels({ shape }: DeviceBuffer, { weight }: Conv2d): void {
  if (shape[1] !== weight.shape[1])
    throw new ShapeError(
      `forward: pixelValues must be [batch, ${weight.shape[1]}, height, width], not [${shape.join(', ')}]`,
    );
}
