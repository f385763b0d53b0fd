/** Each rule that the server holds a client to, broken alone, with the refusal that names it. */
import { withFaultWords } from '@custos/core/backend';
import { expect, test, vi } from 'vitest';
import { MIB, RawClient, startServer } from './helpers.js';

const input = (strides, more) => ({ dtype: 'f32', strides, align: 1, written: false, ...more });
const output = (strides, more) => input(strides, { written: true, ...more });
const node = (op, args = [], more = {}) => ({ op, type: 'f32', args, ...more });
const load = (operand, type = 'f32') => node('load', [], { operand, type });
const checkIndex = (extent) => node('checkIndex', [0], { type: 'i32', extent, fault: 'index' });
const indices = input([1], { dtype: 'i32' });

const map = (more) => ({
  kind: 'map',
  shape: [4],
  operands: [input([1]), output([1])],
  scalars: [],
  nodes: [load(0), node('exp', [0])],
  stores: [{ operand: 1, node: 1 }],
  ...more,
});
const withNode = (last) => map({ nodes: [load(0), last] });
const scaled = map({ scalars: ['f32'], nodes: [node('scalar', [], { slot: 0 }), load(0), node('mul', [0, 1])] });
scaled.stores = [{ operand: 1, node: 2 }];
const gather = (extent, stride, index = 1) =>
  withFaultWords(
    map({
      operands: [indices, input([0]), output([1])],
      nodes: [load(0, 'i32'), checkIndex(extent), node('gather', [index], { operand: 1, stride })],
      stores: [{ operand: 2, node: 2 }],
    }),
  );
const reduce = (more) =>
  map({
    kind: 'reduce',
    shape: [2, 4],
    keptAxes: 1,
    operands: [input([4, 1]), output([1, 0])],
    nodes: [load(0), node('reduce', [0], { reducer: 'sum' })],
    ...more,
  });
const scatter = (more) =>
  withFaultWords({
    ...{ kind: 'scatter', shape: [4], operands: [indices, output([0])], scalars: [] },
    nodes: [load(0, 'i32'), checkIndex(4), node('const', [], { value: 1 })],
    ...{ target: 1, index: 1, stride: 1, value: 2, combine: 'add', ...more },
  });
const rows = (more) => ({ shape: [2, 4], operands: [input([4, 1]), output([4, 1])], ...more });
const scan = (more) => rows({ kind: 'scan', reducer: 'sum', ...more });
const sort = (more) => rows({ kind: 'sort', outputs: ['values'], descending: false, count: 4, ...more });
const gemm = (a = [0, 2, 1], c = [4, 2, 1], more = {}) => ({
  ...{ kind: 'gemm', batch: 1, m: 2, n: 2, k: 2 },
  operands: [input(a, more), input([0, 2, 1], more), output(c, more)],
});
const raw = { kind: 'raw', source: 'x', name: 'x', parameters: [], operands: [], grid: [1, 1, 1], sharedBytes: 0 };

// Blocks 0, 1, 2 and 8 each hold sixteen 32-bit values. The program is 3, and the recording 4.
const BLOCKS = [0, 1, 2, 8].map((handle) => ['alloc', handle, 64]);
const compile = (kernel) => [['compile', 3, kernel]];
const run = (
  kernel,
  {
    blocks = kernel.operands.map((_, i) => (i === kernel.faults ? 8 : i)),
    offsets = blocks.map(() => 0),
    scalars = [],
  } = {},
) => [...compile(kernel), ['run', 3, blocks, offsets, scalars]];
const record = (kernel, step) => [
  ...compile(kernel),
  ['record', 4, [{ program: 3, buffers: [0, 1], offsets: [0, 0], scalars: [], ...step }]],
];
const replay = (kernel, first, second, step = {}, scalars = []) => [
  ...record(kernel, step),
  [
    'replay',
    4,
    [
      [0, ...first],
      [1, ...second],
    ],
    scalars,
  ],
];
const aligned = map({ operands: [input([1], { align: 4 }), output([1])] });

const VALID = [
  ...[map(), gather(16, 1), reduce(), scatter(), scan(), sort(), gemm()].map((kernel) => run(kernel)),
  run(map(), { offsets: [12, 12] }),
  run(map(), { blocks: [0, 0] }),
  run(scaled, { scalars: ['-0'] }),
  replay(aligned, [0, 48], [1, 4]),
  replay(map(), [0, 0], [0, 0]),
];

