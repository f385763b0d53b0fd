/** Holds a description to what core's ir/kernel.ts guarantees a backend. check-command.ts does the rest. */
import type { DType } from '@custos/core';
import {
  BYTES,
  checksOf,
  faultOperand,
  gemmLayout,
  isInteger,
  isNarrow,
  operandShape,
  operandSpans,
  stagesOf,
  VALUE_TYPE,
  type GemmKernel,
  type Kernel,
  type MapKernel,
  type KernelOperand,
  type RawKernel,
  type ReduceKernel,
  type ScanKernel,
  type ScatterKernel,
  type SortKernel,
  type Span,
} from '@custos/core/backend';
import { checkKernelSize, product } from '../protocol/limits.js';
import type { Capabilities } from '../protocol/replies.js';
import { checkNodes } from './check-nodes.js';
import { demand } from './demand.js';

/** Offsets and spans stay below this, so that sums of them, in bytes, are exact. */
export const MAX_REACH = 2 ** 46;
const MAX_I32 = 2 ** 31 - 1;

export interface CheckedKernel {
  readonly kernel: Kernel;
  readonly spans: readonly Span[];
  /** The dtype of each of a command's scalars. */
  readonly scalars: readonly DType[];
}

const isSummable = (dtype: DType): boolean => dtype !== 'bool' && !isNarrow(dtype);

/** Whether each axis steps over all that the finer ones reach, as those of every sliced or permuted array do. */
function visitsEachElementOnce(shape: readonly number[], strides: readonly number[]): boolean {
  const axes = shape.map((size, axis) => ({ size, step: Math.abs(strides[axis]!) })).filter(({ size }) => size > 1);
  let reach = 0;
  for (const { size, step } of axes.sort((a, b) => a.step - b.step)) {
    if (step <= reach) return false;
    reach += (size - 1) * step;
  }
  return true;
}

function checkDistinctElements(shape: readonly number[], { strides }: KernelOperand): void {
  demand(visitsEachElementOnce(shape, strides), 'no two positions of a written operand may be the same element');
}

function checkWritten(kernel: Kernel, outputs: readonly number[]): void {
  const faults = faultOperand(kernel);
  demand(
    outputs.length > 0 &&
      outputs.length === kernel.operands.filter(({ written }, operand) => written && operand !== faults).length &&
      outputs.length === new Set(outputs).size &&
      outputs.every((operand) => operand !== faults && kernel.operands[operand]?.written),
    'the written operands must be the outputs, each once',
  );
}

function checkFaultWords(kernel: Kernel): void {
  const faults = faultOperand(kernel);
  const expected = checksOf(kernel).length > 0 ? kernel.operands.length - 1 : -1;
  demand(faults === expected, 'a kernel must have fault words, as its last operand, exactly if it has checks');
  const words = kernel.operands[faults];
  demand(
    !words || (words.dtype === 'u32' && words.written && words.strides.every((stride) => stride === 0)),
    'fault words must be a written u32 operand whose strides are 0',
  );
}

function checkStores(kernel: MapKernel | ReduceKernel, dtypes: readonly DType[]): void {
  const { stores, nodes, operands } = kernel;
  checkWritten(
    kernel,
    stores.map(({ operand }) => operand),
  );
  checkNodes(
    kernel,
    stores.map(({ node }) => node),
    dtypes,
  );
  demand(
    stores.every(({ operand, node }) => nodes[node]!.type === VALUE_TYPE[operands[operand]!.dtype]),
    "a stored node must have its operand's value type",
  );
}

function checkMap(kernel: MapKernel, { dtypes }: Capabilities): void {
  checkStores(kernel, dtypes);
  for (const { operand } of kernel.stores) checkDistinctElements(kernel.shape, kernel.operands[operand]!);
}

function checkReduce(kernel: ReduceKernel, { dtypes, limits }: Capabilities): void {
  const { shape, keptAxes } = kernel;
  demand(keptAxes < shape.length, 'a reduce kernel must have a kept axis and a reduced one');
  checkStores(kernel, dtypes);
  const reducers = kernel.nodes.flatMap((node) => (node.op === 'reduce' ? [node.reducer] : []));
  const row = product(shape.slice(keptAxes));
  demand(reducers.length > 0, 'a reduce kernel must have a reduce node');
  demand(row <= MAX_I32 || !reducers.some((name) => name.startsWith('arg')), 'a place in the row must fit an i32');

  const { uniform, rowStore, chained } = stagesOf(kernel);
  demand(
    !chained || (shape.length === keptAxes + 1 && row <= limits.chainedRow),
    `a chained reduce kernel must have one reduced axis, no longer than ${limits.chainedRow}`,
  );
  kernel.stores.forEach(({ operand, node }, store) => {
    demand(!rowStore[store] || uniform[node]!, "a row store's node must be constant along the row");
    checkDistinctElements(rowStore[store] ? shape.slice(0, keptAxes) : shape, kernel.operands[operand]!);
  });
}

function checkScatter(kernel: ScatterKernel, { dtypes }: Capabilities): void {
  checkWritten(kernel, [kernel.target]);
  checkNodes(kernel, [kernel.index, kernel.value], dtypes);
  const { dtype } = kernel.operands[kernel.target]!;
  demand(kernel.nodes[kernel.index]!.op === 'checkIndex', "a scatter's index must be a checkIndex node");
  demand(kernel.nodes[kernel.value]!.type === VALUE_TYPE[dtype], "a scatter's value must have its target's value type");
  const combines = { set: true, add: isSummable(dtype), max: dtype === 'i32' };
  demand(combines[kernel.combine], `a scatter must not ${kernel.combine} ${dtype}`);
  demand(!kernel.fault || (kernel.combine === 'add' && isInteger(dtype)), 'a checked scatter must add integers');
}

