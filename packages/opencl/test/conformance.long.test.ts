import { describeConformance } from '@custos/conformance/vitest';
import { OpenCL } from '../dist/index.js';

describeConformance('opencl', (options) => OpenCL.open(options), { shard: { index: 2, count: 2 } });
