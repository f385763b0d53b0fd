/**
 * Runs and fine-tunes ONNX models on any custos device.
 *
 * @packageDocumentation
 */
export { loadOnnx, type OnnxModel } from './model.js';
export type { LoadOnnxOptions, OnnxSource, TensorInfo } from './types.js';
