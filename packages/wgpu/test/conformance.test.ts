import { describeConformance } from '@custos/conformance/vitest';
import { WGPU } from '../dist/index.js';

describeConformance('wgpu', (options) => WGPU.open(options));
