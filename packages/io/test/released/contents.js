/** What the files of each release hold. Add to it only for a new release: the files that exist never change. */

const extremes = (least, greatest) => [least, greatest, 0, 1, 2, 3];
const floats = (greatest, tiniest) => [-0, -greatest, tiniest, 1.5, Infinity, NaN];

const VALUES = {
  bool: [1, 0, 0, 1, 1, 0],
  i8: extremes(-128, 127),
  u8: extremes(128, 255),
  i16: extremes(-32768, 32767),
  u16: extremes(32768, 65535),
  i32: extremes(-(2 ** 31), 2 ** 31 - 1),
  u32: extremes(2 ** 31, 2 ** 32 - 1),
  i64: extremes(-(2n ** 63n), 2n ** 63n - 1n).map(BigInt),
  u64: extremes(2n ** 63n, 2n ** 64n - 1n).map(BigInt),
  f16: floats(65504, 2 ** -24),
  bf16: floats(255 * 2 ** 120, 2 ** -133),
  f32: floats((2 ** 24 - 1) * 2 ** 104, 2 ** -149),
  f64: floats(Number.MAX_VALUE, Number.MIN_VALUE),
};

const ALL = {
  ...Object.fromEntries(Object.entries(VALUES).map(([dtype, values]) => [dtype, { dtype, shape: [2, 3], values }])),
  scalar: { dtype: 'f64', shape: [], values: [0.1] },
  empty: { dtype: 'f32', shape: [0, 3], values: [] },
};
/** Later releases refuse to write some of these. */
const NAMES = ['', 'größe 重', 'a/b.npy', '../up', '__proto__', '__MACOSX/._a', 'a\0b'];
const named = Object.fromEntries(NAMES.map((name, place) => [name, { dtype: 'u8', shape: [1], values: [place] }]));
const { bf16: _, ...OF_NUMPY } = ALL;

/** Each file's arrays, and the options that it was saved with. The array of a .npy has the empty name. */
export const FILES = {
  ...Object.fromEntries(Object.entries(OF_NUMPY).map(([name, array]) => [`${name}.npy`, { arrays: { '': array } }])),
  'stored.npz': { arrays: { ...OF_NUMPY, ...named } },
  'compressed.npz': { arrays: { ...OF_NUMPY, ...named }, options: { compress: true } },
  'nothing.npz': { arrays: {} },
  'all.safetensors': {
    arrays: { ...ALL, ...named },
    options: { metadata: { epoch: '5', 'größe "x"': '重\n', '': '' } },
  },
  'nothing.safetensors': { arrays: {} },
};

export const SEED = 2n ** 40n + 5n;

/** One call of each kind. A generator makes them once before its state is saved, and once after. */
export function draw(rng) {
  return {
    uniform: rng.uniform([5]),
    uniform64: rng.uniform([3], { dtype: 'f64' }),
    uniform16: rng.uniform([3], { dtype: 'f16' }),
    normal: rng.normal([5]),
    integers: rng.integers(-1000, 1000, [2, 3]),
    wide: rng.integers(-(2 ** 31), 2 ** 31, [4]),
    bytes: rng.integers(0, 256, [4], { dtype: 'u8' }),
    integers64: rng.integers(0, 10 ** 9, [4], { dtype: 'i64' }),
    permutation: rng.permutation(8),
  };
}
