import { describeConformance } from '@custos/conformance/vitest';
import { CPU } from '../../dist/index.js';
import { INSTRUCTION_SETS, withInstructionSet } from './instruction-sets.ts';

// conformance.test.ts runs the first, which is the widest, with the best dot products.
for (const name of INSTRUCTION_SETS.slice(1)) {
  describeConformance(`cpu, native engine, ${name}`, (options) =>
    withInstructionSet(name, () => CPU.open({ ...options, engine: 'native' })),
  );
}
