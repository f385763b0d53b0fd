import { quantize, Quantized, valueAndGrad } from '@custos/core';
import {
  blank,
  Dropout,
  Embedding,
  LayerNorm,
  Linear,
  LoRA,
  Module,
  mse,
  parameter,
  rngOf,
  Sequential,
  SGD,
} from '@custos/nn';
import { expect, test } from 'vitest';
import { distance, open } from './support.js';

class Model extends Module {
  constructor(init) {
    super();
    this.table = new Embedding(init, 6, 32);
    this.blocks = [
      { proj: new Linear(init, 32, 64, { transposed: true }) },
      new Map([['proj', new Linear(init, 64, 32)]]),
    ];
    this.norm = new LayerNorm(init, 32, { bias: false });
    this.norm.parent = this;
    this.head = new Linear(init, 32, 6, { bias: false });
    this.head.weight = this.table.weight;
    this.seen = parameter(init, [], 0, 'i32');
    this.scale = parameter(rngOf(init), [], 2);
  }

  roleOf(field) {
    return field === 'scale' ? 'constant' : 'parameter';
  }

  forward(ids) {
    const hidden = this.blocks[1].get('proj').forward(this.blocks[0].proj.forward(this.table.forward(ids)));
    return this.head.forward(this.norm.forward(hidden)).mul(this.scale);
  }
}

const TRAINED = [
  'table.weight',
  'blocks.0.proj.weight',
  'blocks.0.proj.bias',
  'blocks.1.proj.weight',
  'blocks.1.proj.bias',
  'norm.weight',
];

test('keys follow the fields, and a shared weight is listed once', async () => {
  const model = new Model((await open()).rng);
  expect(Object.keys(model.parameters())).toEqual(TRAINED);
  expect(Object.keys(model.state())).toEqual([...TRAINED, 'seen']);
  expect(model.describe().get('head.weight')).toEqual({
    shape: [6, 32],
    role: 'matrix',
    firstKey: 'table.weight',
    loaded: true,
  });
  expect([...model.modules().keys()]).toEqual(['table', 'blocks.0.proj', 'blocks.1.proj', 'norm', 'head']);
});

test('the latest freeze or unfreeze decides, for a shared weight too', async () => {
  const model = new Model((await open()).rng);
  model.head.freeze();
  expect(Object.keys(model.parameters())).toEqual(TRAINED.slice(1));
  model.freeze().head.unfreeze();
  expect(Object.keys(model.parameters())).toEqual(['table.weight']);
});

test('load writes in place, under any key of a shared weight, or not at all', async () => {
  const { device, rng } = await open();
  const [model, { 'table.weight': table, ...others }] = [new Model(rng), new Model(rng).state()];
  const [own, before] = [model.table.weight, model.table.weight.clone()];
  const record = { 'head.weight': table.cast('f64'), ...others };
  const stale = device.ones([32]);
  stale.dispose();
  expect(() => model.load(others)).toThrow(/lacks 'table.weight'/);
  expect(() => model.load({ ...record, extra: own })).toThrow(/unknown 'extra'/);
  expect(() => model.load({ ...record, 'norm.weight': device.ones([1]) })).toThrow(
    /'norm.weight' must be \[32\], not \[1\]/,
  );
  expect(() => model.load({ ...record, 'norm.weight': [1] })).toThrow(/'norm.weight' must be a buffer/);
  expect(() => model.load({ ...record, 'norm.weight': stale })).toThrow(/dispose/);
  expect(() => model.load(Promise.resolve(record))).toThrow(/needs a record of buffers, not an instance of Promise/);
  expect(await distance(own, before)).toBe(0);
  expect(model.load({ ...record, seen: device.from(7n), extra: own }, { strict: false })).toEqual({
    missing: [],
    unexpected: ['extra'],
  });
  expect([await distance(own, table), await model.seen.item()]).toEqual([0, 7]);
});

test('a blank module takes no memory, refuses work, and takes its weights over one by one', async () => {
  const { device, rng } = await open();
  const [source, ids] = [new Model(rng), device.arange(6)];
  const { liveBytes } = device.stats();
  const huge = new Linear(blank(rng), 2 ** 20, 2 ** 20);
  expect([device.stats().liveBytes, huge.missing()]).toEqual([liveBytes, ['weight', 'bias']]);
  const model = new Model(blank(rng)).keep();
  for (const use of [() => model.forward(ids), () => model.parameters(), () => model.state()])
    expect(use).toThrow(/made blank, and still lacks/);
  expect(() => model.adopt('nope', ids)).toThrow(/Model has no weight 'nope'/);
  expect(() => model.adopt('norm.weight', quantize(source.table.weight, { bits: 8 }))).toThrow(
    /must be a buffer of floats/,
  );
  for (const [key, weight] of Object.entries(source.state())) device.scope(() => void model.adopt(key, weight.clone()));
  expect(model.head.weight).toBe(model.table.weight);
  expect(await distance(model.forward(ids), source.forward(ids))).toBe(0);
});

