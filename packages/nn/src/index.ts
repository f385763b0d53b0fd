/**
 * Layers, losses and optimisers, with PyTorch's keys and numbers.
 *
 * @packageDocumentation
 */
export {
  Conv1d,
  Conv2d,
  Convolution,
  ConvTranspose2d,
  type ConvLayerOptions,
  type ConvTransposeLayerOptions,
} from './conv.js';
export { Dropout } from './dropout.js';
export { blank, Blank, parameter, rngOf, type Init } from './init.js';
export { Embedding, Linear, type EmbeddingOptions, type LinearLayerOptions } from './linear.js';
export { LoRA, type LoRAOptions, type LoRATargetOptions } from './lora.js';
export {
  Module,
  type Loaded,
  type LoadReport,
  type Role,
  type TrainingOptions,
  type Weight,
  type WeightInfo,
  type WithTraining,
} from './module.js';
export { layerNorm, rmsNorm, type LayerNormOptions, type NormOptions } from './normalize.js';
export { BatchNorm, GroupNorm, LayerNorm, RMSNorm, type BatchNormOptions } from './norms.js';
export { rope, type RopeOptions } from './rope.js';
export { Sequential, type ForwardOptions, type Layer, type OptionsFor } from './sequential.js';
export { clipByGlobalNorm, type Clipped } from './clip.js';
export { binaryCrossEntropy, crossEntropy, mse, type CrossEntropyOptions, type LossOptions } from './losses.js';
export { MultiheadAttention, type AttendOptions, type MultiheadAttentionOptions } from './multihead-attention.js';
export { Optimizer, type OptimizerOptions, type Update, type UpdateRule } from './optimizer.js';
export { Adam, AdamW, SGD, type AdamOptions, type SGDOptions } from './optimizers.js';
export { GRU, LSTM, Recurrent, type RecurrentInputs, type RecurrentOptions } from './recurrent.js';
export {
  stepDecay,
  warmupCosine,
  type Schedule,
  type StepDecayOptions,
  type WarmupCosineOptions,
} from './schedules.js';
