/** Seeded kernel descriptions at sizes around the native engine's tiles, chunks and thread thresholds. */
import { BYTES, DTYPES, VALUE_TYPE, isFloat } from '@custos/core/backend';

export function randomSource(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b9);
  const next = () => {
    state = (state + 0x9e3779b9) | 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return ((bits ^ (bits >>> 15)) >>> 0) / 2 ** 32;
  };
  const below = (count) => Math.floor(next() * count);
  return { below, chance: (odds) => next() < odds, pick: (items) => items[below(items.length)] };
}

const LENGTHS = [2, 3, 5, 10, 16, 17, 33, 64, 100, 129, 200, 257, 520, 1024, 1100, 4097, 20_000, 70_001, 300_000];
const WIDE = ['f32', 'f64', 'i32', 'u32', 'i64', 'u64'];

function randomShape(random, rank, budget = random.pick([300, 20_000, 400_000])) {
  const shape = [];
  for (let axis = 0; axis < rank; axis++) {
    const fitting = LENGTHS.filter((length) => length <= Math.max(2, budget));
    const length = random.pick(axis === rank - 1 ? fitting.slice(-3) : fitting);
    shape.splice(random.below(axis + 1), 0, length);
    budget /= length;
  }
  return shape;
}

/** Strides of distinct elements: row-major, or else permuted, padded, stepped and reversed. */
function layOut(random, shape, odd) {
  const order = shape.map((_, axis) => axis).reverse();
  if (odd && random.chance(0.5)) order.push(...order.splice(random.below(order.length), 1));
  const strides = [];
  let stride = odd && random.chance(0.2) ? 2 : 1;
  for (const axis of order) {
    strides[axis] = shape[axis] === 1 ? 0 : odd && random.chance(0.15) ? -stride : stride;
    stride = stride * shape[axis] + (odd && random.chance(0.3) ? 3 : 0);
  }
  return strides;
}

const operandOf = (dtype, strides, written) => ({ dtype, strides, align: 1, written });

/** Where they are summed, its values stay small integers, so that every order of summing gives the same bits. */
class Expression {
  operands = [];
  nodes = [];
  scalars = [];
  summed = true;
  leaves = ['load', 'load', 'load', 'load', 'scalar', 'position', 'gather'];

  constructor(random, shape, type) {
    Object.assign(this, { random, shape, type });
  }

  node(op, args = [], rest = {}) {
    return this.nodes.push({ op, type: this.type, args, ...rest }) - 1;
  }

  operand(dtype, shape, written = false) {
    return this.operands.push(operandOf(dtype, layOut(this.random, shape, this.random.chance(0.4)), written)) - 1;
  }

  broadcastShape() {
    return this.random.chance(0.5) ? this.shape : this.shape.map((length) => (this.random.chance(0.5) ? 1 : length));
  }

  as(type, node) {
    return this.nodes[node].type === type ? node : this.node('cast', [node], { type });
  }

  load(dtype, shape = this.broadcastShape()) {
    return this.node('load', [], { type: VALUE_TYPE[dtype], operand: this.operand(dtype, shape) });
  }

  index() {
    const type = this.random.pick(['i32', 'i64']);
    return this.node('checkIndex', [this.load(type)], {
      type,
      extent: this.random.chance(0.1) ? 2 : 5,
      fault: 'index',
    });
  }

  /** Makes room beside each element of the operand for the five that an index can reach. */
  indexedOperand(dtype, shape, written) {
    const operand = this.operand(dtype, [5, ...shape], written);
    return { operand, stride: this.operands[operand].strides.shift() };
  }

  scalar() {
    return this.node('scalar', [], { slot: this.scalars.push(this.type) - 1 });
  }

  leaf() {
    const { random } = this;
    const dtype = random.chance(0.6)
      ? this.type
      : random.pick(DTYPES.filter((name) => name !== 'u32' && name !== 'u64'));
    const kind = random.pick(this.leaves);
    if (kind === 'scalar') return this.scalar();
    if (kind === 'load') return this.as(this.type, this.load(dtype));
    if (kind === 'gather') {
      const source = this.indexedOperand(dtype, this.broadcastShape(), false);
      return this.as(this.type, this.node('gather', [this.index()], { type: VALUE_TYPE[dtype], ...source }));
    }
    const strides = this.shape.map(() => random.below(4) - 1);
    const position = this.node('position', [], { type: 'i32', start: 7, strides });
    const mask = this.node('const', [], { type: 'i32', value: 3 });
    return this.as(this.type, this.node('and', [position, mask], { type: 'i32' }));
  }

