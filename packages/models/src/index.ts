/**
 * Runs and fine-tunes checkpoints from the Hugging Face Hub or a folder.
 *
 * @packageDocumentation
 */
export type { LoadOptions, Progress } from './checkpoint/options.js';
