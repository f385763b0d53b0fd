/** Records the contract's fingerprint beside its number. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { builtContract, recordedContract, recordOf, refreshedContract } from './contract.js';
import { ROOT } from './workspace.js';

const core = join(ROOT, 'packages', 'core');
try {
  const contract = refreshedContract(recordedContract(core), builtContract(core));
  writeFileSync(recordOf(core), `${JSON.stringify(contract, null, 2)}\n`);
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