  tree(depth = this.random.below(3)) {
    if (depth === 0) return this.leaf();
    const [a, b] = [this.tree(depth - 1), this.tree(this.random.below(depth))];
    const op = this.random.pick(['add', 'sub', 'mul', 'min', 'max', 'select', 'neg', 'square', 'scaled', 'div']);
    if (op === 'neg') return this.node('add', [this.node('neg', [a]), this.node('abs', [b])]);
    if (op === 'square') return this.node('sub', [b, this.node('mul', [a, a])]);
    if (op === 'scaled') return this.node(this.random.pick(['add', 'sub']), [a, this.node('mul', [this.scalar(), b])]);
    if (op === 'div' && this.summed) return this.node('sub', [a, b]);
    if (op === 'div') return this.node(op, [a, this.node('abs', [b])]);
    if (op !== 'select') return this.node(op, [a, b]);
    return this.node(op, [this.node('lt', [a, b], { type: 'bool' }), b, this.leaf()]);
  }

  store(node, shape) {
    const dtype = this.random.chance(0.7) ? this.nodes[node].type : this.random.pick(DTYPES);
    return { node: this.as(VALUE_TYPE[dtype], node), operand: this.operand(dtype, shape, true) };
  }

  kernel(kind, rest) {
    const { shape, operands, scalars, nodes } = this;
    return { kind, shape, operands, scalars, nodes, ...rest };
  }
}

function map(random) {
  const shape = randomShape(random, 1 + random.below(4));
  const expression = new Expression(random, shape, random.pick(['f32', 'f32', ...WIDE]));
  expression.summed = false;
  const stores = Array.from({ length: 1 + random.below(2) }, () =>
    expression.store(expression.tree(random.below(4)), shape),
  );
  return expression.kernel('map', { stores });
}

function reduce(random) {
  const chained = random.chance(0.4);
  const shape = randomShape(random, 1 + random.below(4));
  if (shape.length === 1) shape.unshift(1);
  const keptAxes = chained ? shape.length - 1 : 1 + random.below(shape.length - 1);
  const rowShape = shape.map((length, axis) => (axis < keptAxes ? length : 1));
  const expression = new Expression(random, shape, random.pick(WIDE));
  const reduced = (node, reducer = random.pick(['sum', 'sum', 'max', 'min', 'argmax', 'argmin'])) =>
    expression.node('reduce', [node], { reducer, type: reducer.startsWith('arg') ? 'i32' : expression.type });
  let value = random.chance(0.3) ? expression.load(expression.type, shape) : expression.tree();
  if (chained) value = expression.node('sub', [value, reduced(value, 'max')]);
  const results = Array.from({ length: 1 + random.below(2) }, () => reduced(value));
  const stores = results.map((node) => expression.store(node, rowShape));
  if (chained)
    stores.push(expression.store(expression.node('max', [value, expression.as(expression.type, results[0])]), shape));
  return expression.kernel('reduce', { keptAxes, stores });
}

function scatter(random) {
  const shape = randomShape(random, 1 + random.below(3));
  const combine = random.pick(['add', 'max', 'set']);
  const expression = new Expression(random, shape, combine === 'max' ? 'i32' : random.pick(WIDE));
  const targetShape = combine === 'set' ? shape : expression.broadcastShape();
  const { operand: target, stride } = expression.indexedOperand(expression.type, targetShape, true);
  return expression.kernel('scatter', { target, stride, combine, index: expression.index(), value: expression.tree() });
}

function rows(random) {
  const shape = randomShape(random, 1 + random.below(3));
  return shape.length === 1 ? [1, ...shape] : shape;
}

function scan(random) {
  const shape = rows(random);
  const dtype = random.pick(WIDE);
  const operands = [false, true].map((written) => operandOf(dtype, layOut(random, shape, random.chance(0.6)), written));
  return { kind: 'scan', reducer: random.pick(['sum', 'sum', 'prod', 'max']), shape, operands };
}

function sort(random) {
  const shape = rows(random);
  const dtype = random.pick(DTYPES);
  const length = shape.at(-1);
  const count = random.pick([length, length, 1, Math.min(length, 10), 1 + random.below(length)]);
  const outputs = random.pick([['values'], ['indices'], ['values', 'indices']]);
  const operands = [
    operandOf(dtype, layOut(random, shape, random.chance(0.4)), false),
    ...outputs.map((output) =>
      operandOf(output === 'values' ? dtype : 'i32', layOut(random, shape.with(-1, count), random.chance(0.3)), true),
    ),
  ];
  return { kind: 'sort', shape, operands, outputs, descending: random.chance(0.5), count };
}