function checkScan(kernel: ScanKernel): void {
  const [input, output] = kernel.operands;
  checkWritten(kernel, [1]);
  demand(
    input.dtype === output.dtype && isSummable(input.dtype),
    "a scan's operands must have one 32- or 64-bit dtype",
  );
  demand((kernel.faults ?? kernel.operands.length) === 2, 'a scan must have one input and one output');
  demand(!kernel.fault || isInteger(input.dtype), 'a checked scan must add integers');
  checkDistinctElements(kernel.shape, output);
}

function checkSort(kernel: SortKernel): void {
  const { operands, outputs } = kernel;
  const length = kernel.shape.at(-1)!;
  demand(length <= MAX_I32 && kernel.count <= length, "a sort's row must fit an i32, and hold its count");
  demand(
    operands.length === outputs.length + 1 && new Set(outputs).size === outputs.length,
    'a sort must have an input, and one operand for each distinct output',
  );
  checkWritten(
    kernel,
    outputs.map((_, index) => index + 1),
  );
  outputs.forEach((output, index) => {
    const operand = operands[index + 1]!;
    demand(
      operand.dtype === (output === 'values' ? operands[0]!.dtype : 'i32'),
      `a sort's ${output} must fit its dtype`,
    );
    checkDistinctElements(operandShape(kernel, index + 1), operand);
  });
}

function checkGemm(kernel: GemmKernel, { gemmDTypes }: Capabilities): void {
  const { batch, m, n, k, operands } = kernel;
  const [a, b, c] = operands;
  checkWritten(kernel, [2]);
  demand(
    gemmDTypes.includes(c.dtype) && a.dtype === c.dtype && b.dtype === c.dtype,
    `a gemm's operands must have one dtype, among ${gemmDTypes.join(', ')}`,
  );
  demand(Math.max(batch, m, n, k) <= MAX_I32, "a gemm's sizes must fit an i32");
  const isBlasMatrix = (operand: KernelOperand, rows: number, columns: number): boolean => {
    const { transposed, leading, batchStride } = gemmLayout(operand);
    const fits = transposed ? operand.strides[1] === 1 && leading >= rows : leading >= columns;
    return fits && leading <= MAX_I32 && batchStride >= 0;
  };
  demand(isBlasMatrix(a, m, k) && isBlasMatrix(b, k, n), "a gemm's inputs must be laid out as BLAS takes them");
  demand(
    c.strides[2] === 1 && c.strides[1] === n && (c.strides[0] === m * n || (batch === 1 && c.strides[0] === 0)),
    "a gemm's result must be contiguous",
  );
}

function checkRaw(kernel: RawKernel, { kernelLanguage }: Capabilities): DType[] {
  demand(kernelLanguage !== null, "this server does not run clients' own kernels");
  const buffers = kernel.parameters.flatMap((entry) => (entry.kind === 'buffer' ? [entry.operand] : []));
  const scalars = kernel.parameters.flatMap((entry) => (entry.kind === 'scalar' ? [entry] : []));
  scalars.sort((a, b) => a.slot - b.slot);
  demand(
    buffers.length === kernel.operands.length &&
      buffers.sort((a, b) => a - b).every((operand, index) => operand === index) &&
      scalars.every(({ slot }, index) => slot === index),
    "a raw kernel's parameters must name each operand and scalar once",
  );
  demand(
    kernel.operands.every(({ strides }) => strides[0] === 1),
    "a raw kernel's operands must be contiguous",
  );
  return scalars.map(({ dtype }) => dtype);
}

function checkShape(kernel: Kernel, { dtypes }: Capabilities): void {
  const rank = kernel.kind === 'gemm' ? 3 : kernel.kind === 'raw' ? 1 : kernel.shape.length;
  const leastRank = kernel.kind === 'reduce' || kernel.kind === 'scan' || kernel.kind === 'sort' ? 2 : 1;
  demand(rank >= leastRank, `a ${kernel.kind} kernel must have rank ${leastRank} or more`);
  for (const { dtype, strides } of kernel.operands) {
    demand(dtypes.includes(dtype), `an operand must have a dtype that the device has, not ${dtype}`);
    demand(strides.length === rank, 'an operand must have one stride for each axis');
  }
}

/** Gives the dtypes of the scalars. */
function checkKind(kernel: Kernel, device: Capabilities): readonly DType[] {
  switch (kernel.kind) {
    case 'map':
      checkMap(kernel, device);
      return kernel.scalars;
    case 'reduce':
      checkReduce(kernel, device);
      return kernel.scalars;
    case 'scatter':
      checkScatter(kernel, device);
      return kernel.scalars;
    case 'scan':
      checkScan(kernel);
      return [];
    case 'sort':
      checkSort(kernel);
      return [];
    case 'gemm':
      checkGemm(kernel, device);
      return [];
    case 'raw':
      return checkRaw(kernel, device);
  }
}

export function checkKernel(kernel: Kernel, device: Capabilities): CheckedKernel {
  checkKernelSize(kernel, device.limits, device.quota);
  checkShape(kernel, device);
  const scalars = checkKind(kernel, device);
  checkFaultWords(kernel);
  const spans = operandSpans(kernel);
  spans.forEach(({ first, last }, operand) => {
    const { dtype, strides } = kernel.operands[operand]!;
    const reach = Math.max((last - first) * BYTES[dtype], ...strides.map(Math.abs));
    demand(reach < MAX_REACH, 'an operand must not reach further than any memory does');
  });
  return { kernel, spans, scalars };
}
