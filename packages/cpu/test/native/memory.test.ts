import { expect, onTestFinished, test } from 'vitest';
import { openNativeBackend } from '../../dist/native/open.js';

const MIB = 2 ** 20;

function open() {
  const backend = openNativeBackend({ threads: 1 });
  onTestFinished(() => backend.dispose());
  return backend;
}

test('blocks that come and go begin as zeros, and keep their bytes', () => {
  const backend = open();
  const live = [];
  let seed = 1;
  const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  const holds = ({ ptr, bytes }, value) => Buffer.alloc(bytes, value).equals(backend.peek(ptr, 0, bytes));
  for (let turn = 0; turn < 600; turn++) {
    // The count rises and falls twice, past what one region holds.
    if (live.length > 0 && below(10) < (turn % 300 < 150 ? 1 : 9)) {
      const [block] = live.splice(below(live.length), 1);
      expect(holds(block, block.value)).toBe(true);
      backend.free(block.ptr);
      continue;
    }
    const bytes = 8192 + below((4 * MIB) >> below(4));
    const block = { ptr: backend.alloc(bytes), bytes, value: 1 + (turn % 255) };
    expect(holds(block, 0)).toBe(true);
    backend.write(block.ptr, 0, Buffer.alloc(bytes, block.value));
    live.push(block);
  }
  expect(live.every((block) => holds(block, block.value))).toBe(true);
});

test.runIf(process.platform === 'linux')('freed blocks return to the system, though a few among them stay', () => {
  const backend = open();
  const blocks = Array.from({ length: 256 }, () => backend.alloc(MIB));
  const full = process.memoryUsage.rss();
  blocks.filter((_, i) => i % 50 !== 0).forEach((ptr) => backend.free(ptr));
  expect(full - process.memoryUsage.rss()).toBeGreaterThan(170 * MIB);
});
