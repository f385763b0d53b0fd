/**
 * Attention's gradient. One pass keeps queries and passes over the keys; another keeps keys and passes over the queries.
 * Both work out the weights again, which spares atomic additions, so results repeat exactly.
 */
import type { AttentionGradKernel, GpuPass, GpuPlan } from '@custos/core/backend';
import { attentionBuilder, fitted, passingKeys, QUERY_ROWS, type AttentionTiling } from './attention-common.js';
import type { TensorCoreContext } from './builder.js';
import { multipliesByGroups, rowsOf, tileBytes } from './tiles.js';

/** Of each query, in the scratch memory: what `weightOf` subtracts, and the dot product of O with its cotangent. */
const NOTE_BYTES = 8;

const WEIGHT = `
  const float toExponent = unit * LOG2_E;
  const auto weightOf = [&](float score, float base) {
    return powerOfTwo(SCALES_FIRST ? (score - base) * LOG2_E : fmaf(score, toExponent, -base));
  };`;

const QUERIES_BODY = `
  const Tile<ROWS, WIDTH> queryTile = {sharedStart()};
  const Tile<ROWS, VALUE_WIDTH> cotangentTile = {queryTile.end()};${passingKeys('cotangentTile')}
  if (any.low < any.high) {
    fill<SIZE>(queryTile, count, rowsIn(q));
    fill<VALUE_SIZE>(cotangentTile, count, rowsIn(dO));
    fetch(0, any.low);
  }

  float base[BANDS][2], dot[BANDS][2];
  EACH(band, BANDS) EACH(half, 2) {
    const int row = rowOf(band, half);
    const uint4 *output = (uint4*)rowsIn(o)(row), *cotangent = (uint4*)rowsIn(dO)(row);
    float sum = 0;
    EACH(i, (VALUE_SIZE + 31) / 32) if (4 * i + LANE % 4 < VALUE_SIZE / 8) {
      const uint4 a = output[4 * i + LANE % 4], b = cotangent[4 * i + LANE % 4];
      const auto add = [&](unsigned x, unsigned y) { sum += widen(x) * widen(y) + widen(x >> 16) * widen(y >> 16); };
      add(a.x, b.x), add(a.y, b.y), add(a.z, b.z), add(a.w, b.w);
    }
    EACH(i, 2) sum += exchange(sum, 1 + i);
    const float logarithm = logSumExp[flatRow(row)];
    base[band][half] = logarithm == -INFINITE ? INFINITE : SCALES_FIRST ? logarithm : logarithm * LOG2_E;
    dot[band][half] = sum;
  }
  EACH(band, BANDS) EACH(half, 2)
    if (LANE % 4 == 0 && rowOf(band, half) < count) notes[flatRow(rowOf(band, half))] = make_float2(base[band][half], dot[band][half]);

  float sums[BANDS][WIDTH / 2];
  clear(sums);
  for (int key = any.low, stage = 0; key < any.high; key += STEP, stage ^= 1) {
    float scores[BANDS][STEP / 2], slopes[BANDS][STEP / 2];
    unsigned words[BANDS][STEP / 4];
    awaitCopies<0>();
    multiply(scores, queryTile, keyTile(stage), false);
    multiply(slopes, cotangentTile, valueTile(stage), false);
    fetch(stage ^ 1, key + STEP);
    awaitProducts<1>();
    settle(scores);
    ruleOut(scores, key);
    EACH(band, BANDS) EACH(i, STEP / 2) scores[band][i] = weightOf(scores[band][i], base[band][halfOf(i)]);
    settle(scores);
    awaitProducts<0>();
    settle(slopes);
    EACH(band, BANDS) EACH(i, STEP / 2) slopes[band][i] = scores[band][i] * (slopes[band][i] - dot[band][halfOf(i)]);
    packAll(words, slopes);
    multiply(sums, words, keyTile(stage).turned(), true);
    awaitProducts<0>();
    settle(sums);
  }
  EACH(band, BANDS) EACH(i, WIDTH / 2) sums[band][i] *= scale;
  storeRows<SIZE>(sums, count, rowsIn(dQ));`;

