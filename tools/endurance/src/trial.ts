/** Runs one trial in a process of its own, which must then exit by itself. */
import { BACKENDS } from './backends.js';
import { TRIALS } from './trials.js';

const [backend, trial, scale] = process.argv.slice(2) as [string, string, string];
const times = (full: number): number => Math.ceil(full * Number(scale));
console.log(await TRIALS[trial]!({ backend, open: BACKENDS[backend]!, times }));
