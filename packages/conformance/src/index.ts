/**
 * The suite that every custos backend passes. It needs no test runner, and loads in a browser.
 *
 * @packageDocumentation
 */
export type { Open } from './context.js';
export { listCases, runConformance, type CaseResult, type Report, type RunOptions, type Selection } from './run.js';
export { TOLERANCES } from './tolerances.js';
