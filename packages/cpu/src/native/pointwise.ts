import type { ConvKernel, FusedGemmKernel, KernelOperand } from '@custos/core/backend';

/**
 * A convolution with one tap, on images that lie channels-last, as the product that it is: pixels by channels times channels
 * by filters. The engine's products pack their factors, which is a quarter faster. `undefined` for any other.
 */
export function pointwiseAsGemm(kernel: ConvKernel): FusedGemmKernel | undefined {
  const { computes, batch, groups, channels, filters, axes, operands, epilogue } = kernel;
  const isPointwise = axes.every(
    (axis) => axis.size * axis.stride === 1 && axis.before === 0 && axis.output === axis.input,
  );
  if (computes !== 'output' || groups > 1 || !isPointwise) return undefined;
  const lengths = [batch, 1, ...axes.map(({ input }) => input)];
  const pixels = lengths.reduce((a, b) => a * b);
  /** NaN unless the pixels lie evenly apart. */
  const pixelStride = ({ strides }: KernelOperand): number => {
    const step = strides[lengths.findLastIndex((length) => length > 1)] ?? NaN;
    const after = (axis: number): number => lengths.slice(axis + 1).reduce((a, b) => a * b, 1);
    return lengths.every((length, axis) => length === 1 || strides[axis] === step * after(axis)) ? step : NaN;
  };
  const matrices = operands.map((operand, place) => {
    const { strides } = operand;
    return {
      ...operand,
      strides: [0, ...(place === 1 ? [strides[1]!, strides[0]!] : [pixelStride(operand), strides[1]!])],
    };
  });
  const [a, b, c] = matrices.map(({ strides }) => strides) as [number[], number[], number[]];
  const fits =
    a[2] === 1 &&
    a[1]! >= channels &&
    b[1] === 1 &&
    b[2]! >= channels &&
    c[2] === 1 &&
    c[1] === filters &&
    matrices.every(({ strides }) => !strides.includes(NaN)) &&
    Math.max(pixels, a[1]!, b[2]!) < 2 ** 31;
  if (!fits) return undefined;
  const sizes = { batch: 1, m: pixels, n: filters, k: channels };
  return { kind: 'fusedGemm', ...sizes, operands: matrices as never, ...(epilogue && { epilogue }) };
}
