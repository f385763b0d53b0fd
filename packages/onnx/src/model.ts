import { CustosError, Device, StaleBufferError, type Compiled, type DeviceBuffer } from '@custos/core';
import { optionsOf } from '@custos/core/backend';
import { located } from './errors.js';
import { Execution, type Loaded } from './execution.js';
import { checkFeeds, infoOf } from './feeds.js';
import { allNodes, firstOf } from './graph.js';
import { link } from './link.js';
import { Segments } from './segments.js';
import { externalDataOf, readModel } from './source.js';
import type { LoadOnnxOptions, OnnxSource, TensorInfo } from './types.js';
import { loadWeights } from './weights.js';

class MustWait extends Error {}

/** A model from `loadOnnx`. It is kept until `dispose()`. */
export class OnnxModel {
  readonly inputs: readonly TensorInfo[];
  readonly outputs: readonly TensorInfo[];
  readonly #model: Loaded;
  readonly #whole: Compiled<[feeds: DeviceBuffer[], waits: boolean], DeviceBuffer[]>;
  /** Set once a run has had to wait for a value. */
  #segments: Segments | undefined;
  #disposed = false;

  /** @internal */
  constructor(model: Loaded, inputs: readonly TensorInfo[], outputs: readonly TensorInfo[]) {
    this.inputs = Object.freeze(inputs);
    this.outputs = Object.freeze(outputs);
    this.#model = model;
    this.#whole = model.device.compile(
      function onnxModel(feeds: DeviceBuffer[], waits: boolean) {
        const execution = new Execution(model, waits);
        if (!waits) return execution.finish(execution.outputs(feeds));
        const step = execution.outputs(feeds).next([]);
        if (step.done) return step.value;
        throw new MustWait();
      },
      { frozen: true },
    );
  }

  /** The outputs for these inputs. It compiles for each set of shapes, and the results join the current lifetime. */
  async run(feeds: Readonly<Record<string, DeviceBuffer>>): Promise<Record<string, DeviceBuffer>> {
    try {
      const buffers = this.#check(feeds);
      try {
        if (!this.#segments) return this.#named(this.#whole(buffers, true));
      } catch (error) {
        if (!(error instanceof MustWait)) throw error;
      }
      this.#segments ??= new Segments(this.#model);
      return this.#named(await this.#segments.run(buffers));
    } catch (error) {
      throw located('model.run', error);
    }
  }

  /** As `run`, but synchronous, for use under `compile` and `valueAndGrad`. It throws where a shape depends on a buffer's values. */
  forward(feeds: Readonly<Record<string, DeviceBuffer>>): Record<string, DeviceBuffer> {
    try {
      return this.#named(this.#whole(this.#check(feeds), false));
    } catch (error) {
      throw located('model.forward', error);
    }
  }

  /** The float weights, by their names in the file. They are the model's own buffers, so a write to one changes the model. */
  parameters(): Record<string, DeviceBuffer> {
    return Object.fromEntries(this.#model.weights.parameters);
  }

  /** The kernels and the memory plan of the latest call that was compiled whole. */
  explain(): string {
    return this.#whole.explain();
  }

  dispose(): void {
    this.#disposed = true;
    this.#whole.dispose();
    this.#segments?.dispose();
    this.#model.weights.dispose();
    this.#model.rng?.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  #check(feeds: unknown): DeviceBuffer[] {
    if (this.#disposed) throw new StaleBufferError('the model was disposed of');
    return checkFeeds(this.#model.device, this.inputs, feeds);
  }

  #named(buffers: readonly DeviceBuffer[]): Record<string, DeviceBuffer> {
    return Object.fromEntries(this.outputs.map(({ name }, place) => [name, buffers[place]!]));
  }
}

/** Reads an ONNX model onto a device. A `FormatError` lists all that the model needs and custos lacks. */
export async function loadOnnx(device: Device, source: OnnxSource, options?: LoadOnnxOptions): Promise<OnnxModel> {
  const { narrow = false, externalData = {} } = optionsOf('loadOnnx', options, ['narrow', 'externalData']);
  try {
    if (!(device instanceof Device)) throw new CustosError('the first argument must be an open device');
    if (typeof narrow !== 'boolean') throw new CustosError('narrow must be true or false');
    if (typeof externalData !== 'object' || !externalData || Symbol.iterator in externalData)
      throw new CustosError('externalData must be a record of files by their names');
    const linked = link(await readModel(source));
    const [inputs, outputs] = [linked.inputs, linked.outputs].map((list) =>
      list.map((each) => infoOf(device, each, narrow)),
    );
    const weights = await loadWeights(device, linked, externalDataOf(source, externalData), narrow);
    const drawing = [...allNodes(linked.graph)].filter((node) => node.operator.draws);
    const seed =
      drawing.map((node) => node.attributes.get('seed')).find((each) => Number.isFinite(each)) ??
      Math.random() * 2 ** 32;
    const rng = drawing.length > 0 ? device.rng(Number(seed) >>> 0).keep() : undefined;
    const narrows = narrow && !(device.info.dtypes.includes('i64') && device.info.dtypes.includes('f64'));
    return new OnnxModel(
      { device, graph: linked.graph, weights, firstConvolutions: firstOf('Conv', linked.graph), narrow: narrows, rng },
      inputs!,
      outputs!,
    );
  } catch (error) {
    throw located('loadOnnx', error);
  }
}
