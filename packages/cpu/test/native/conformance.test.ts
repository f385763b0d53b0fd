import { describeConformance } from '@custos/conformance/vitest';
import { CPU } from '../../dist/index.js';

describeConformance('cpu, native engine', (options) => CPU.open({ ...options, engine: 'native' }));
