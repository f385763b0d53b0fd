/** What a client sends. These schemas settle the form alone; the server's checks settle the meaning. */
import {
  BINARY_OPS,
  COMPARISONS,
  FAULTS,
  REDUCERS,
  ROUTINES,
  UNARY_OPS,
  type HostValue,
  type BackendKernel,
  type KernelOf,
  type Node,
} from '@custos/core/backend';
import * as v from 'valibot';
import { bytes, dtype, integer, natural, positive } from './schema.js';
import { fromWire, WIRE_TEXT, type WireValue } from './wire.js';

const value: v.GenericSchema<WireValue, HostValue> = v.pipe(
  v.custom<WireValue>(
    (input) => typeof input === 'number' || (typeof input === 'string' && WIRE_TEXT.test(input)),
    'expected a value',
  ),
  v.transform(fromWire),
);
const integers = v.array(integer);
const naturals = v.array(natural);
const valueType = v.picklist(['bool', 'i32', 'u32', 'i64', 'u64', 'f32', 'f64']);

const fault = v.picklist(FAULTS);
const faults = v.exactOptional(natural);

const typed = { type: valueType, args: naturals };
const node: v.GenericSchema<unknown, Node> = v.variant('op', [
  v.strictObject({
    op: v.picklist([...UNARY_OPS, ...BINARY_OPS, ...COMPARISONS, 'cast', 'bitcast', 'select']),
    ...typed,
  }),
  v.strictObject({ op: v.literal('load'), ...typed, operand: natural }),
  v.strictObject({ op: v.literal('scalar'), ...typed, slot: natural }),
  v.strictObject({ op: v.literal('const'), ...typed, value }),
  v.strictObject({ op: v.literal('position'), ...typed, start: integer, strides: integers }),
  v.strictObject({ op: v.literal('checkIndex'), ...typed, extent: positive, fault }),
  v.strictObject({ op: v.literal('failIf'), ...typed, fault }),
  v.strictObject({ op: v.literal('gather'), ...typed, operand: natural, stride: integer }),
  v.strictObject({ op: v.literal('narrow'), ...typed, to: v.picklist(['i8', 'u8', 'i16', 'u16', 'f16', 'bf16']) }),
  v.strictObject({ op: v.literal('philox'), ...typed, word: v.picklist([0, 1, 2, 3]) }),
  v.strictObject({ op: v.literal('reduce'), ...typed, reducer: v.picklist(REDUCERS), fault: v.exactOptional(fault) }),
]);

const operand = v.strictObject({ dtype, strides: integers, align: v.picklist([1, 2, 4, 8, 16]), written: v.boolean() });
const operands = v.array(operand);
const shape = v.array(positive);
const expression = { shape, operands, scalars: v.array(valueType), nodes: v.array(node), faults };
const stores = v.array(v.strictObject({ operand: natural, node: natural }));
const dim3 = v.strictTuple([positive, positive, positive]);

const gemmSizes = { batch: positive, m: positive, n: positive, k: positive };
const product = {
  operands: v.tupleWithRest([operand, operand, operand], operand),
  epilogue: v.exactOptional(v.strictObject({ inputs: natural, scalars: v.array(valueType), nodes: v.array(node) })),
};
const perSequence = v.exactOptional(v.union([v.strictObject({ slot: natural }), v.strictObject({ operand: natural })]));
const attention = {
  ...v.entriesFromList(['batch', 'heads', 'keyHeads', 'queries', 'keys', 'size', 'valueSize'], positive),
  scale: v.pipe(value, v.number()),
  causal: v.boolean(),
  window: v.exactOptional(positive),
  mask: v.exactOptional(natural),
  keyLength: perSequence,
  queryOffset: perSequence,
  operands: v.tupleWithRest([operand, operand, operand, operand], operand),
};

