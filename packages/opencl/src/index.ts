export type { OpenCLDescription } from './devices.js';
export { CLPtr, type HostView } from './ptr.js';
