import { describeConformance } from '@custos/conformance/vitest';
import { CPU } from '../../dist/index.js';

describeConformance('cpu, in the background', (options) => CPU.open({ ...options, background: true }));
