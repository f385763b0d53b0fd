/** Runs a scan, sort or product on a bare backend, and holds the whole output against plain JS. */
import assert from 'node:assert/strict';
import {
  BYTES,
  fromBF16Bits,
  fromF16Bits,
  spanOf,
  STORAGE_ARRAY,
  toBF16Bits,
  toF16Bits,
  VALUE_TYPE,
} from '@custos/core/backend';

const GUARD = 16;
const UNTOUCHED = 0xab;
const ENCODE = { f16: toF16Bits, bf16: toBF16Bits, i64: BigInt, u64: BigInt };
const DECODE = { f16: fromF16Bits, bf16: fromBF16Bits };
const product = (sizes) => sizes.reduce((total, size) => total * size, 1);
const rowMajor = (shape) => shape.map((_, axis) => product(shape.slice(axis + 1)));
const scramble = (i) => (Math.imul(i ^ (i >>> 7) ^ 0x5bd1e995, 0x9e3779b1) >>> 8) ^ (i % 251);

/** An operand with memory round it, in which `fill` gives every element. */
function tensor(dtype, shape, { strides = rowMajor(shape), shift = 0, fill } = {}) {
  const { first, last } = spanOf(shape, strides);
  const offset = GUARD + shift - first;
  const data = new STORAGE_ARRAY[dtype](16 * Math.ceil((offset + last + 1 + GUARD) / 16));
  if (fill) for (let i = 0; i < data.length; i++) data[i] = (ENCODE[dtype] ?? Number)(fill(i));
  else new Uint8Array(data.buffer).fill(UNTOUCHED);
  const indexOf = (place) =>
    shape.reduceRight((index, size, axis) => {
      const coordinate = place % size;
      place = (place - coordinate) / size;
      return index + coordinate * strides[axis];
    }, offset);
  const operand = { dtype, strides, align: Math.min(16, offset & -offset), written: !fill };
  const valueAt = (place) => (DECODE[dtype] ?? ((value) => value))(data[indexOf(place)]);
  return { operand, offset, data, indexOf, valueAt };
}

/** `expected` holds each tensor as it should be afterwards, the memory round it too. */
async function run(backend, kernel, tensors, expect) {
  const description = { ...kernel, operands: tensors.map(({ operand }) => operand) };
  const program = kernel.kind === 'gemm' ? backend.gemm(description) : backend.compile(description);
  const upload = (bytes) => {
    const ptr = backend.alloc(bytes.length);
    backend.write(ptr, 0, bytes);
    return ptr;
  };
  const buffers = tensors.map(({ data }) => upload(new Uint8Array(data.buffer)));
  const scratch = program.scratchBytes
    ? upload(new Uint8Array(16 * Math.ceil(program.scratchBytes / 16)).fill(255))
    : null;
  backend.submit([{ program, buffers, offsets: tensors.map(({ offset }) => offset), scalars: [], scratch }]);
  expect();
  for (const [i, { data, operand }] of tensors.entries()) {
    const actual = new Uint8Array(await backend.read(buffers[i], 0, data.byteLength));
    const wrong = new Uint8Array(data.buffer).findIndex((byte, at) => byte !== actual[at]);
    const at = Math.floor(wrong / BYTES[operand.dtype]);
    const found = new data.constructor(actual.buffer)[at];
    assert.equal(wrong, -1, `operand ${i}, element ${at - tensors[i].offset}: ${found}, not ${data[at]}`);
  }
  for (const ptr of scratch ? [...buffers, scratch] : buffers) backend.free(ptr);
}

/** Small integers, whose sums are exact in any order. */
export async function checkScan(backend, { dtype = 'f32', shape, strides, shift }) {
  const input = tensor(dtype, shape, { strides, shift, fill: (i) => (scramble(i) % 7) - 3 });
  const output = tensor(dtype, shape, { strides });
  await run(backend, { kind: 'scan', reducer: 'sum', shape }, [input, output], () => {
    for (let place = 0; place < product(shape); place++) {
      const value = input.valueAt(place);
      output.data[output.indexOf(place)] = place % shape.at(-1) === 0 ? value : output.valueAt(place - 1) + value;
    }
  });
}

const SPECIAL = [NaN, -0, 0, Infinity, -Infinity];

export async function checkSort(backend, options) {
  const { dtype = 'f32', shape, strides, descending = false, outputs = ['values', 'indices'] } = options;
  const { count = shape.at(-1), distinct = 1000 } = options;
  const fill = (i) => {
    if (dtype === 'bool') return scramble(i) % 2;
    if (/f/.test(dtype) && scramble(i) % 97 < SPECIAL.length) return SPECIAL[scramble(i) % 97];
    return ((scramble(i) % distinct) - (distinct >> 1)) * (BYTES[dtype] === 8 ? 2 ** 31 + 1 : 1);
  };
  const input = tensor(dtype, shape, { strides, fill });
  const results = outputs.map((output) => tensor(output === 'values' ? dtype : 'i32', shape.with(-1, count)));
  const compare = (a, b) => (a !== a || b !== b ? (a !== a) - (b !== b) : (a > b) - (a < b));
  await run(backend, { kind: 'sort', shape, outputs, descending, count }, [input, ...results], () => {
    const length = shape.at(-1);
    for (let row = 0; row < product(shape) / length; row++) {
      const values = Array.from({ length }, (_, place) => input.valueAt(row * length + place));
      const order = [...values.keys()].sort((a, b) => (descending ? -1 : 1) * compare(values[a], values[b]));
      results.forEach(({ data, indexOf }, i) => {
        for (let rank = 0; rank < count; rank++) {
          const value = input.data[input.indexOf(row * length + order[rank])];
          data[indexOf(row * count + rank)] = outputs[i] === 'values' ? value : order[rank];
        }
      });
    }
  });
}

