import { backendOf, HeldKernels } from '@custos/core/backend';
import { describe, expect, test } from 'vitest';
import { WGPU } from '../dist/index.js';
import { Pipelines } from '../dist/runtime/pipelines.js';
import { tryWebGPU } from './adapter.js';

describe.runIf(tryWebGPU)('kernels that no program uses', () => {
  test('are forgotten past a bound, the oldest first', async () => {
    using device = await WGPU.open();
    const backend = backendOf(device);
    const compile = (id) =>
      backend.compile({
        kind: 'raw',
        source: `@compute @workgroup_size(1) fn idle() {} // ${id}`,
        name: 'idle',
        parameters: [],
        operands: [],
        grid: [1, 1, 1],
        sharedBytes: 0,
      });
    const compilesAgain = (id) => backend.compiles < (compile(id), backend.compiles);
    compile('in use');
    for (let id = 0; id <= 1024; id++) compile(id).dispose();
    expect(['in use', 1, 0].map(compilesAgain)).toEqual([false, false, true]);
  });
});

test('bind groups of ever new combinations of the same allocations take bounded memory', () => {
  const pipelines = new Pipelines(new Proxy({}, { get: () => () => ({}) }), {
    guard: (calls) => calls(),
    request: (calls) => [calls()],
  });
  const { layout } = pipelines.get(new HeldKernels(pipelines.kernels), '', 'main', ['read', 'write', 'parameters']);
  const allocations = Array.from({ length: 200 }, () => ({ evictions: new Set() }));
  for (const a of allocations) for (const b of allocations) pipelines.bindGroup(layout, [a, b], {});
  const nodes = ({ next }) => [...next.values()].reduce((count, child) => count + nodes(child), 1);
  expect(nodes(layout.groups)).toBeLessThan(8192 + allocations.length);
  for (const { evictions } of allocations) for (const evict of evictions) evict();
  expect(nodes(layout.groups)).toBe(1);
});
