// cuBLAS and cuDNN against the generated kernels. Small whole numbers make every sum exact, in any order.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { attention, conv, linear, quantize, valueAndGrad, where } from '@custos/core';
import { CUDA } from '../../dist/index.js';

const ALWAYS = { cublas: 'always', cudnn: 'always' };
const [library, generated, tf32] = await Promise.all(
  [ALWAYS, { cublas: false, cudnn: false }, { ...ALWAYS, tf32: true }].map((options) => CUDA.open(options)),
);
after(() => [library, generated, tf32].forEach((device) => device.dispose()));

/** Holds `compute` to the generated kernels: compiled, on changing memory, and eagerly on another stream. */
function agrees(name, runner, shapes, dtypes, compute, tolerance = 0) {
  test(name, async () => {
    const inputs = (device, seed) =>
      shapes.map((shape, i) =>
        device
          .rng(seed + i)
          .normal(shape)
          .mul(tolerance ? 1 : 12)
          .round()
          .cast(dtypes[i] ?? dtypes[0]),
      );
    const compiled = library.compile((xs) => compute(...xs));
    await compiled.prepare(inputs(library, 0));
    for (let seed = 0; seed < 8; seed++) compiled(inputs(library, seed));
    if (runner) assert.match(compiled.explain(), new RegExp(`run by ${runner}$`, 'm'));
    else assert.doesNotMatch(compiled.explain(), /run by cu/);
    const stream = library.stream();
    const expected = compute(...inputs(generated, 9));
    for (const results of [compiled(inputs(library, 9)), stream.run(() => compute(...inputs(library, 9)))]) {
      for (const [i, result] of results.entries()) {
        const [ours, theirs] = await Promise.all([result, expected[i]].map((x) => x.cast('f64').read()));
        const bound = tolerance * theirs.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
        const wrong = ours.findIndex(
          (value, at) => !(Math.abs(value - theirs[at]) <= bound || Object.is(value, theirs[at])),
        );
        assert.equal(wrong, -1, `result ${i} has ${ours[wrong]} for ${theirs[wrong]} at ${wrong}`);
      }
    }
  });
}

const withGradients =
  (fn) =>
  (...xs) => [fn(...xs), ...valueAndGrad(() => fn(...xs).sum(), xs).grads];
const withNaN = (x) => where(x.eq(9).and(x.flip(0).eq(-9)), NaN, x);
/** Channels, filters, the size of a filter, and groups. */
const CONVOLUTIONS = [
  [32, 32, 3, 1],
  [128, 64, 1, 1],
  [77, 35, 1, 1],
  [3, 16, 7, 1],
  [32, 32, 5, 32],
];
const BOTH = 'and generated';

for (const dtype of ['f16', 'bf16', 'f32']) {
  for (const [m, n, k] of [
    [512, 768, 256],
    [77, 1001, 333],
    [32, 64, 4096],
  ]) {
    const shapes = [[m, k], [n, k], [n], [m, n]];
    const size = `${dtype}, ${m} × ${n} × ${k}`;
    agrees(`a bias and ReLU keep NaN: ${size}`, 'cuBLAS.*', shapes, [dtype], (x, w, bias) => [
      linear(withNaN(x), w, { bias }).relu(),
    ]);
    agrees(`a residual is added after the rounding: ${size}`, 'cuBLAS.*', shapes, [dtype], (x, w, _, r) => [
      linear(x, w).add(r).mul(3),
    ]);
  }
  for (const [channels, filters, size, groups] of CONVOLUTIONS) {
    const name = `a convolution with a bias and ReLU keeps NaN: ${dtype}, ${channels} to ${filters} by ${size}`;
    const shapes = [[4, channels, 15, 14], [filters, channels / groups, size, size], [filters]];
    agrees(name, dtype === 'f32' || groups > 1 ? '' : 'cuDNN.*', shapes, [dtype], (x, w, bias) => [
      conv(withNaN(x), w, { bias, padding: size >> 1, groups }).relu(),
    ]);
  }
  agrees(
    `a convolution's gradients: ${dtype}`,
    dtype === 'f32' ? '' : 'cuDNN.*',
    [
      [4, 32, 15, 14],
      [32, 32, 3, 3],
    ],
    [dtype],
    withGradients((x, w) => conv(x, w, { stride: 2, padding: 1 })),
  );
}

agrees(
  'f32 sums of 16 bits, added to a matrix',
  'cuBLAS',
  [
    [3, 300, 256],
    [256, 520],
    [3, 300, 520],
  ],
  ['bf16', 'bf16', 'f32'],
  (a, b, c) => [a.matmul(b, { dtype: 'f32' }).add(c)],
);
agrees(
  'i8 factors that lie the wrong way',
  `cuBLAS ${BOTH}`,
  [
    [256, 300],
    [256, 520],
  ],
  ['i8'],
  (a, b) => [a.T.matmul(b, { dtype: 'i32' })],
);
agrees(
  'weights of another dtype, in several panels',
  `cuBLAS ${BOTH}`,
  [[40, 4096], [9000, 4096], [9000]],
  ['f32', 'f16', 'f32'],
  (x, w, bias) => [linear(x, w, { bias })],
);
for (const bits of [4, 8]) {
  agrees(
    `weights of ${bits} bits, in several panels`,
    `cuBLAS ${BOTH}`,
    [
      [40, 4096],
      [17_000, 4096],
    ],
    ['bf16'],
    (x, w) => [linear(x, quantize(w, { bits }))],
    0.02,
  );
}

agrees(
  'attention in a band, by grouped heads',
  'cuDNN',
  [
    [2, 4, 77, 40],
    [2, 2, 200, 40],
    [2, 2, 200, 40],
  ],
  ['f16'],
  withGradients((q, k, v) => attention(q, k, v, { causal: true, window: 50 })),
  0.005,
);
agrees(
  'attention on heads that lie side by side',
  'cuDNN',
  [[2, 130, 9, 64]],
  ['bf16'],
  withGradients((x) => attention(...x.permute([0, 2, 1, 3]).split(3, 1))),
  0.03,
);

test('factors are rounded to TF32 only on request', async () => {
  const fine = 1 + 2 ** -15;
  const sums = async (device) => {
    const [x, image] = [device.full([512, 512], fine), device.full([8, 128, 32, 32], fine)];
    const results = [
      x
        .matmul(device.ones([512, 512]))
        .max()
        .div(512),
      conv(image, device.ones([128, 128, 2, 2]))
        .max()
        .div(512),
    ];
    return Promise.all(results.map((result) => result.item()));
  };
  assert.deepEqual(await sums(library), [fine, fine]);
  assert.deepEqual(await sums(tf32), [1, 1]);
});