/** Here the scores are transposed: a row is a key, and a column a query. */
const KEYS_BODY = `
  const int first = tile * ROWS, last = min(first + ROWS, length) - 1;
  const auto queriesOf = [&](int key) {
    return Range{max(0, key - ahead - offset), key < length ? min(queries, key + window - offset) : 0};
  };
  const Range any = {queriesOf(first).low, first <= last ? queriesOf(last).high : 0};
  const Range all = {queriesOf(last).low, first + ROWS <= length ? queriesOf(first).high : 0};

  const Tile<ROWS, WIDTH> keyTile = {sharedStart()};
  const Tile<ROWS, VALUE_WIDTH> valueTile = {keyTile.end()};
  typedef Tile<STEP, WIDTH> QueryTile;
  typedef Tile<STEP, VALUE_WIDTH> CotangentTile;
  constexpr int STAGE_BYTES = QueryTile::BYTES + CotangentTile::BYTES;
  const auto queryTile = [&](int stage) { return QueryTile{valueTile.end() + stage * STAGE_BYTES}; };
  const auto cotangentTile = [&](int stage) { return CotangentTile{queryTile(stage).end()}; };
  const auto notesAt = [&](int stage) { return keyTile.BYTES + valueTile.BYTES + 2 * STAGE_BYTES + stage * STEP * 8; };
  const auto fetch = [&](int stage, int head, int query) {
    fill<SIZE>(queryTile(stage), q(sequence, head), query, any.high);
    fill<VALUE_SIZE>(cotangentTile(stage), dO(sequence, head), query, any.high);
    const float2* from = notes + ((long long)sequence * keyHeads * sharing + head) * queries + query;
    const int own = threadIdx.x;
    if (own < STEP) copy<8>(sharedStart() + notesAt(stage) + 8 * own, from + own, query + own < any.high);
    commitCopies();
  };

  float keySums[BANDS][WIDTH / 2], valueSums[BANDS][VALUE_WIDTH / 2];
  clear(keySums);
  clear(valueSums);
  if (any.low < any.high) {
    const int endHead = (keyHead + 1) * sharing;
    int head = keyHead * sharing, query = any.low;
    fill<SIZE>(keyTile, k(sequence, keyHead), first, length);
    if (OF_KEYS) fill<VALUE_SIZE>(valueTile, v(sequence, keyHead), first, length);
    fetch(0, head, query);
    for (int stage = 0; head < endHead; stage ^= 1) {
      float scores[BANDS][STEP / 2], slopes[BANDS][STEP / 2];
      unsigned weightWords[BANDS][STEP / 4], slopeWords[BANDS][STEP / 4];
      awaitCopies<0>();
      multiply(scores, keyTile, queryTile(stage), false);
      if (OF_KEYS) multiply(slopes, valueTile, cotangentTile(stage), false);
      const bool wraps = query + STEP >= any.high;
      const int nextHead = head + wraps, nextQuery = wraps ? any.low : query + STEP;
      if (nextHead < endHead) fetch(stage ^ 1, nextHead, nextQuery);
      awaitProducts<OF_KEYS>();
      settle(scores);
      const auto adjustAll = [&](bool edge) {
        EACH(band, BANDS) EACH(half, 2) {
          const int key = first + rowOf(band, half);
          const Range seeing = queriesOf(key);
          EACH(i, STEP / 2) if (halfOf(i) == half)
            adjust(scores[band][i], !edge || seeing.has(query, i), head, query + columnOf(i), key, 0);
        }
      };
      if (query < all.low || query + STEP > all.high) adjustAll(true);
      else adjustAll(false);
      const float4* pairs = (float4*)(shared + notesAt(stage)) + LANE % 4;
      EACH(band, BANDS) EACH(i, STEP / 2) {
        const float4 pair = pairs[i & ~3];
        scores[band][i] = weightOf(scores[band][i], i & 1 ? pair.z : pair.x);
      }
      if (OF_KEYS) {
        settle(scores);
        awaitProducts<0>();
        settle(slopes);
        EACH(band, BANDS) EACH(i, STEP / 2) {
          const float4 pair = pairs[i & ~3];
          slopes[band][i] = scores[band][i] * (slopes[band][i] - (i & 1 ? pair.w : pair.y));
        }
        packAll(slopeWords, slopes);
      }
      packAll(weightWords, scores);
      if (OF_VALUES) multiply(valueSums, weightWords, cotangentTile(stage).turned(), true);
      if (OF_KEYS) multiply(keySums, slopeWords, queryTile(stage).turned(), true);
      awaitProducts<0>();
      if (OF_VALUES) settle(valueSums);
      if (OF_KEYS) settle(keySums);
      head = nextHead;
      query = nextQuery;
    }
  }
  EACH(band, BANDS) EACH(i, WIDTH / 2) keySums[band][i] *= scale;
  if (OF_KEYS) storeRows<SIZE>(keySums, keys - first, [&](int row) { return dK(sequence, keyHead)[first + row]; });
  if (OF_VALUES) storeRows<VALUE_SIZE>(valueSums, keys - first, [&](int row) { return dV(sequence, keyHead)[first + row]; });`;

