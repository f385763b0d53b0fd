// Run by every rank. Rank 1 goes wrong in the way that FAILURE names.
import console from 'node:console';
import process from 'node:process';
import { join } from '../dist/index.js';
import { open } from './open.js';

if (process.env.FAILURE === 'early' && process.env.PMI_RANK === '1') throw new Error('rank 1 has no file');
const group = await join(open);
const { device, rank, size } = group;
const odd = rank === 1;
const x = device.ones([2, 3]);
const sum = () => group.allReduce(x);
const failures = {
  kind: () => (odd ? group.allGather(x) : sum()),
  shape: () => group.allReduce(odd ? x.T : x),
  size: () => group.allReduce(odd ? device.ones([100_000]) : x),
  dtype: () => device.compile(() => group.allReduce({ w: x, b: odd ? x.cast('i32') : x }).w)(),
  root: () => group.broadcast(x, { root: Number(odd) }),
  route: () => group.exchange(x, { to: (rank + 1) % size, from: odd ? 1 : (rank + size - 1) % size }),
  barrier: () => (odd ? group.barrier().then(() => x) : sum()),
  ends: () => (odd ? x : sum()),
  throws() {
    if (odd) throw new Error('rank 1 has no data');
    return sum();
  },
  async groups() {
    const second = await join(open);
    return odd ? second.allReduce(second.device.ones([2, 3])) : sum();
  },
  killed: () => (odd ? process.kill(process.pid, 'SIGKILL') : sum()),
};
try {
  const result = await (await failures[process.env.FAILURE]()).toArray();
  if (!odd) console.log(`got ${result}`);
} finally {
  group.dispose();
}
