/** The server lets through descriptions that core never makes. They must give what the tidy ones give. */
import { CPU } from '@custos/cpu';
import { describe, expect, test } from 'vitest';
import { itemsOf, RawClient, startRecorder, startServer } from './helpers.js';

const PROGRAMS = {
  map: (x) => x.flip(0).T.mul(2).cast('u8'),
  rows: (x) => x.sum(1),
  columns: (x) => x.argmax(0),
  softmax: (x) => x.softmax(),
  gather: (x, rows) => x.take(rows, 0),
  scatter: (x, rows) => x.scatterAdd(rows, x.slice([0, 3]), 0),
  scan: (x) => x.cumsum(0),
  sort: (x) => x.topK(2).indices,
  random: (x) => x.device.rng(1).uniform([5]),
};

/** An axis of length 1 is never stepped along, so its stride may point far outside the memory. */
function withIdleAxis(kernel, axis, stride) {
  const insert = (list, value) => list.toSpliced(axis, 0, value);
  const widen = (owner, step) => (owner.strides ? { ...owner, strides: insert(owner.strides, step) } : owner);
  return {
    ...kernel,
    shape: insert(kernel.shape, 1),
    operands: kernel.operands.map((operand, place) => widen(operand, place === kernel.faults ? 0 : stride)),
    ...(kernel.nodes && { nodes: kernel.nodes.map((node) => widen(node, stride)) }),
    ...(kernel.kind === 'reduce' && { keptAxes: kernel.keptAxes + 1 }),
  };
}

describe.each(['native', 'js'])('on the %s engine', (engine) => {
  test.each(Object.keys(PROGRAMS))('axes of length 1 with any stride change nothing: %s', async (name) => {
    const { server, connect } = await startServer({ open: () => CPU.open({ engine }) });
    const { url, messages } = await startRecorder(server.url);
    const client = await connect({ url });
    const x = client.arange(0, 24).cast('f32').reshape([4, 6]);
    const { buffer } = await PROGRAMS[name](x, client.from([2, 0, -1], { dtype: 'i32' })).read();
    const sent = messages.slice(1).flatMap(itemsOf);
    // A later read is that of the fault words.
    const items = sent.slice(0, sent.findIndex(([name]) => name === 'read') + 1);
    const [, , ...range] = items.pop();

    for (const stride of [0, 1, -(2 ** 40), 2 ** 31 + 1]) {
      for (const last of [false, true]) {
        const axisOf = ({ kind, shape, keptAxes }) =>
          last ? (keptAxes ?? shape.length - (kind === 'scan' || kind === 'sort' ? 1 : 0)) : 0;
        const other = await RawClient.admitted(server);
        for (const item of items)
          other.send(item[0] === 'compile' ? item.with(2, withIdleAxis(item[2], axisOf(item[2]), stride)) : item);
        expect((await other.request('read', ...range)).slice(0, 3)).toEqual([
          'done',
          expect.any(Number),
          new Uint8Array(buffer),
        ]);
        other.socket.terminate();
      }
    }
  });
});
