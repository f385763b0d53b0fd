export { WGPUPtr } from './ptr.js';
