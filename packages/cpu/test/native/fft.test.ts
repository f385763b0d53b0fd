import { fft } from '@custos/core/fft';
import { expect, test } from 'vitest';
import { FFT_SIZES, transformHolds } from '../../../conformance/src/cases/fft.js';
import { CPU } from '../../dist/index.js';
import { INSTRUCTION_SETS, withInstructionSet } from './instruction-sets.ts';

const NAMES = ['fft', 'ifft', 'rfft', 'irfft'];

test.each(INSTRUCTION_SETS)('%s transforms every layout, and every length up to 210', async (name) => {
  using device = await withInstructionSet(name, () => CPU.open({ threads: 3 }));
  const lengths = Array.from({ length: 209 }, (_, i) => [1 + (i % 19), i + 2, i % 5 ? 1 : 1 + (i % 21)]);
  for (const [place, sizes] of [...FFT_SIZES, [1, 2 * 16411, 1], [1, 2 ** 15, 2], ...lengths].entries()) {
    const dtype = (place + name.length) % 3 ? 'f32' : 'f64';
    for (const turn of [0, 2])
      await transformHolds(device, NAMES[turn + ((place >> 1) % 2)], dtype, sizes, { budget: 2 ** 13 });
  }
});

test('the number of threads changes no bit', async () => {
  const results = [];
  for (const threads of [1, 4]) {
    using device = await CPU.open({ threads });
    const shapes = [[1, 2 ** 16], [300, 400], [20, 1009]]; // prettier-ignore
    const spectra = shapes.map((shape) => fft(device.rng(1).normal(shape)).read());
    results.push((await Promise.all(spectra)).map((parts) => Buffer.from(parts.buffer).toString('base64')));
  }
  expect(results[1].map((bits, place) => bits === results[0][place])).toEqual([true, true, true]);
});
