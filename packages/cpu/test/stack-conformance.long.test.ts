import { describeConformance } from '@custos/conformance/vitest';
import { Stack } from '../dist/index.js';

describeConformance('stack', (options) => Stack.open(options));
