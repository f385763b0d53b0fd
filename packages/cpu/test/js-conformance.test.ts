import { describeConformance } from '@custos/conformance/vitest';
import { CPU } from '../dist/index.js';

describeConformance('cpu, JS engine', (options) => CPU.open({ ...options, engine: 'js' }));