function sharedBytesOf({ size, valueSize }: AttentionGradKernel, tiling: AttentionTiling): number {
  const rows = rowsOf(tiling) + 2 * tiling.step;
  return tileBytes(rows, size) + tileBytes(rows, valueSize) + 2 * tiling.step * NOTE_BYTES;
}

function queriesPass(kernel: AttentionGradKernel, context: TensorCoreContext, tiling: AttentionTiling): GpuPass {
  const builder = attentionBuilder(kernel, context, {
    name: 'attention_grad_queries',
    tiling,
    rows: (kernel.queries * kernel.heads) / kernel.keyHeads,
    arrays: ['q', 'k', 'v', 'o', 'dO', 'dQ'],
  });
  builder.line(`const float* logSumExp = ${builder.pointer('float', builder.operand(4))};`);
  builder.line(`float2* notes = (float2*)${builder.pointer('float', builder.scratch('f32'), 'store')};`);
  builder.line(QUERY_ROWS + WEIGHT + QUERIES_BODY);
  return builder.finish(sharedBytesOf(kernel, tiling));
}

function keysPass(
  kernel: AttentionGradKernel,
  context: TensorCoreContext,
  tiling: AttentionTiling,
  of: 'keys' | 'values' | 'both',
): GpuPass {
  const builder = attentionBuilder(kernel, context, {
    name: `attention_grad_${of}`,
    tiling,
    rows: kernel.keys,
    arrays: ['q', 'k', 'v', 'dO', 'dK', 'dV'],
  });
  builder.fix({ OF_KEYS: of !== 'values', OF_VALUES: of !== 'keys' });
  builder.line(`const float2* notes = (float2*)${builder.pointer('float', builder.scratch('f32'))};`);
  builder.line(WEIGHT + KEYS_BODY);
  return builder.finish(sharedBytesOf(kernel, tiling));
}

export function planAttentionGrad(kernel: AttentionGradKernel, context: TensorCoreContext): GpuPlan {
  const { batch, heads, queries, size, valueSize } = kernel;
  const resident =
    multipliesByGroups(context.architecture) && Math.max(size, valueSize) <= 64 && kernel.mask === undefined ? 3 : 2;
  const tiling = fitted(
    { warps: 4, bands: 1, step: 64, resident },
    (each) => sharedBytesOf(kernel, each),
    context.maxSharedBytes,
  );
  // The registers do not hold the sums for both of two long heads.
  const parts = size + valueSize <= 256 ? (['both'] as const) : (['keys', 'values'] as const);
  return {
    passes: [queriesPass(kernel, context, tiling), ...parts.map((of) => keysPass(kernel, context, tiling, of))],
    scratchBytes: batch * heads * queries * NOTE_BYTES,
  };
}
