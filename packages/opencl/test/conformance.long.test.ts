import { describeConformance } from '@custos/conformance/vitest';
import { OpenCL } from '../dist/index.js';

for (const index of [2, 3, 4]) {
  describeConformance(`opencl, quarter ${index}`, (options) => OpenCL.open(options), { shard: { index, count: 4 } });
}
