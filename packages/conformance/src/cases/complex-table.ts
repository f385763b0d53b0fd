/** The operations on complex numbers, as rows of real inputs and results: so they are held to all that the others are. */
import { complex, concat, cond, map, scan, stack, where, type AnyBuffer, type DeviceBuffer } from '@custos/core';
import { fft, hfft, ifft, irfft, irfft2, rfft, rfft2, stft } from '@custos/core/fft';
import type { Row } from './operation-table.js';

export type Complex = DeviceBuffer<'c64' | 'c128'>;

/** Each input of kind `z` is two, its parts. A complex result gets a last axis for its own. */
export function complexRow(inputs: string, run: (...inputs: Complex[]) => AnyBuffer): Row {
  const kinds = inputs.split(' ');
  const ofParts = (...parts: DeviceBuffer[]): DeviceBuffer => {
    const result = run(
      ...kinds.map((kind) => (kind[0] === 'z' ? complex(parts.shift()!, parts.shift()!) : (parts.shift() as never))),
    );
    return result.dtype[0] === 'c' ? stack([result.real, result.imag], -1) : (result as DeviceBuffer);
  };
  return [kinds.map((kind) => kind.replace(/z(.*)/, 'f$1 f$1')).join(' '), ofParts];
}

// prettier-ignore
export const COMPLEX_UNARY = [
  'neg', 'positive', 'conj', 'abs', 'angle', 'sign', 'square', 'reciprocal', 'sqrt', 'rsqrt', 'exp', 'expm1', 'log', 'log1p', 'log2',
  'log10', 'sin', 'cos', 'tan', 'asin', 'acos', 'atan', 'sinh', 'cosh', 'tanh', 'asinh', 'acosh', 'atanh',
] as const;

const real = (x: Complex): DeviceBuffer => x as never;
type Entry = [string, Parameters<typeof complexRow>];

// prettier-ignore
const ROWS: Record<string, Parameters<typeof complexRow>> = {
  ...Object.fromEntries(COMPLEX_UNARY.map((name): Entry => [name, ['z2', (z) => z.mul(2)[name as 'exp']()]])),
  ...Object.fromEntries((['add', 'sub', 'mul', 'div', 'pow'] as const).flatMap((name): Entry[] => [
    [name, ['z2 z1', (z, w) => z[name](w)]],
    [`${name}, by a real`, ['z1 f2', (z, x) => z[name](x)]],
    [`${name}, of a real`, ['f1 z2', (x, z) => x[name](z)]],
  ])),
  'on the real axis': ['p2', (x) => complex(real(x), 0).sqrt().add(complex(real(x), 0).asin().log())],
  'by numbers': ['z2', (z) => z.pow(2).add(z.pow(3)).sub(z.pow(0.3)).mul({ re: 0.1, im: -0.7 }).div(0.3).add(1)],
  eq: ['z3', (z) => z.eq(z.flip())],
  where: ['b2 z2 f1', (test, z, x) => where(real(test), z, x)],
  map: ['z2 f2', (z, x) => map([z, x], (a, b) => complex(a.imag, b).mul(a.conj()).exp().add(a.abs()).add(a.real))],
  cast: ['f2', (x) => x.cast(real(x).dtype === 'f64' ? 'c128' : 'c64').exp()],
  ...Object.fromEntries((['sum', 'mean', 'prod', 'variance', 'std', 'cumsum', 'cumprod'] as const).map((name): Entry => [name, ['z32', (z) => z[name as 'sum'](0)]])),
  matmul: ['z12 z22', (z, w) => z.matmul(w)],
  'matmul, by a real': ['z2 f22', (z, x) => z.matmul(x)],
  'matmul, of a real': ['f22 z2', (x, z) => x.matmul(z)],
  views: ['z22', (z) => z.T.flip(0).reshape([4]).slice([1, 3]).broadcastTo([2, 2]).add(z.slice(0))],
  copies: ['z2 f1', (z, x) => concat([z.roll(1), x, z.pad([1, 0])]).with([0], z.slice(0)).clone()],
  tril: ['z22', (z) => z.tril()],
  take: ['z2 i3', (z, i) => z.take(real(i))],
  scatterAdd: ['z2 i2 z2', (z, i, w) => z.scatterAdd(real(i), w)],
  fft: ['z3', (z) => fft(z)],
  'fft, of a real': ['f2', (x) => fft(x, { n: 3, norm: 'ortho' })],
  ifft: ['z32', (z) => ifft(z, { n: 2, axis: 0 })],
  ...Object.fromEntries([1, 2, 4, 5].flatMap((n): Entry[] => [
    [`rfft, of ${n}`, [`f${n}`, (x) => rfft(real(x))]],
    [`irfft, to ${n}`, ['z3', (z) => irfft(z, { n })]],
  ])),
  hfft: ['z3', (z) => hfft(z)],
  rfft2: ['f32', (x) => rfft2(real(x), { axes: [1, 0] })],
  irfft2: ['z22', (z) => irfft2(z, { s: [2, 3] })],
  stft: ['f5 f3', (x, window) => stft(x, { n: 4, hop: 2, window: real(window) })],
  cond: ['z2 b', (z, test) => cond(real(test), () => z.exp(), () => z.conj())],
  scan: ['z z3', (z, ws) => scan((carry: Complex, w: Complex) => [carry.mul(w).add(1), carry], z, ws)[1]],
};

export const COMPLEX_OPERATIONS = Object.freeze(
  Object.fromEntries(Object.entries(ROWS).map(([name, row]) => [`complex ${name}`, complexRow(...row)])),
);
