// Type-checked by types.test.ts, and never run.
import { checkpoint, jacobian, tree, valueAndGrad, vmap, type Device, type DeviceBuffer } from '@custos/core';
import { expectTypeOf } from 'vitest';

declare const device: Device;
declare const loose: DeviceBuffer;
const x = device.ones([2, 2]);

// An update has the type of the parameters.
const model = { layers: [{ weight: x }], bias: device.zeros([2]), name: 'net' };
export const updated: typeof model = tree.map((w, g) => w.sub(g.mul(0.1)), model, model);
expectTypeOf(tree.flatten(model)).toEqualTypeOf<Record<string, DeviceBuffer<'f32'>>>();

interface Nested {
  weight: DeviceBuffer<'f32'>;
  children: Nested[];
}
declare const nested: Nested;
tree.map((w) => w.add(1), nested).weight.sum();

export function descend<Tree>(parameters: Tree, grads: Tree): unknown {
  return tree.map((w, g) => w.sub(g.mul(0.1)), parameters, grads);
}

// Parameters without a type are buffers.
vmap((a, b) => a.add(b))(x, x).sum();
checkpoint((a) => a.sin())(x).sum();

expectTypeOf(jacobian(() => loose.sin(), loose)).toEqualTypeOf<DeviceBuffer>();
expectTypeOf(valueAndGrad(() => x.sum(), new Map([['x', x]])).grads).toEqualTypeOf<Map<string, typeof x>>();
