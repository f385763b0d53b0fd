import { einsum, iinfo, meshgrid, outer, zerosLike, type Device, type DeviceBuffer } from '@custos/core';

declare const device: Device;
const grid = device.zeros([2, 3]);
const ids = device.arange(3, { dtype: 'i64' });
const z = device.zeros([3], { dtype: 'c64' });

export const like: DeviceBuffer<'f32', [2, 3]> = zerosLike(grid);
export const wide: DeviceBuffer<'f32', [2, 4]> = device.eye(2, { columns: 4 });
export const mesh: [DeviceBuffer<'i64'>, DeviceBuffer<'f32'>] = meshgrid(ids, grid.slice(0), { indexing: 'ij' });
export const traced: DeviceBuffer<'f32'> = einsum('ij,ij', grid, grid);
export const mixed: DeviceBuffer<'c64'> = outer(grid, z);
export const size: DeviceBuffer<'f32'> = z.norm();
export const middle: DeviceBuffer<'f64'> = ids.median();
export const totals: DeviceBuffer<'i64'> = ids.bincount(3, { weights: ids });
export const counts: DeviceBuffer<'i32'> = grid.histogram(4).counts;
export const distinct: DeviceBuffer<'i64'> = (await ids.unique()).values;
export const greatest: bigint = iinfo(ids).max;
export const pending = device.scope(() => grid.filter(grid.gt(0)));

// @ts-expect-error -- a mask is bool
grid.filter(grid);
// @ts-expect-error -- complex numbers have no order
z.median();
// @ts-expect-error -- this would narrow f32 to i64
ids.scatter([0], grid.slice(0, 0));