const BROKEN = [
  ['an unknown item', [['format']], /none of/],
  ['a handle used twice', [['alloc', 0, 16]], /must not be in use/],
  ['an odd allocation', [['alloc', 9, 17]], /multiple of 16/],
  ['more memory than allowed', [['alloc', 9, 2 ** 40]], /allows each client/],
  [
    'a freed block',
    [
      ['free', 0],
      ['read', 0, 0, 0, 4],
    ],
    /this client's resources/,
  ],
  ['a write past the end', [['write', 0, 62, new Uint8Array(3)]], /within its block/],
  ['a read past the end', [['read', 0, 0, 64, 1]], /within its block/],
  [
    'an overlong read',
    [
      ['alloc', 9, 2 * MIB],
      ['read', 0, 9, 0, 2 * MIB],
    ],
    /a transfer must have/,
  ],
  ['a block as a program', [['run', 0, [], [], []]], /right kind/],
  [
    'text as an operation',
    compile(withNode(node('exp(0); evil', [0]))),
    /^refused: compile: field 2.nodes.1.op: [^;]*$/,
  ],
  ['text as a constant', compile(withNode(node('const', [], { value: '1; evil' }))), /expected a value/],
  ['a gemm with an epilogue', compile({ ...gemm(), epilogue: [] }), /field 2.epilogue: there is no such field/],
  ["another node's field", compile(withNode(node('exp', [0], { operand: 1 }))), /nodes.1.operand: there is no such/],
  ["an operand's unknown field", compile(gemm(undefined, undefined, { scale: 2 })), /operands.0.scale: there is no/],
  ["a step's unknown field", record(map(), { after: [] }), /record: field 2.0.after: there is no such field/],
  ['an entry too many', [['alloc', 9, 16, 'pinned']], /alloc: field 3: there is no such field/],
  ['a key that is no name', compile(map({ 'two\nlines': 1 })), /field 2.\?: there is no such field$/],
  ['a fractional stride', compile(map({ operands: [input([0.5]), output([1])] })), /safe integer/],
  ['an empty axis', compile(map({ shape: [0] })), /positive integer/],
  ['rank 0', compile(map({ shape: [] })), /rank 1 or more/],
  ['a missing stride', compile(map({ shape: [2, 2] })), /one stride for each axis/],
  ['too many axes', compile(map({ shape: Array(33).fill(1) })), /33 axes/],
  ['a size that overflows', compile(map({ shape: [2 ** 32, 2 ** 32] })), /positions/],
  ['a span that overflows', compile(map({ operands: [input([2 ** 52]), output([1])] })), /further than any memory/],
  ['too many nodes', compile(map({ nodes: Array(5000).fill(load(0)) })), /5000 nodes/],
  ['a later argument', compile(withNode(node('exp', [1]))), /earlier nodes/],
  ['a missing argument', compile(withNode(node('add', [0]))), /arguments and types/],
  ['a float shift', compile(withNode(node('shl', [0, 0]))), /arguments and types/],
  ['a bitcast to another width', compile(withNode(node('bitcast', [0], { type: 'f64' }))), /arguments and types/],
  ['a load of the output', compile(withNode(load(1))), /arguments and types/],
  ['an inexact constant', compile(withNode(node('const', [], { value: 0.1 }))), /arguments and types/],
  ['a reduce node in a map', compile(withNode(node('reduce', [0], { reducer: 'sum' }))), /arguments and types/],
  ['an unused node', compile(withNode(load(0))), /every node must be used/],
  ['an unused scalar', compile(map({ scalars: ['f32'] })), /every scalar must be used/],
  ['an unused operand', compile(map({ operands: [input([1]), output([1]), input([1])] })), /every operand must/],
  ['a store of another type', compile(withNode(node('cast', [0], { type: 'f64' }))), /operand's value type/],
  ['a store to an input', compile(map({ stores: [{ operand: 0, node: 1 }] })), /must be the outputs/],
  ['a broadcast output', compile(map({ operands: [input([1]), output([0])] })), /same element/],
  ['an unchecked gather', compile(gather(4, 1, 0)), /arguments and types/],
  ['a gather past the end', run(gather(17, 1)), /within its block/],
  ['a gather before the start', run(gather(2, -1)), /within its block/],
  [
    'a gather in place',
    run({ ...gather(1, 1), operands: gather(1, 1).operands.with(1, input([1])) }, { blocks: [0, 1, 1, 8] }),
    /overlap/,
  ],
  ['an unchecked scatter', compile(scatter({ index: 0 })), /every node must be used|checkIndex/],
  ['a scatter past the end', run(scatter({ stride: 6 })), /within its block/],
  ['a scatter over its indices', run(scatter(), { blocks: [0, 0, 8] }), /overlap no other/],
  ['fault words over the indices', run(gather(4, 1), { blocks: [0, 1, 2, 1] }), /overlap no other/],
  ['fault words past the end', run(gather(4, 1), { offsets: [0, 0, 0, 16] }), /within its block/],
  ['fault words with no check', compile(map({ operands: [...map().operands, output([0])], faults: 2 })), /exactly if/],
  [
    'fault words that move',
    compile({ ...scatter(), operands: scatter().operands.with(2, output([1], { dtype: 'u32' })) }),
    /strides are 0/,
  ],
  ['a checked scatter of floats', compile(scatter({ fault: 'sum' })), /must add integers/],
  ['a checked scan of floats', compile(withFaultWords(scan({ fault: 'sum' }))), /must add integers/],
  ['a float scatter of maxima', compile(scatter({ combine: 'max' })), /must not max f32/],
  ['a reduce with no reduced axis', compile(reduce({ keptAxes: 2 })), /a kept axis and a reduced one/],
  [
    'a chained row past the limit',
    compile(reduce({ shape: [1, 2 ** 31], operands: [input([0, 0]), output([0, 1])] })),
    /chained/,
  ],
  [
    'a row store that varies',
    compile(
      reduce({
        operands: [input([4, 1]), output([1, 0]), output([1, 0])],
        stores: [
          { operand: 1, node: 1 },
          { operand: 2, node: 0 },
        ],
      }),
    ),
    /constant along the row/,
  ],
  [
    'a scan of bytes',
    compile(scan({ operands: [input([4, 1], { dtype: 'u8' }), output([4, 1], { dtype: 'u8' })] })),
    /32- or 64-bit/,
  ],
  ['a sort in place', run(sort(), { blocks: [0, 0] }), /overlap no other/],
  ['a count past the row', compile(sort({ count: 5 })), /hold its count/],
  ['float places', compile(sort({ outputs: ['indices'] })), /indices must fit/],
  ['a short leading dimension', compile(gemm([0, 1, 1])), /as BLAS takes them/],
  ['a matrix with no unit stride', compile(gemm([0, 4, 2])), /as BLAS takes them/],
  ['a strided product', compile(gemm(undefined, [4, 1, 2])), /must be contiguous/],
  ['a gemm of bytes', compile(gemm(undefined, undefined, { dtype: 'u8' })), /runs no gemm of u8/],
  ['a raw kernel', compile(raw), /own kernels/],
  ['an offset past the end', run(map(), { offsets: [13, 0] }), /within its block/],
  [
    'a stride before the start',
    run(map({ operands: [input([-1]), output([1])] }), { offsets: [2, 0] }),
    /within its block/,
  ],
  ['a false alignment', run(aligned, { offsets: [2, 0] }), /multiple of its operand's align/],
  ['a shifted overlap', run(map(), { blocks: [0, 0], offsets: [0, 1] }), /overlap no other/],
  ['a missing block', run(map(), { blocks: [0] }), /for each operand/],
  ['a missing scalar', run(scaled), /each scalar/],
  ['a bigint for a float', run(scaled, { scalars: ['1n'] }), /each scalar/],
  ['a recorded overlap', record(map(), { buffers: [0, 0], offsets: [0, 1] }), /overlap no other/],
  ['a distant binding', record(map(), { buffers: [0, 2 ** 40] }), /order of first use/],
  ['a program freed under its recording', [...record(map()), ['free', 3]], /outlive/],
  ['a replay with nothing bound', [...record(map()), ['replay', 4, [], []]], /set every binding/],
  ['a replay past the end', replay(map(), [0, 52], [1, 0]), /within its block/],
  ['a replay before the start', replay(map(), [0, 0], [1, 0], { offsets: [-1, 0] }), /within its block/],
  ['a replay moved back past the start', replay(map(), [0, -8], [1, 0], { offsets: [1, 0] }), /within its block/],
  ['a replay moved back between elements', replay(map(), [0, -2], [1, 0], { offsets: [1, 0] }), /aligned/],
  ['a program called idle', [...compile(map()), ['idle', [3]]], /resources/],
  ['a replay between elements', replay(map(), [0, 2], [1, 0]), /aligned/],
  ['a replay with a false alignment', replay(aligned, [0, 8], [1, 0]), /aligned/],
  ['a replay with a shifted overlap', replay(map(), [0, 0], [0, 4]), /overlap no other/],
  ['a replay with a wrong scalar', replay(scaled, [0, 0], [1, 0], { scalars: [0] }, [[0, 0.1]]), /uses' type/],
  ['a replay on a freed block', [...replay(map(), [0, 0], [1, 0]), ['free', 1], ['replay', 4, [], []]], /resources/],
];

async function answerTo(server, items) {
  const client = await RawClient.admitted(server);
  client.send(...BLOCKS, ...items);
  return client.request('sync');
}

test('the descriptions that the cases below start from are accepted', async () => {
  const { server } = await startServer();
  for (const items of VALID)
    expect(await answerTo(server, items)).toEqual(['done', expect.any(Number), null, expect.any(Number)]);
});

test.each(BROKEN)('refuses %s', async (_, items, rule) => {
  const { server, device } = await startServer();
  expect(await answerTo(server, items)).toEqual(['goodbye', expect.stringMatching(rule)]);
  await vi.waitFor(() => expect(device.stats().liveBytes).toBe(0), { interval: 1 });
});

test('refuses a message that is too long, text, or nested without end', async () => {
  const { server, connect } = await startServer();
  for (const message of [Buffer.alloc(2 * MIB + 1), 'sync', Buffer.alloc(MIB, 0x81), Buffer.alloc(MIB, 0x9a)]) {
    const client = await RawClient.admitted(server);
    client.socket.send(message);
    expect((await client.reply())[0]).toMatch(/goodbye|closed/);
  }
  expect(await (await connect()).ones([2]).sum().item()).toBe(2);
});
