import type { DType } from '../ir/dtype.js';
import { CustosError, DTypeError, showValue } from '../ir/errors.js';
import { MAX_ATTENTION_LENGTH } from '../ir/kinds/attention.js';
import {
  checkAttention,
  checkedLength,
  checkedOffset,
  KEY_LENGTH,
  QUERY_OFFSET,
  type Attending,
} from '../ops/attention-kernels.js';
import { ELEMENTWISE } from '../ops/elementwise.js';
import { FORMULAS } from '../ops/formula.js';
import { converted } from '../ops/copy.js';
import { apply, argumentKind, memoFor, type Context } from '../ops/operation.js';
import { uniform } from '../ops/random.js';
import { checkNoMore, optionsOf } from '../runtime/options.js';
import { describeValue } from '../runtime/refusals.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Argument } from '../steps/sink.js';
import type { View } from '../steps/view.js';
import { attendInBlocks } from '../transforms/attention-blocks.js';
import { ATTENTION } from '../transforms/attention.js';
import { DeviceBuffer } from './buffer.js';
import { Rng } from './rng.js';
import type { Scalar } from './scalar.js';

export interface AttentionOptions {
  /** Keeps the keys `j ≤ p`, for a query that stands at `p`. */
  readonly causal?: boolean | undefined;
  /** Broadcast to `[batch, heads, queries, keys]`: `bool`, where true attends, or floats to add to the scores. */
  readonly mask?: DeviceBuffer | undefined;
  /** Multiplies each `q·k`. By default `1 / √size`. */
  readonly scale?: number | undefined;
  /** How many keys count; a buffer is `i32` `[batch]`. Later keys never affect the result, even if they are NaN. */
  readonly keyLength?: number | Scalar | DeviceBuffer | undefined;
  /** Query `i` stands at `queryOffset + i`. By default the keys less the queries. */
  readonly queryOffset?: number | Scalar | DeviceBuffer | undefined;
  /** Keeps the keys `j > p − window`. */
  readonly window?: number | undefined;
  /** Zeroes each weight with probability `p`, and scales the others up. It takes memory for all the weights. */
  readonly dropout?: { readonly p: number; readonly rng: Rng } | undefined;
}

const OP = 'attention';
const OPTIONS = ['causal', 'mask', 'scale', 'keyLength', 'queryOffset', 'window', 'dropout'];

function refuse(rule: string, value: unknown): never {
  throw new CustosError(`${OP}: ${rule}, not ${showValue(value)}`);
}

function attendingOf({ causal = false, scale, window }: AttentionOptions, size: number): Attending {
  if (typeof causal !== 'boolean') refuse('causal must be true or false', causal);
  if (scale !== undefined && (typeof scale !== 'number' || !Number.isFinite(Math.fround(scale))))
    refuse('the scale must be a finite number', scale);
  if (window !== undefined && !((Number.isInteger(window) || window === Infinity) && window > 0))
    refuse('the window must be a whole number, 1 or more', window);
  return {
    scale: scale ?? 1 / Math.sqrt(size || 1),
    causal,
    window: window !== undefined && window < MAX_ATTENTION_LENGTH ? window : undefined,
    logSumExp: false,
  };
}

function perSequence(runtime: Runtime, name: string, value: unknown): Argument {
  if (value === undefined) return false;
  if (typeof value !== 'number' && typeof value !== 'object')
    throw new DTypeError(`${OP}: ${name} must be a number or an i32 buffer, not ${describeValue(value)}`);
  return runtime.argument(OP, value);
}

/** The factor of each weight, or `false` where nothing is dropped. */
function keptBy(
  runtime: Runtime,
  context: Context,
  dropout: AttentionOptions['dropout'],
  q: View,
  keys: number,
): View | false {
  if (dropout === undefined) return false;
  const { p, rng } = optionsOf(`${OP}'s dropout`, dropout, ['p', 'rng']);
  if (typeof p !== 'number' || !(p >= 0 && p <= 1)) refuse("dropout's p must be a number from 0 to 1", p);
  if (!(rng instanceof Rng)) refuse("dropout's rng must be an Rng", rng);
  if (p === 0) return false;
  const draws = uniform(context, runtime.use(OP, rng.state), q.shape.with(3, keys), 'f32');
  const isKept = apply(context, ELEMENTWISE, [draws, p], FORMULAS.ge);
  const factors = converted(context, OP, isKept, q.dtype === 'f64' ? 'f64' : 'f32');
  return apply(context, ELEMENTWISE, [factors, p < 1 ? 1 / (1 - p) : 0], FORMULAS.mul);
}

/**
 * `softmax(scale × q kᵀ) v`, in memory that is linear in the length. The axes are `[batch, heads, length, size]`, and
 * head `h` of `q` uses head `floor(h / group)` of `k` and `v`. A query with nothing to attend to gives zeros. The result
 * lies in memory as `q` does.
 */
export function attention<T extends DType>(
  q: DeviceBuffer<T>,
  k: DeviceBuffer<NoInfer<T>>,
  v: DeviceBuffer<NoInfer<T>>,
  options?: AttentionOptions,
  ...extra: []
): DeviceBuffer<T> {
  checkNoMore(OP, 4, extra);
  if (!(q instanceof DeviceBuffer)) throw new DTypeError(`${OP}: needs a buffer, not ${describeValue(q)}`);
  const { runtime } = q;
  const given = optionsOf(OP, options, OPTIONS);
  const [query, key] = [runtime.use(OP, q), runtime.use(OP, k)];
  const args = [
    query,
    key,
    runtime.use(OP, v),
    given.mask !== undefined && runtime.use(OP, given.mask),
    perSequence(runtime, 'keyLength', given.keyLength),
    perSequence(runtime, 'queryOffset', given.queryOffset),
  ];
  memoFor(runtime.sink.memo.at(checkAttention), args).remember(() => (checkAttention(args.map(argumentKind)), true));
  const attending = attendingOf(given, query.shape[3]!);
  if (args[KEY_LENGTH] !== false && args[QUERY_OFFSET] === false && (given.causal || given.window !== undefined)) {
    throw new CustosError(
      `${OP}: keyLength with causal or window needs a queryOffset: the first query's place in a cache, or 0 in a padded batch`,
    );
  }
  const offset = checkedOffset(args[QUERY_OFFSET]!);
  args[QUERY_OFFSET] = (attending.causal || attending.window !== undefined) && offset;
  return runtime.make(OP, (context) => {
    args[KEY_LENGTH] = checkedLength(context, args[KEY_LENGTH]!, key.shape[2]!);
    const kept = keptBy(runtime, context, given.dropout, query, key.shape[2]!);
    return kept ? attendInBlocks(context, args, attending, kept) : apply(context, ATTENTION, args, attending)[0]!;
  });
}
