/** What a client sends. These schemas settle the form alone; the server's checks settle the meaning. */
import {
  BINARY_OPS,
  COMPARISONS,
  FAULTS,
  REDUCERS,
  UNARY_OPS,
  type HostValue,
  type Kernel,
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
  v.object({
    op: v.picklist([...UNARY_OPS, ...BINARY_OPS, ...COMPARISONS, 'cast', 'bitcast', 'select']),
    ...typed,
  }),
  v.object({ op: v.literal('load'), ...typed, operand: natural }),
  v.object({ op: v.literal('scalar'), ...typed, slot: natural }),
  v.object({ op: v.literal('const'), ...typed, value }),
  v.object({ op: v.literal('position'), ...typed, start: integer, strides: integers }),
  v.object({ op: v.literal('checkIndex'), ...typed, extent: positive, fault }),
  v.object({ op: v.literal('failIf'), ...typed, fault }),
  v.object({ op: v.literal('gather'), ...typed, operand: natural, stride: integer }),
  v.object({ op: v.literal('narrow'), ...typed, to: v.picklist(['i8', 'u8', 'i16', 'u16', 'f16', 'bf16']) }),
  v.object({ op: v.literal('philox'), ...typed, word: v.picklist([0, 1, 2, 3]) }),
  v.object({ op: v.literal('reduce'), ...typed, reducer: v.picklist(REDUCERS), fault: v.exactOptional(fault) }),
]);

const operand = v.object({ dtype, strides: integers, align: v.picklist([1, 2, 4, 8, 16]), written: v.boolean() });
const operands = v.array(operand);
const shape = v.array(positive);
const expression = { shape, operands, scalars: v.array(valueType), nodes: v.array(node), faults };
const stores = v.array(v.object({ operand: natural, node: natural }));
const dim3 = v.tuple([positive, positive, positive]);

const kernel: v.GenericSchema<unknown, Kernel> = v.variant('kind', [
  v.object({ kind: v.literal('map'), ...expression, stores }),
  v.object({ kind: v.literal('reduce'), ...expression, keptAxes: positive, stores }),
  v.object({
    kind: v.literal('scatter'),
    ...expression,
    target: natural,
    index: natural,
    stride: integer,
    value: natural,
    combine: v.picklist(['set', 'add', 'max']),
    fault: v.exactOptional(fault),
  }),
  v.object({
    kind: v.literal('scan'),
    shape,
    operands: v.tupleWithRest([operand, operand], operand),
    fault: v.exactOptional(fault),
    faults,
  }),
  v.object({
    kind: v.literal('sort'),
    shape,
    operands,
    outputs: v.array(v.picklist(['values', 'indices'])),
    descending: v.boolean(),
    count: positive,
  }),
  v.object({
    kind: v.literal('gemm'),
    batch: positive,
    m: positive,
    n: positive,
    k: positive,
    operands: v.tuple([operand, operand, operand]),
  }),
  v.object({
    kind: v.literal('raw'),
    source: v.union([v.string(), bytes]),
    name: v.string(),
    parameters: v.array(
      v.variant('kind', [
        v.object({ kind: v.literal('buffer'), operand: natural, length: natural }),
        v.object({ kind: v.literal('scalar'), slot: natural, dtype }),
      ]),
    ),
    operands,
    grid: dim3,
    block: v.exactOptional(dim3),
    sharedBytes: natural,
  }),
]);

/** A program, then a block, an offset for each operand, and the scalars. */
const command = [natural, naturals, naturals, v.array(value)] as const;
const step = v.object({ program: natural, buffers: naturals, offsets: integers, scalars: naturals });

/** The version stands apart, so that it is understood whatever else a later version changes. */
export const HELLO = { hello: v.tuple([v.literal('hello'), natural, v.unknown()]) };
export const greeting = v.object({ token: v.string(), primitives: natural, heartbeatMs: positive });

export const REQUESTS = {
  alloc: v.tuple([v.literal('alloc'), natural, positive]),
  compile: v.tuple([v.literal('compile'), natural, kernel]),
  precompile: v.tuple([v.literal('precompile'), natural, natural, kernel, naturals]),
  record: v.tuple([v.literal('record'), natural, v.array(step)]),
  free: v.tuple([v.literal('free'), natural]),
  idle: v.tuple([v.literal('idle'), naturals]),
  write: v.tuple([v.literal('write'), natural, natural, bytes]),
  run: v.tuple([v.literal('run'), ...command]),
  replay: v.tuple([
    v.literal('replay'),
    natural,
    // An index into a reversed axis moves a binding backwards.
    v.array(v.tuple([natural, natural, integer])),
    v.array(v.tuple([natural, value])),
  ]),
  read: v.tuple([v.literal('read'), natural, natural, natural, positive]),
  timed: v.tuple([v.literal('timed'), natural, ...command]),
  sync: v.tuple([v.literal('sync'), natural]),
};

export type Request = v.InferOutput<(typeof REQUESTS)[keyof typeof REQUESTS]>;
export type Step = v.InferOutput<typeof step>;