function factorsOf(random, [m, n, k], dtypes) {
  const matrix = (dtype, height, width) => {
    const transposed = height > 1 && width > 1 && random.chance(0.5);
    const leading = (transposed ? height : width) + random.pick([0, 0, 5]);
    const batchStride = random.chance(0.3) ? 0 : leading * (transposed ? width : height);
    return operandOf(dtype, transposed ? [batchStride, 1, leading] : [batchStride, leading, 1], false);
  };
  return [matrix(dtypes[0], m, k), matrix(dtypes[1], k, n)];
}

function gemm(random) {
  const [m, n, k] = randomShape(random, 3, random.pick([3000, 3_000_000])).map((size) =>
    random.chance(0.1) ? 1 : size,
  );
  const batch = random.pick([1, 1, 3]);
  const dtype = random.pick(DTYPES.filter((name) => isFloat(name) && BYTES[name] >= 4));
  const operands = [...factorsOf(random, [m, n, k], [dtype, dtype]), operandOf(dtype, [m * n, n, 1], true)];
  return { kind: 'gemm', batch, m, n, k, operands };
}

/** The result's dtype, and the epilogue with its inputs, if there is one. */
function randomEpilogue(random, shape, type) {
  if (random.chance(0.25)) return { dtype: type, inputs: [] };
  const expression = new Expression(random, shape, type);
  expression.leaves = ['load', 'load', 'scalar'];
  let value = expression.load(type);
  for (let left = random.below(3); left > 0; left--) {
    value = expression.node(random.pick(['add', 'sub', 'max']), [value, expression.tree(random.below(2))]);
  }
  const dtype = random.pick([type, type, type, 'bf16', 'f16', 'f64', 'i32']);
  expression.as(VALUE_TYPE[dtype], value);
  const { operands, scalars, nodes } = expression;
  return { dtype, inputs: operands.slice(1), epilogue: { inputs: operands.length - 1, scalars, nodes } };
}

const FACTOR_DTYPES = [
  'f32 f32',
  'f32 bf16',
  'f32 f16',
  'bf16 bf16',
  'bf16 bf16',
  'f16 f16',
  'bf16 f32',
  'f16 bf16',
  'f64 f64',
  'i8 i8',
  'i8 i8',
];
const FEW = [1, 1, 2, 3, 4, 5, 7, 16];

function fusedGemm(random) {
  const some = () => random.pick([1, 3, 17, 33, 64, 100, 129, 257, 520, 1100]);
  const [m, n, k] = random.pick([
    () => [random.pick(FEW), some(), some()],
    () => [random.pick(FEW), random.pick([520, 1100]), random.pick([257, 520])],
    () => [some(), random.pick(FEW), some()],
    () => randomShape(random, 3, 1_000_000),
    // These take several pieces of the inner axis, parts of it, and blocks of rows or columns.
    () => [random.pick([17, 53]), random.pick([5, 70]), random.pick([601, 1100, 4101])],
    () =>
      random.pick([
        [1, 3, 20_001],
        [2, 259, 4200],
        [1, 4200, 40],
        [401, 9, 530],
        [20, 530, 33],
      ]),
  ])();
  const batch = m * n * k < 1_000_000 ? random.pick([1, 1, 3]) : 1;
  const dtypes = random.pick(FACTOR_DTYPES).split(' ');
  const { dtype, inputs, epilogue } = randomEpilogue(random, [batch, m, n], VALUE_TYPE[dtypes[0]]);
  const operands = [...factorsOf(random, [m, n, k], dtypes), operandOf(dtype, [m * n, n, 1], true), ...inputs];
  return { kind: 'fusedGemm', batch, m, n, k, operands, epilogue };
}

function quantizedGemm(random) {
  const bits = random.pick([4, 8]);
  const groupSize = random.pick([32, 32, 64, 96, 128, 544]);
  const k = groupSize * random.pick(groupSize > 128 ? [1, 2] : [1, 2, 3, 7, 16, 18, 37]);
  const m = random.pick([...FEW, 23, 389]);
  const n = random.pick([1, 5, 16, 33, 100, 700].filter((size) => size === 1 || size * m * k < 4_000_000));
  const { dtype, inputs, epilogue } = randomEpilogue(random, [m, n], 'f32');
  const operands = [
    operandOf(random.pick(['f32', 'f16', 'bf16']), [k + random.pick([0, 5]), 1], false),
    operandOf('u32', [(k * bits) / 32, 1], false),
    operandOf(dtype, [n, 1], true),
    operandOf('u32', [k / groupSize, 1], false),
  ];
  return { kind: 'quantizedGemm', m, n, k, bits, groupSize, operands: [...operands, ...inputs], epilogue };
}

/** The JS engine runs none of these. */
export const RANDOM_PRODUCTS = { fusedGemm, quantizedGemm };

export const RANDOM_KERNELS = { map, reduce, scatter, scan, sort, gemm };
