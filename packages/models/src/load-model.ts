import { CustosError, Device, DTypeError, FormatError } from '@custos/core';
import { sizeOf } from '@custos/core/backend';
import { blank, type Weight } from '@custos/nn';
import { Config } from './architectures/config.js';
import { channelsLast } from './architectures/images.js';
import { ARCHITECTURES } from './architectures/index.js';
import { Decoder, LanguageModel } from './architectures/language-model.js';
import { isFloat, type FloatDType, type Model } from './architectures/model.js';
import { checkHead, drawnWeight, withHead, type NewHead } from './checkpoint/head.js';
import { Matcher, type Match } from './checkpoint/match.js';
import type { LoadOptions } from './checkpoint/options.js';
import { rememberOrigin } from './checkpoint/origin.js';
import { Source } from './checkpoint/source.js';
import { ADAPTER, Weights } from './checkpoint/weights.js';

export interface LoadModelOptions extends LoadOptions {
  /** False leaves the checkpoint's head out, and a `NewHead` replaces it. */
  readonly head?: boolean | NewHead | undefined;
}

/** @internal What a task asks of a checkpoint. */
export interface Wanted {
  readonly head?: boolean | NewHead;
  /** Sees the model before its weights are downloaded, and throws if it will not do. */
  check?(blank: Model): void | Promise<void>;
}

/** The model that a name on the Hub, or a folder, holds. It is kept until `dispose()`. */
export async function loadModel(device: Device, source: string | URL, options?: LoadModelOptions): Promise<Model> {
  const { head = true } = options ?? {};
  checkHead(head);
  const rest = Object.hasOwn(options ?? {}, 'head')
    ? Object.fromEntries(Object.entries(options!).filter(([name]) => name !== 'head'))
    : options;
  return modelFrom(device, await openSource('loadModel', device, source, rest), { head });
}

/** @internal `Source.open`, for a call whose first argument is a device. */
export function openSource(op: string, device: Device, source: string | URL, options?: LoadOptions): Promise<Source> {
  if (!(device instanceof Device))
    throw new CustosError(`${op}: the first argument is a device, as in ${op}(await CPU.open(), 'org/name')`);
  if (isFloat(options?.dtype) && !device.info.dtypes.includes(options.dtype))
    throw new DTypeError(`${op}: ${device.info.name} has no ${options.dtype}`);
  return Source.open(op, source, options);
}

/** @internal */
export async function modelFrom(device: Device, source: Source, { head = true, check }: Wanted = {}): Promise<Model> {
  let config = new Config(`${source.name}: config.json`, await source.json('config.json'));
  const architecture = ARCHITECTURES[config.choice('model_type', Object.keys(ARCHITECTURES))]!;
  config.expect({ quantization_config: null, pruned_heads: {} });
  config = withHead(config, architecture, head);
  const name = String(config.json.architectures);
  const build = (dtype: FloatDType, has: (key: string) => boolean): Model => {
    let model: Model | undefined;
    device.scope(
      () => void (model = architecture.classes[name]!({ init: blank(device.rng(0)), config, dtype, has }).keep()),
    );
    return model!;
  };
  {
    using draft = build('f32', () => true);
    config.expect({ is_causal: draft instanceof Decoder || draft instanceof LanguageModel });
    await check?.(draft);
  }
  if (await source.optionalFile(ADAPTER))
    throw new FormatError(
      `${source.name} has ${ADAPTER}, and PEFT's adapters are not implemented. Save the model after merge_and_unload()`,
    );

  // Without the Hub, a generator would later take these for absent.
  if (/CausalLM|LMHead/.test(name))
    for (const file of ['generation_config.json', 'chat_template.jinja']) await source.optionalFile(file);
  const weights = await Weights.open(source);
  const matcher = new Matcher(source.name, architecture, weights.tensors, head === true);
  const dtype = source.options.dtype ?? storedDType(device, weights);
  let model = build(dtype, (key) => matcher.has(key));
  try {
    if (await tiedWeightsDiffer(device, weights, matcher.match(model))) {
      // As in Transformers, what the file holds counts for more than what its config says.
      config = config.with({ tie_word_embeddings: false });
      model.dispose();
      model = build(dtype, (key) => matcher.has(key));
    }
    const matches = matcher.match(model);
    weights.expect(matches.flatMap(({ names }) => names.slice(0, 1)));
    using rng = device.rng(1).keep();
    await forEachOverlapped(matches, async (match) => {
      const asked = architecture.unquantized?.test(match.key) ? undefined : source.options.quantize;
      const bits = asked && architecture.sensitive?.test(match.key) ? 8 : asked;
      const isStored = match.names.length > 0;
      model.adopt(
        match.key,
        isStored ? await readWeight(device, weights, match, dtype, bits) : drawnWeight(rng, match, config, dtype),
      );
    });
    // A head of random weights must go on training beside LoRA's adapters.
    const layers = model.modules();
    for (const { key, names } of matches) if (names.length === 0) layers.get(key.replace(/\.[^.]*$/, ''))?.unfreeze();
    // The floats that were quantised would stay reserved.
    if (source.options.quantize) device.trim();
    await rememberOrigin(model, source);
    source.options.signal?.throwIfAborted();
    return model;
  } catch (error) {
    model.dispose();
    throw error;
  }
}