test('quantised weights are made on the way in or later, and are saved and loaded', async () => {
  const { device, rng } = await open();
  const [source, streamed, ids] = [new Model(rng), new Model(blank(rng)), device.arange(6)];
  const exact = source.forward(ids);
  for (const [key, weight] of Object.entries(source.state()))
    streamed.adopt(key, weight.clone(), { quantize: { bits: 8 } });
  const expected = source.quantize({ bits: 8 }).forward(ids);
  expect(await distance(expected, exact)).toBeLessThan(0.02 * (await exact.abs().max().item()));
  expect(Object.keys(source.parameters())).toEqual(TRAINED.filter((key) => /bias|norm/.test(key)));
  const loaded = [new Model(blank(rng)), new Model(rng).quantize({ bits: 8 })];
  for (const model of loaded) model.load(source.state());
  expect(() => new Model(rng).load(source.state())).toThrow(/has 8 bits in groups of 32, and the module floats/);
  source.dispose();
  for (const model of [streamed, ...loaded]) expect(await distance(model.forward(ids), expected)).toBe(0);
});

test.each([false, true])('LoRA begins as its base, learns, and merges, with quantised %s', async (isQuantized) => {
  const { device, rng } = await open();
  const [model, ids, target] = [new Model(rng), device.arange(6), rng.normal([6, 6])];
  if (isQuantized) model.quantize({ bits: 4 });
  const [before, table] = [model.forward(ids), model.table.forward(ids)];
  expect(() => LoRA.inject(rng, model, { targets: ['proj', 'roj'] })).toThrow(
    /no Linear matches 'roj'. There are 'proj', 'head'/,
  );
  expect([...LoRA.inject(rng, model, { targets: ['proj', 'head'], rank: 2 }).keys()]).toHaveLength(3);
  expect(await distance(model.forward(ids), before)).toBe(0);
  const parameters = model.parameters();
  expect(Object.keys(parameters).map((key) => /lora_[AB]\.weight$/.test(key))).toEqual(Array(6).fill(true));
  const optimizer = new SGD(parameters, { lr: 0.002 });
  for (const _ of device.range(30))
    optimizer.step(valueAndGrad(() => mse(model.forward(ids), target), parameters).grads);
  const trained = model.forward(ids);
  expect(await mse(trained, target).item()).toBeLessThan(0.5 * (await mse(before, target).item()));
  LoRA.merge(model);
  expect([model.head instanceof Linear, model.table.weight instanceof Quantized]).toEqual([true, isQuantized]);
  // A quantised product rounds its input to 8 bits.
  expect(await distance(model.forward(ids), trained)).toBeLessThan(isQuantized ? 0.3 : 1e-4);
  expect(await distance(model.table.forward(ids), table)).toBe(0);
});

test('adapters and parts that were unfrozen go on training through inject and quantize', async () => {
  const model = new Model((await open()).rng);
  const { device } = model.scale;
  delete model.norm.parent;
  model.norm.unfreeze();
  LoRA.inject(device.rng(1), model, { targets: ['0.proj'] });
  LoRA.inject(device.rng(2), model, { targets: ['1.proj'] });
  const adapters = [0, 1].flatMap((place) => ['A', 'B'].map((part) => `blocks.${place}.proj.lora_${part}.weight`));
  expect(Object.keys(model.quantize({ bits: 8 }).parameters())).toEqual([...adapters, 'norm.weight']);
  const prefixed = { [`base_model.model.${adapters[0]}`]: model.parameters()[adapters[0]] };
  expect(() => model.load(prefixed, { strict: false })).toThrow(/unknown 'base_model.model/);
});

test("an optimiser in a field is no part of the module's weights", async () => {
  const model = new Model((await open()).rng);
  model.optimizer = new SGD(model.parameters(), { momentum: 0.9 });
  expect(Object.keys(model.parameters())).toEqual(TRAINED);
});

test('a module lives where it is made, leaves only its result, and frees all that it holds', async () => {
  const { device, rng } = await open();
  const x = rng.normal([4, 32]);
  const make = () => new Sequential(new Linear(rng, 32, 32), new LayerNorm(rng, 32), new Dropout(rng), (h) => h.relu());
  const { liveBytes } = device.stats();
  const made = [];
  device.scope(() => void made.push(make(), make().keep()));
  expect(() => made[0].forward(x, { training: true })).toThrow(/device.scope/);
  LoRA.inject(rng, made[1].quantize({ bits: 8 }), { targets: ['0'] });
  made[1].forward(x, { training: true }).dispose();
  LoRA.merge(made[1]);
  made[1].dispose();
  expect(device.stats().liveBytes).toBe(liveBytes);
});
