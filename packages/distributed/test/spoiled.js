// Run by every rank. Rank 1 sends what rests on an index out of range, and never reads it.
import process from 'node:process';
import { join } from '../dist/index.js';
import { open } from './open.js';

const group = await join(open);
const { device, rank } = group;
const pick = (index) => group.allReduce(device.ones([3]).take(index, 0));
try {
  (process.env.COMPILED ? device.compile(pick) : pick)(device.from([rank === 1 ? 7 : 0], { dtype: 'i32' }));
} catch (error) {
  if (error.name !== 'IndexError') throw error;
}
group.dispose();
