/**
 * Runs and fine-tunes checkpoints from the Hugging Face Hub or a folder.
 *
 * @packageDocumentation
 */
export type { LoadOptions, Progress } from './checkpoint/options.js';
export {
  Model,
  type FloatDType,
  type ModelInputs,
  type ModelOptions,
  type ModelOutputs,
} from './architectures/model.js';
export type { ChatMessage } from './generation/chat.js';
export type { Generation } from './generation/run.js';
export type { GenerationOptions } from './generation/settings.js';
export { TextGenerator, type Prompt, type TextGeneratorOptions } from './generation/text-generator.js';
export { saveModel } from './checkpoint/save-model.js';
export type { NewHead } from './checkpoint/head.js';
export { loadModel, type LoadModelOptions } from './load-model.js';
export { Tokenizer, type EncodeOptions, type TextOrPair, type TokenBatch } from './tokenizer.js';
export { HubError, type HubFailure } from './hub/errors.js';
export { Embedder, type EmbedOptions } from './tasks/embedder.js';
export { ImageClassifier, type Classification, type ClassifyOptions } from './tasks/image-classifier.js';
export type { Pixels } from './tasks/resample.js';
export { Transcriber, type TranscribeOptions } from './speech/transcriber.js';
