/** Dual numbers in plain JS. Each derivative has a tag of its own, so they nest. */
const tagOf = (x) => x.tag ?? 0;
const parts = (x, tag) => (tagOf(x) === tag ? [x.value, x.slope] : [x, 0]);

function binary(plain, slope) {
  const self = (x, y) => {
    const tag = Math.max(tagOf(x), tagOf(y));
    if (tag === 0) return plain(x, y);
    const [[a, da], [b, db]] = [parts(x, tag), parts(y, tag)];
    return { tag, value: self(a, b), slope: slope(a, da, b, db) };
  };
  return self;
}

function unary(plain, slope) {
  const self = (x) =>
    tagOf(x) === 0 ? plain(x) : { tag: x.tag, value: self(x.value), slope: mul(slope(x.value), x.slope) };
  return self;
}

export const add = binary(
  (a, b) => a + b,
  (_, da, __, db) => add(da, db),
);
export const mul = binary(
  (a, b) => a * b,
  (a, da, b, db) => add(mul(da, b), mul(a, db)),
);
export const sin = unary(Math.sin, (x) => cos(x));
export const cos = unary(Math.cos, (x) => mul(-1, sin(x)));
export const tanh = unary(Math.tanh, (x) => add(1, mul(-1, mul(tanh(x), tanh(x)))));
export const power = (x, n) =>
  unary(
    (a) => a ** n,
    (a) => mul(n, power(a, n - 1)),
  )(x);
export const plain = (x) => (tagOf(x) === 0 ? x : plain(x.value));

let tags = 0;

/** The derivative of `fn`, from a list to a list, at `x` along `direction`. */
export function derivative(fn, x, direction) {
  const tag = ++tags;
  return fn(x.map((value, i) => ({ tag, value, slope: direction[i] }))).map((y) => parts(y, tag)[1]);
}