/** `2 × sum + bias + residual`, where the bias is one row. */
function withEpilogue(type, dtype, shape, shift) {
  const fill = (i) => (scramble(i + 77) % 9) - 4;
  const bias = tensor(dtype, shape, { strides: shape.map(() => 0).with(-1, 1), fill, shift });
  const residual = tensor(type, shape, { fill });
  const load = (operand) => ({ op: 'load', type, args: [], operand });
  const add = (...args) => ({ op: 'add', type, args });
  return {
    inputs: [bias, residual],
    fields: {
      epilogue: { inputs: 2, scalars: [], nodes: [load(1), load(0), add(1, 1), add(2, 0), load(2), add(3, 4)] },
    },
    finish: (sum, place) => 2 * sum + bias.valueAt(place) + residual.valueAt(place),
  };
}

const NO_EPILOGUE = { inputs: [], fields: {}, finish: (sum) => sum };

/** `left` has the rows of each matrix, and `right` its columns. */
function multiply({ batch = 1, m, n, k }, left, right, c, finish) {
  for (let place = 0; place < batch * m * n; place++) {
    const row = Math.floor(place / n);
    const column = Math.floor(row / m) * n + (place % n);
    let sum = 0;
    for (let i = 0; i < k; i++) sum += left[row * k + i] * right[column * k + i];
    c.data[c.offset + place] = (ENCODE[c.operand.dtype] ?? Number)(finish(sum, place));
  }
}

/**
 * `layout` has `n` for a row-major factor and `t` for a column-major one. `pad` lengthens the leading dimensions. With
 * `fused`, there is an epilogue, and B may have the dtype `second`.
 */
export async function checkGemm(backend, options) {
  const { dtype = 'f32', batch = 1, m, n, k, layout = 'nn', pad = 0, shift = 0, sharesB = false } = options;
  const { fused = false, second = dtype } = options;
  const factor = (own, rows, columns, order, shared, salt) => {
    const leading = (order === 't' ? rows : columns) + pad;
    const matrix = shared ? 0 : leading * (order === 't' ? columns : rows);
    const strides = order === 't' ? [matrix, 1, leading] : [matrix, leading, 1];
    return tensor(own, [batch, rows, columns], { strides, shift, fill: (i) => (scramble(i + salt) % 5) - 2 });
  };
  const [a, b] = [factor(dtype, m, k, layout[0], false, 0), factor(second, k, n, layout[1], sharesB, 12345)];
  const c = tensor(dtype === 'i8' ? 'i32' : dtype, [batch, m, n], { shift });
  const { inputs, fields, finish } = fused ? withEpilogue(VALUE_TYPE[dtype], dtype, [batch, m, n], shift) : NO_EPILOGUE;
  await run(backend, { kind: fused ? 'fusedGemm' : 'gemm', batch, m, n, k, ...fields }, [a, b, c, ...inputs], () => {
    const left = Float64Array.from({ length: batch * m * k }, (_, place) => a.valueAt(place));
    const right = Float64Array.from({ length: batch * k * n }, (_, place) =>
      b.valueAt((Math.floor(place / (k * n)) * k + (place % k)) * n + (Math.floor(place / k) % n)),
    );
    multiply(options, left, right, c, finish);
  });
}

/** Each 16 elements of X are bytes that reach 127, times 1 or 2 for each 32, so that rounding them to 8 bits is exact. */
export async function checkQuantizedGemm(backend, options) {
  const { dtype = 'f32', m, n, k, bits, groupSize = 32, pad = 0, shift = 0 } = options;
  const x = tensor(dtype, [m, k], { strides: [k + pad, 1], shift, fill: () => NaN });
  const left = Float64Array.from({ length: m * k }, (_, i) => {
    const byte = i % 16 === scramble(i >> 4) % 16 ? 127 - 254 * (scramble(i) % 2) : (scramble(i) % 7) - 3;
    return byte * (1 + (scramble(i >> 5) % 2));
  });
  left.forEach((value, place) => (x.data[x.indexOf(place)] = (ENCODE[dtype] ?? Number)(value)));
  const levels = tensor('u32', [n, (k * bits) / 32], { shift, fill: (i) => scramble(i) ^ (scramble(i + 5) << 16) });
  const scaleOf = (i) => (1 + (scramble(i) % 2)) / 2 ** bits;
  const offsetOf = (i) => -(1 + (scramble(i + 9) % 3)) / 4;
  const fill = (i) => toBF16Bits(scaleOf(i)) | (toBF16Bits(offsetOf(i)) << 16);
  const ranges = tensor('u32', [n, k / groupSize], { shift, fill });
  const y = tensor(dtype, [m, n], { shift });
  const { inputs, fields, finish } = withEpilogue('f32', dtype, [m, n], shift);
  const kernel = { kind: 'quantizedGemm', m, n, k, bits, groupSize, ...fields };
  await run(backend, kernel, [x, levels, y, ranges, ...inputs], () => {
    const right = Float64Array.from({ length: n * k }, (_, i) => {
      const level = (levels.data[levels.offset + Math.floor((i * bits) / 32)] >>> ((i * bits) % 32)) % 2 ** bits;
      const group = ranges.offset + Math.floor(i / groupSize);
      return scaleOf(group) * level + offsetOf(group);
    });
    multiply(options, left, right, y, finish);
  });
}