/** So that some tensors are read from the disk while another goes to the device. */
const TENSORS_AT_ONCE = 4;

/** Begins the items in order. After a failure it begins no more, and rejects once the others have ended. */
async function forEachOverlapped<T>(items: readonly T[], work: (item: T) => Promise<void>): Promise<void> {
  const [left, errors] = [items.toReversed(), [] as unknown[]];
  const lane = async (): Promise<void> => {
    while (left.length > 0 && errors.length === 0)
      await work(left.pop()!).catch((error: unknown) => errors.push(error));
  };
  await Promise.all(Array.from({ length: TENSORS_AT_ONCE }, lane));
  if (errors.length > 0) throw errors[0];
}

/** That of the largest tensor of floats, if the device has it. */
function storedDType(device: Device, { tensors }: Weights): FloatDType {
  const floats = [...tensors.values()].filter(({ dtype }) => isFloat(dtype));
  const dtype = floats.sort((a, b) => sizeOf(b.shape) - sizeOf(a.shape))[0]?.dtype;
  return isFloat(dtype) && device.info.dtypes.includes(dtype) ? dtype : 'f32';
}

async function tiedWeightsDiffer(device: Device, weights: Weights, matches: readonly Match[]): Promise<boolean> {
  for (const { names } of matches) {
    if (names.length < 2) continue;
    const stored = weights.tensors.get(names[0]!)!.dtype;
    const dtype = device.info.dtypes.find((own) => own === stored) ?? 'f32';
    using first = await weights.read(device, names[0]!, { dtype });
    using second = await weights.read(device, names[1]!, { dtype });
    if (await device.scope(() => first.ne(second).any().item())) return true;
  }
  return false;
}

async function readWeight(
  device: Device,
  weights: Weights,
  { names: [name], role, shape }: Match,
  dtype: FloatDType,
  bits: 4 | 8 | undefined,
): Promise<Weight> {
  const transpose = role === 'transposedMatrix';
  if (bits && (transpose || role === 'matrix') && shape[transpose ? 0 : 1]! % 32 === 0)
    return weights.readQuantized(device, name!, { bits, transpose });
  if (transpose) {
    // It keeps the file's shape, and lies by outputs, which a product with few rows reads fastest.
    using byOutputs = await weights.read(device, name!, { dtype, transpose });
    return byOutputs.T.keep();
  }
  // A GPU would copy a convolution's weights to this layout at each call. The CPU's engines read the file's best.
  if (role === 'parameter' && shape.length === 4 && !device.info.engine) {
    using filters = await weights.read(device, name!, { dtype });
    return device.scope(() => channelsLast(filters)).keep();
  }
  if (role !== 'statistic') return weights.read(device, name!, { dtype });
  // A small variance would vanish in 16 bits.
  const wide = dtype === 'f64' ? dtype : 'f32';
  return weights.read(device, name!, { dtype: isFloat(weights.tensors.get(name!)!.dtype) ? wide : 'i32' });
}
