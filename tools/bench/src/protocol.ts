/** What the bench says to its workers and hears back, one line of JSON each way. python/worker.py speaks it too. */

export type LinalgWorkload = 'cholesky' | 'solve' | 'qr' | 'eigh' | 'svd' | 'inv';

export type Workload =
  | LinalgWorkload
  | 'copy'
  | 'tiny-add'
  | 'axpy'
  | 'chain'
  | 'sum'
  | 'sum-columns'
  | 'transpose'
  | 'softmax'
  | 'heat'
  | 'matmul'
  | 'mlp-step'
  | 'upload'
  | 'search'
  | 'sort'
  | 'small-products'
  | 'fft'
  | 'fft2'
  | 'attention'
  | 'attention-gradients'
  | 'conv'
  | 'item'
  | 'decode'
  | 'prompt'
  | 'first-token';

export type ModelWorkload = 'forward' | 'onnx';

export type Shape = readonly number[];

/** Consecutive values of the shared file of random numbers, from `offset` and round again, times `scale`. */
export interface Input {
  readonly shape: Shape;
  readonly offset: number;
  readonly scale: number;
}

export interface Decoding {
  /** A key of decoding/shapes.json. */
  readonly shape: string;
  /** PyTorch keeps the task's dtype. */
  readonly bits?: 4 | 8;
  readonly streams: number;
}

export interface ModelTask {
  /** The checkpoint, within the folder that BENCH_CHECKPOINTS names. */
  readonly folder: string;
  readonly config: object;
  /** Of quantised weights. */
  readonly bits?: 4 | 8 | undefined;
}

export interface Task {
  readonly workload: Workload | ModelWorkload;
  readonly model?: ModelTask;
  readonly decoding?: Decoding;
  readonly dtype: 'bf16' | 'f16' | 'f32' | 'f64';
  readonly inputs: readonly Input[];
  /** How custos runs it. Each peer has one way of its own. */
  readonly style: 'compiled' | 'eager' | 'map';
  /** CPU threads; 0 leaves the default. */
  readonly threads: number;
  /** Whether custos may use cuDNN, cuFFT and cuSOLVER. */
  readonly libraries: boolean;
  /** The places in the flat result, or results one after another, whose values are checked. */
  readonly probes: readonly number[];
}

export type Request =
  | { readonly op: 'hello' }
  | { readonly op: 'load'; readonly task: Task }
  | { readonly op: 'sample'; readonly calls: number }
  | { readonly op: 'unload' };

export interface Replies {
  readonly hello: { readonly device: string; readonly version: string };
  /** `values` come from the second call, so those of `mlp-step` show the update too. They are text, as JSON lacks NaN. */
  readonly load: { readonly firstCallSeconds: number; readonly values: readonly string[] };
  /** For a synchronised batch of calls. */
  readonly sample: { readonly seconds: number };
  /** The most memory that the task held, inputs included, where the library tells. */
  readonly unload: { readonly peakBytes: number | null };
}

/** Marks a reply, since libraries print things of their own. */
export const REPLY_PREFIX = '@reply ';

/** `mlp-step` has the label `row % classes` for each row of its batch. */
export const MLP_RATE = 0.1;
export const SEARCH_COUNT = 10;

export const sizeOf = (shape: Shape): number => shape.reduce((size, length) => size * length, 1);
