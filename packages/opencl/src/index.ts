/**
 * The OpenCL device of custos.
 *
 * @packageDocumentation
 */
export type { OpenCLDescription } from './devices.js';
export { OpenCL } from './opencl.js';
export { CLPtr, type HostView } from './ptr.js';
