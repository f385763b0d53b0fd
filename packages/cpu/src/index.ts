/**
 * The devices that compute on the host.
 *
 * @packageDocumentation
 */
export { CPU, type CPUOptions } from './cpu.js';
export { CPUPtr } from './ptr.js';
export { Stack } from './stack.js';
