import { tree } from '@custos/core';
import { expect, test } from 'vitest';
import { allValuesOf, openCpu } from './support/cpu.js';

class Layer {
  name = 'layer';

  constructor(weight) {
    this.weight = weight;
  }
}

test('tree.map keeps the form, matches by key, and leaves other values alone', async () => {
  const device = await openCpu();
  const of = (value) => device.from(value);
  const first = {
    layers: [new Layer(of(1))],
    named: new Map([
      ['a', of(2)],
      ['b', of(3)],
    ]),
    rate: 0.1,
  };
  const second = {
    named: new Map([
      ['b', of(30)],
      ['a', of(20)],
    ]),
    layers: [{ weight: of(10) }],
  };
  const sum = tree.map((a, b) => a.add(b), first, second);
  expect([sum.layers[0] instanceof Layer, sum.layers[0].name, sum.rate]).toEqual([true, 'layer', 0.1]);
  expect(Object.keys(tree.flatten(sum))).toEqual(['layers.0.weight', 'named.a', 'named.b']);
  expect(await allValuesOf(sum)).toEqual([11, 22, 33]);
});