const KINDS = {
  map: v.strictObject({ kind: v.literal('map'), ...expression, stores }),
  reduce: v.strictObject({ kind: v.literal('reduce'), ...expression, keptAxes: positive, stores }),
  scatter: v.strictObject({
    kind: v.literal('scatter'),
    ...expression,
    target: natural,
    index: natural,
    stride: integer,
    value: natural,
    combine: v.picklist(['set', 'add', 'max']),
    fault: v.exactOptional(fault),
  }),
  scan: v.strictObject({
    kind: v.literal('scan'),
    reducer: v.picklist(['sum', 'prod', 'max']),
    shape,
    operands: v.tupleWithRest([operand, operand], operand),
    fault: v.exactOptional(fault),
    faults,
  }),
  sort: v.strictObject({
    kind: v.literal('sort'),
    shape,
    operands,
    outputs: v.array(v.picklist(['values', 'indices'])),
    descending: v.boolean(),
    count: positive,
  }),
  gemm: v.strictObject({ kind: v.literal('gemm'), ...gemmSizes, operands: v.strictTuple([operand, operand, operand]) }),
  fusedGemm: v.strictObject({ kind: v.literal('fusedGemm'), ...gemmSizes, ...product }),
  quantizedGemm: v.strictObject({
    kind: v.literal('quantizedGemm'),
    ...v.entriesFromList(['m', 'n', 'k', 'groupSize'], positive),
    bits: v.picklist([4, 8]),
    ...product,
  }),
  conv: v.strictObject({
    kind: v.literal('conv'),
    computes: v.picklist(['output', 'input', 'weights']),
    ...v.entriesFromList(['batch', 'groups', 'channels', 'filters'], positive),
    axes: v.array(
      v.strictObject({
        ...v.entriesFromList(['input', 'output', 'size', 'stride', 'dilation'], positive),
        before: natural,
      }),
    ),
    ...product,
  }),
  attention: v.strictObject({ kind: v.literal('attention'), ...attention, logSumExp: v.boolean() }),
  attentionGrad: v.strictObject({ kind: v.literal('attentionGrad'), ...attention }),
  fft: v.strictObject({
    kind: v.literal('fft'),
    transform: v.picklist(['forward', 'inverse', 'fromReal', 'toReal']),
    outer: natural,
    length: natural,
    inner: natural,
    scale: v.number(),
    operands: v.strictTuple([operand, operand]),
  }),
  factorize: v.strictObject({
    kind: v.literal('factorize'),
    routine: v.picklist(ROUTINES),
    ...v.entriesFromList(['batch', 'm', 'n'], positive),
    k: natural,
    operands,
  }),
  raw: v.strictObject({
    kind: v.literal('raw'),
    source: v.union([v.string(), bytes]),
    name: v.string(),
    parameters: v.array(
      v.variant('kind', [
        v.strictObject({ kind: v.literal('buffer'), operand: natural, length: natural }),
        v.strictObject({ kind: v.literal('scalar'), slot: natural, dtype }),
      ]),
    ),
    operands,
    grid: dim3,
    block: v.exactOptional(dim3),
    sharedBytes: natural,
  }),
} satisfies { [Name in BackendKernel['kind']]: v.GenericSchema<unknown, KernelOf<Name>> };
const kernel: v.GenericSchema<unknown, BackendKernel> = v.variant('kind', Object.values(KINDS));

/** A program, then a block, an offset for each operand, and the scalars. */
const command = [natural, naturals, naturals, v.array(value)] as const;
const step = v.strictObject({ program: natural, buffers: naturals, offsets: integers, scalars: naturals });

/** The version stands apart, so that it is understood whatever else a later version changes. */
export const HELLO = { hello: v.looseTuple([v.literal('hello'), natural]) };
const greeting = v.strictObject({ token: v.string(), primitives: natural, heartbeatMs: positive });
export const GREETING = { hello: v.strictTuple([v.literal('hello'), natural, greeting]) };

export const REQUESTS = {
  alloc: v.strictTuple([v.literal('alloc'), natural, positive]),
  compile: v.strictTuple([v.literal('compile'), natural, kernel]),
  precompile: v.strictTuple([v.literal('precompile'), natural, natural, kernel, naturals]),
  record: v.strictTuple([v.literal('record'), natural, v.array(step)]),
  free: v.strictTuple([v.literal('free'), natural]),
  idle: v.strictTuple([v.literal('idle'), naturals]),
  write: v.strictTuple([v.literal('write'), natural, natural, bytes]),
  run: v.strictTuple([v.literal('run'), ...command]),
  replay: v.strictTuple([
    v.literal('replay'),
    natural,
    // An index into a reversed axis moves a binding backwards.
    v.array(v.strictTuple([natural, natural, integer])),
    v.array(v.strictTuple([natural, value])),
  ]),
  read: v.strictTuple([v.literal('read'), natural, natural, natural, positive]),
  timed: v.strictTuple([v.literal('timed'), natural, ...command]),
  sync: v.strictTuple([v.literal('sync'), natural]),
};

export type Request = v.InferOutput<(typeof REQUESTS)[keyof typeof REQUESTS]>;
export type Step = v.InferOutput<typeof step>;
