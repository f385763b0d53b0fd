import { describeConformance } from '@custos/conformance/vitest';
import { WGPU } from '../dist/index.js';

for (const index of [2, 3, 4]) {
  describeConformance(`wgpu, quarter ${index}`, (options) => WGPU.open(options), { shard: { index, count: 4 } });
}
