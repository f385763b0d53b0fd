import { describeConformance } from '@custos/conformance/vitest';
import { CPU } from '../../dist/index.js';
import { INSTRUCTION_SETS, withInstructionSet } from './instruction-sets.ts';

for (const name of INSTRUCTION_SETS) {
  describeConformance(`cpu, native engine, ${name}`, (options) =>
    withInstructionSet(name, () => CPU.open({ ...options, engine: 'native' })),
  );
}
