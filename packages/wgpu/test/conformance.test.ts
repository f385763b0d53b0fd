import { describeConformance } from '@custos/conformance/vitest';
import { WGPU } from '../dist/index.js';

// A software driver takes minutes over the suite, so the other three quarters are among the long tests.
describeConformance('wgpu', (options) => WGPU.open(options), { shard: { index: 1, count: 4 } });
