/** Rows that span several blocks and tiles, with ragged ends, in arrays large enough to get the longest tiles. */
import { describe, expect, test } from 'vitest';
import { CPU } from '../../dist/index.js';
import { INSTRUCTION_SETS, withInstructionSet } from './instruction-sets.ts';

describe.each(INSTRUCTION_SETS)('with %s', (name) => {
  const open = () => withInstructionSet(name, () => CPU.open({ engine: 'native', threads: 3 }));

  test.each([
    [1, 2_200_003],
    [67, 33_001],
    [431, 4_999],
    [5_501, 385],
  ])('%i rows of %i count each element once', async (rows, columns) => {
    using device = await open();
    const data = new Float32Array(rows * columns).map((_, i) => (Math.imul(i, 0x9e3779b1) >>> 30) - 1);
    const weights = new Float32Array(columns).map((_, i) => i % 3);
    const eachRow = (combine, start) =>
      Array.from({ length: rows }, (_, row) =>
        data.subarray(row * columns, (row + 1) * columns).reduce(combine, start),
      );
    for (let row = 0; row < rows; row++) data[row * columns + ((row * 7919 + 8200) % columns)] = 3 + row;
    const x = device.from(data, { shape: [rows, columns] });

    expect(await x.sum(1).toArray()).toEqual(eachRow((total, value) => total + value, 0));
    expect(await x.max(1).toArray()).toEqual(eachRow((most, value) => Math.max(most, value), -Infinity));
    expect(await x.matmul(device.from(weights)).toArray()).toEqual(
      eachRow((total, value, i) => total + value * weights[i], 0),
    );
  });

  test.each([16_384, 2 ** 22])('a sum of %i tenths is nearly exact', async (length) => {
    using device = await open();
    const total = await device.full([length], 0.1).sum().item();
    expect(Math.abs(total / (length * Math.fround(0.1)) - 1)).toBeLessThan(1e-6);
  });
});
