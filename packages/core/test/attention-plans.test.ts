/** The launches of attention, on devices that the tests cannot run on. */
import { planKernel } from '@custos/core/backend';
import { expect, test } from 'vitest';
import { wgsl } from '../../wgpu/dist/dialect/index.js';

const LEAST_WEBGPU = { maxGroupSize: 256, maxGroups: [65535, 65535, 65535], sharedBytes: 16384, computeUnits: 128 };

function describeAttention(kind, { queries, keys, size, dtype = 'f16' }) {
  const array = (heads, length, written = false) => ({
    dtype,
    strides: [heads * length * size, length * size, size, 1],
    align: 16,
    written,
  });
  const rows = { dtype: 'f32', strides: [32 * queries, queries, 1], align: 16, written: kind === 'attention' };
  const inputs = (written) => [array(32, queries, written), array(8, keys, written), array(8, keys, written)];
  const operands = [...inputs(), array(32, queries, kind === 'attention'), rows];
  if (kind === 'attentionGrad') operands.push(array(32, queries), ...inputs(true));
  const sizes = { batch: 1, heads: 32, keyHeads: 8, queries, keys, size, valueSize: size };
  return { kind, ...sizes, scale: 1, causal: true, logSumExp: true, operands };
}

function sharedBytesOf({ source }) {
  const arrays = [...source.matchAll(/var<workgroup> \w+: array<(vec4)?[^,]*, (\d+)>/g)];
  return arrays.reduce((bytes, [, quads, length]) => bytes + (quads ? 16 : 4) * length, 0);
}

test.each([0, 32])("with subgroups of %i, every pass fits WebGPU's least limits", (subgroupSize) => {
  for (const size of [1, 33, 64, 128, 255, 256]) {
    for (const [kind, queries, bindings] of [
      ['attention', 1, 5],
      ['attention', 500, 5],
      ['attentionGrad', 500, 7],
    ]) {
      const kernel = describeAttention(kind, { queries, keys: 9000, size });
      const { passes } = planKernel(kernel, wgsl, { ...LEAST_WEBGPU, subgroupSize });
      const most = (measure) => Math.max(...passes.map(measure));
      expect(most(sharedBytesOf)).toBeGreaterThan(0);
      expect(most(sharedBytesOf)).toBeLessThanOrEqual(LEAST_WEBGPU.sharedBytes);
      expect(most((pass) => pass.groupSize[0])).toBeLessThanOrEqual(LEAST_WEBGPU.maxGroupSize);
      expect(most((pass) => pass.bindings.length)).toBeLessThanOrEqual(bindings);
    }
  }
});

test('one query takes one launch on a short cache, and fills the device on a long one', () => {
  const planFor = (keys) =>
    planKernel(describeAttention('attention', { queries: 1, keys, size: 64 }), wgsl, {
      ...LEAST_WEBGPU,
      subgroupSize: 32,
    });
  expect(planFor(1024).passes).toHaveLength(1);
  expect(planFor(50_000).passes[0].groups[0]).toBeGreaterThanOrEqual(LEAST_WEBGPU.computeUnits);
});
