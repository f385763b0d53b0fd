/** Programs in which fusion could repeat work. Each is its arguments' shapes and a function; a shape in `ids` is of indices. */
export function repeatedWork({ valueAndGrad, where, concat }, rng) {
  const keepDims = { keepDims: true };
  const ids = (shape, below) => ({ shape, below });
  const taps = (x, count) =>
    Array.from({ length: count }, (_, i) => x.slice([i, x.shape[0] - count + i + 1])).reduce((a, b) => a.add(b));
  const heat = (u) => {
    const at = (row, column) => u.slice([1 + row, row - 1 || null], [1 + column, column - 1 || null]);
    return at(0, 0).add(at(-1, 0).add(at(1, 0)).add(at(0, -1)).add(at(0, 1)).sub(at(0, 0).mul(4)).mul(0.1));
  };
  const normalise = (x, axes) => {
    const centred = x.sub(x.mean(axes, keepDims));
    return centred.mul(centred.pow(2).mean(axes, keepDims).add(1e-5).rsqrt());
  };
  const dropout = (x) => where(rng.uniform(x.shape).lt(0.1), 0, x.div(0.9));
  const gradients =
    (loss) =>
    (...all) =>
      valueAndGrad(
        () => loss(...all),
        all.filter(({ dtype }) => dtype === 'f32'),
      ).grads;
  const [square, row, column, line] = [[512, 512], [512], [512, 1], [1 << 18]];
  const layer = [[256, 128], [128, 256], [256]];

  return {
    'a matrix times an activation': [[[768, 3072], [3072]], (w, x) => w.matmul(x.gelu())],
    'a matrix times a scaled vector': [[[768, 3072], [3072]], (w, x) => w.matmul(x.mul(2))],
    'an activation times a matrix': [[[768, 3072], [768]], (w, x) => x.gelu().matmul(w)],
    'a matrix times a gather': [[square, line, ids(row, 1 << 18)], (w, x, i) => w.matmul(x.take(i))],
    'a matrix times a copied column': [[square, square], (w, x) => w.matmul(x.slice(null, 0).clone())],
    'a gather under 15 taps': [[line, ids(line, 1 << 18)], (x, i) => taps(x.take(i), 15)],
    'a gather under 2 taps': [[line, ids(line, 1 << 18)], (x, i) => taps(x.take(i), 2)],
    'gathered rows under 5 taps': [[square, ids(row, 512)], (x, i) => taps(x.take(i, 0), 5)],
    'gathered rows, transposed': [[square, ids(row, 512), square], (x, i, y) => x.take(i, 0).T.add(y)],
    'a polynomial under 15 taps': [[line], (x) => taps(x.mul(x).add(1).mul(x).add(2), 15)],
    'a polynomial under 2 taps': [[line], (x) => taps(x.mul(x).add(1).mul(x).add(2), 2)],
    'an exponential under 2 taps': [[line], (x) => taps(x.exp(), 2)],
    'a quotient under 3 taps': [[line], (x) => taps(x.div(3), 3)],
    'an integer quotient under 2 taps': [[ids(line, 1000)], (i) => taps(i.floorDiv(7), 2)],
    'a conversion under 9 taps': [[line], (x) => taps(x.cast('f16'), 9)],
    'random numbers under 3 taps': [[], () => taps(rng.uniform(line), 3)],
    'three steps of heat': [[square], (u) => heat(heat(heat(u)))],
    'a function of a row, broadcast': [[square, row], (x, v) => x.mul(v.tanh().exp())],
    'a function of a column, broadcast': [[square, column], (x, v) => x.mul(v.tanh().exp())],
    'a random row, broadcast': [[square], (x) => x.mul(rng.normal(row))],
    'an outer product of functions': [[row, column], (a, b) => a.sin().mul(b.cos())],
    'a sum of an outer product': [[row, column], (a, b) => a.exp().mul(b.exp()).sum()],
    'a total of short weighted rows': [
      [
        [1 << 15, 12],
        [1 << 15, 1],
      ],
      (x, v) => x.mul(v).sum(),
    ],
    'column sums of a broadcast': [[square, column], (x, v) => x.mul(v.erf()).sum(0)],
    'a power of one number, broadcast': [[square, []], (x, t) => x.div(t.abs().pow(0.3).add(1))],
    'distances between points': [
      [
        [512, 1, 3],
        [512, 3],
      ],
      (a, b) => a.tanh().sub(b.tanh()).pow(2).sum(2).sqrt(),
    ],
    'distances between embeddings': [
      [
        [64, 1, 64],
        [64, 64],
      ],
      (a, b) => a.mul(2).sub(b.sigmoid()).abs().sum(2),
    ],
    'a mask over a batch': [
      [
        [16, 128, 128],
        [128, 128],
      ],
      (x, m) => where(m.tril().gt(0), x, -1e9).softmax(),
    ],
    'rotations over a batch': [
      [[16, 128, 64], [128, 1], [64]],
      (x, t, f) => x.mul(t.mul(f).cos()).add(x.flip(2).mul(t.mul(f).sin())),
    ],
    'a sum of four, transposed': [[square, square, square, square], (a, b, c, d) => a.add(b).add(c).add(d).T.add(a)],
    'row sums of crossed operands': [[square, square], (x, y) => x.T.mul(y).sum(1)],
    'row sums of a transposed copy': [[square, square], (x, y) => x.T.contiguous().mul(y).sum(1)],
    'a transposed copy with two readers': [
      [square, square],
      (x, y) => {
        const t = x.T.contiguous();
        return [t.add(y), t.mul(y).sum(1)];
      },
    ],
    'a result that is read transposed': [
      [square, square],
      (x, y) => {
        const t = x.add(1);
        return [t, t.T.mul(y)];
      },
    ],
    'a symmetric part': [
      [square],
      (x) => {
        const t = x.mul(0.5);
        return t.add(t.T);
      },
    ],
    'sums both ways': [
      [square],
      (x) => {
        const t = x.exp();
        return [t.sum(0), t.sum(1)];
      },
    ],
    'a row normalisation': [[square, row], (x, gain) => normalise(x, 1).mul(gain.add(1))],
    'a normalisation of short rows': [[[1 << 16, 4]], (x) => normalise(x, 1)],
    'a normalisation of one long row': [[[1 << 17]], (x) => normalise(x, 0)],
    'a column normalisation': [[square], (x) => normalise(x, 0)],
    'a batch normalisation': [[[16, 16, 32, 32]], (x) => normalise(x, [0, 2, 3])],
    'an instance normalisation': [[[16, 16, 32, 32]], (x) => normalise(x, [2, 3])],
    'a softmax over columns': [[square], (x) => x.softmax(0)],
    pooling: [[[16, 64, 2, 64, 2]], (x) => x.relu().max([2, 4])],
    upsampling: [[[256, 1, 256, 1]], (x) => x.tanh().broadcastTo([256, 2, 256, 2]).reshape(square).add(1)],
    'joined functions': [[square, square], (x, y) => concat([x.exp(), y.tanh()], 1).mul(2)],
    'dropout and its gradient': [[square], gradients((x) => dropout(x.tanh()).pow(2).sum())],
    'the gradient of a normalisation': [[square, row], gradients((x, gain) => normalise(x, 1).mul(gain).tanh().sum())],
    'the gradient of a batch normalisation': [
      [square, row],
      gradients((x, gain) => normalise(x, 0).mul(gain).relu().sum()),
    ],
    'the gradient of a stencil': [[square], gradients((u) => heat(u.tanh()).pow(2).mean())],
    'the gradient of a layer': [
      layer,
      gradients((x, w, b) =>
        dropout(normalise(x.matmul(w).add(b).gelu(), 1))
          .logSoftmax()
          .mean(),
      ),
    ],
    'the gradient of an embedding': [
      [[1000, 64], ids([4096], 1000)],
      gradients((table, i) => table.take(i, 0).tanh().mean()),
    ],
    'the gradient of a recurrent cell': [
      [[256, 256], [256]],
      gradients((w, h) => w.matmul(w.matmul(h.tanh()).tanh()).sum()),
    ],
    'the gradient of attention': [
      [
        [8, 64, 32],
        [8, 64, 32],
      ],
      gradients((q, k) => q.matmul(k.mT).mul(0.2).softmax().matmul(k).pow(2).sum()),
    ],
  };
}

export function argumentsFor(shapes, rng) {
  return shapes.map((spec) => (Array.isArray(spec) ? rng.normal(spec) : rng.integers(0, spec.below, spec.shape)));
}
