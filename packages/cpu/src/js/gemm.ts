/** Blocks of both matrices are packed as `f64` into panels four wide, and each pair of panels gives 4×4 results. */
import type { GemmKernel } from '@custos/core/backend';
import type { Runner } from './memory.js';

type FloatArray = Float32Array | Float64Array;

const PANEL = 4;
const BLOCK_ROWS = 64;
const BLOCK_COLUMNS = 256;
const BLOCK_DEPTH = 256;

const PACKED_A = new Float64Array(BLOCK_ROWS * BLOCK_DEPTH);
const PACKED_B = new Float64Array(BLOCK_COLUMNS * BLOCK_DEPTH);
const PRODUCTS = new Float64Array(PANEL * PANEL);

/** Packs `lines` rows of A or columns of B, `depth` long. The last panel's spare lines hold anything. */
function pack(
  packed: Float64Array,
  from: FloatArray,
  start: number,
  lines: number,
  lineStride: number,
  depth: number,
  depthStride: number,
): void {
  for (let line = 0; line < lines; line++) {
    let to = (line - (line % PANEL)) * depth + (line % PANEL);
    let at = start + line * lineStride;
    for (let i = 0; i < depth; i++, to += PANEL, at += depthStride) packed[to] = from[at]!;
  }
}

/** Two rows of `PRODUCTS`. Eight sums and their six factors fit the sixteen registers of x86-64. */
function multiplyTwoRows(a: number, b: number, depth: number, to: number): void {
  let c00 = 0;
  let c01 = 0;
  let c02 = 0;
  let c03 = 0;
  let c10 = 0;
  let c11 = 0;
  let c12 = 0;
  let c13 = 0;
  for (let i = 0; i < depth; i++, a = (a + PANEL) | 0, b = (b + PANEL) | 0) {
    const a0 = PACKED_A[a]!;
    const a1 = PACKED_A[(a + 1) | 0]!;
    const b0 = PACKED_B[b]!;
    const b1 = PACKED_B[(b + 1) | 0]!;
    const b2 = PACKED_B[(b + 2) | 0]!;
    const b3 = PACKED_B[(b + 3) | 0]!;
    c00 += a0 * b0;
    c01 += a0 * b1;
    c02 += a0 * b2;
    c03 += a0 * b3;
    c10 += a1 * b0;
    c11 += a1 * b1;
    c12 += a1 * b2;
    c13 += a1 * b3;
  }
  PRODUCTS[to] = c00;
  PRODUCTS[to + 1] = c01;
  PRODUCTS[to + 2] = c02;
  PRODUCTS[to + 3] = c03;
  PRODUCTS[to + 4] = c10;
  PRODUCTS[to + 5] = c11;
  PRODUCTS[to + 6] = c12;
  PRODUCTS[to + 7] = c13;
}

/** Adds the product of the packed blocks to C. */
function addPackedProduct(
  c: FloatArray,
  start: number,
  leading: number,
  rows: number,
  columns: number,
  depth: number,
): void {
  for (let column = 0; column < columns; column += PANEL) {
    const width = Math.min(PANEL, columns - column);
    for (let row = 0; row < rows; row += PANEL) {
      const height = Math.min(PANEL, rows - row);
      for (let i = 0; i < height; i += 2) multiplyTwoRows(row * depth + i, column * depth, depth, i * PANEL);
      for (let i = 0; i < height; i++) {
        for (let j = 0; j < width; j++) c[start + (row + i) * leading + column + j]! += PRODUCTS[i * PANEL + j]!;
      }
    }
  }
}

export function compileGemm({ batch, m, n, k, operands }: GemmKernel): Runner {
  const dtype = operands[0].dtype === 'f64' ? 'f64' : 'f32';
  const [aBatch = 0, aRow = 0, aDepth = 0] = operands[0].strides;
  const [bBatch = 0, bDepth = 0, bColumn = 0] = operands[1].strides;

  function multiply(a: FloatArray, aStart: number, b: FloatArray, bStart: number, c: FloatArray, cStart: number): void {
    c.fill(0, cStart, cStart + m * n);
    for (let column = 0; column < n; column += BLOCK_COLUMNS) {
      const columns = Math.min(BLOCK_COLUMNS, n - column);
      for (let done = 0; done < k; done += BLOCK_DEPTH) {
        const depth = Math.min(BLOCK_DEPTH, k - done);
        pack(PACKED_B, b, bStart + column * bColumn + done * bDepth, columns, bColumn, depth, bDepth);
        for (let row = 0; row < m; row += BLOCK_ROWS) {
          const rows = Math.min(BLOCK_ROWS, m - row);
          pack(PACKED_A, a, aStart + row * aRow + done * aDepth, rows, aRow, depth, aDepth);
          addPackedProduct(c, cStart + row * n + column, n, rows, columns, depth);
        }
      }
    }
  }

  return ({ buffers, offsets }) => {
    const [a, b, c] = buffers.map(({ memory }) => memory.view(dtype));
    for (let i = 0; i < batch; i++) {
      multiply(a!, offsets[0]! + i * aBatch, b!, offsets[1]! + i * bBatch, c!, offsets[2]! + i * m * n);
    }
  };
}
