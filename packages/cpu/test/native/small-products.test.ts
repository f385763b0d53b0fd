import { expect, test } from 'vitest';
import { CPU } from '../../dist/index.js';

test.each(['f32', 'f64'])('batches of small %s matrices give the sums of their products', async (dtype) => {
  using device = await CPU.open({ engine: 'native', threads: 3 });
  const rng = device.rng(1);
  const whole = (shape) => rng.normal(shape, { dtype }).mul(4).round();
  const plain = (a, b) => a.unsqueeze(-1).mul(b.unsqueeze(-3)).sum(-2);
  const sizes = [2, 3, 4, 5, 8, 9].flatMap((n) => [2, 3, 4, 7].map((k) => [5, 2 + (k % 3), k, n]));
  for (const [batch, m, k, n] of [...sizes, [30_001, 3, 3, 3], [2, 2, 128, 2], [40, 128, 2, 2]]) {
    const [a, b, bias] = [whole([batch, m, k]), whole([batch, k, n]), whole([batch, 1, n])];
    const turned = (x) => x.mT.contiguous().mT;
    for (const [x, y] of [
      [a, b],
      [turned(a), turned(b)],
      [a.slice(0), b],
      [turned(a), b.slice(0)],
    ]) {
      const expected = plain(x, y);
      expect(await x.matmul(y).eq(expected).all().item(), `${x.shape} × ${y.shape}`).toBe(1);
      using withEpilogue = device.compile(() => x.matmul(y).add(bias).relu());
      expect(await withEpilogue().eq(expected.add(bias).relu()).all().item()).toBe(1);
    }
  }
});
