/** A convolution and its two gradients as products, whose factors are gathered with the channels innermost. */
import {
  ceilDiv,
  convOperands,
  sizeOf,
  upTo,
  type ConvAxis,
  type ConvKernel,
  type GpuPlan,
} from '@custos/core/backend';
import { PIECE, roundUp, type TensorCoreContext } from './builder.js';
import { inPieces, INNERMOST, unrolledAxis, type Grouped } from './conv-factors.js';
import { finished, productPass, productTiling, type Factor, type Product } from './product.js';

/** `first + i × step`. */
interface Stepping {
  readonly first: number;
  readonly step: number;
}

interface Series extends Stepping {
  readonly count: number;
}

/** Along one axis: position `i` and tap `j` meet at `start + i × byPosition + j × byTap` of the gathered array. */
interface Walk {
  readonly positions: Series;
  readonly taps: Series;
  readonly start: number;
  readonly byPosition: number;
  readonly byTap: number;
}

const whole = (count: number): Series => ({ count, first: 0, step: 1 });

function overOutputs({ output, size, stride, dilation, before }: ConvAxis): Walk {
  return { positions: whole(output), taps: whole(size), start: -before, byPosition: stride, byTap: dilation };
}

/** Inputs that are a stride apart meet the same taps, so each such phase is a convolution of its own with no gaps. */
function overInputs({ input, size, stride, dilation, before }: ConvAxis): Walk[] {
  const step = upTo(stride).findIndex((i) => ((i + 1) * dilation) % stride === 0) + 1;
  return upTo(Math.min(stride, input)).map((phase) => {
    const first = upTo(Math.min(size, step)).find((tap) => (phase + before - tap * dilation) % stride === 0);
    return {
      positions: { count: ceilDiv(input - phase, stride), first: phase, step: stride },
      taps: first === undefined ? whole(0) : { count: ceilDiv(size - first, step), first, step },
      start: first === undefined ? 0 : (phase + before - first * dilation) / stride,
      byPosition: 1,
      byTap: (-step * dilation) / stride,
    };
  });
}

function productFor(kernel: ConvKernel, [left, right]: readonly [Grouped, Grouped], walks: readonly Walk[]): Product {
  const { computes, batch, groups, channels, filters } = kernel;
  // The depth is the gathered array's channels or filters. A patch is all the depth at each tap.
  const depth = left.shape[INNERMOST]!;
  const pixelShape = [batch, ...walks.map(({ positions }) => positions.count)];
  const patchShape = [...walks.map(({ taps }) => Math.max(1, taps.count)), depth];
  const [pixels, patch] = [sizeOf(pixelShape), sizeOf(walks.map(({ taps }) => taps.count)) * depth];
  const n = computes === 'output' ? filters : channels;

  const print: Product['print'] = (builder, group) => {
    const size = (value: number): string => builder.size(value);
    const [pixelAt, patchAt] = [builder.unraveller(pixelShape), builder.unraveller(patchShape)];
    const [pixelCount, patchCount] = [size(pixels), size(patch)];
    /** Sums wrap, so a step may be negative. */
    const sum = (places: readonly string[], steps: readonly number[], start = 0): string =>
      builder.index([size(start), ...places.map((place, axis) => `${place} * ${size(steps[axis]!)}`)].join(' + '));
    const along = (places: readonly string[], axes: readonly Stepping[]): string[] =>
      axes.map(({ first, step }, axis) => sum([places[axis]!], [step], first));
    const pointer = (array: Grouped, index: string): string =>
      `${builder.pointer('Half', array.view(builder))} + (unsigned)(${index})`;
    const ofImage = ({ strides }: Grouped, image: string): string => sum([image, group], strides);
    /** The part of an index that comes from these spatial places, which count along `axes`. */
    const spatial = ({ strides }: Grouped, places: readonly string[], axes: readonly Stepping[]): string => {
      const steps = axes.map(({ step }, axis) => step * strides[3 + axis]!);
      const start = axes.reduce((total, { first }, axis) => total + first * strides[3 + axis]!, 0);
      return sum(places.slice(0, axes.length), steps, start);
    };
    const [positions, taps] = [walks.map((walk) => walk.positions), walks.map((walk) => walk.taps)];
    const corners = walks.map(({ start, byPosition }) => ({ first: start, step: byPosition }));
    const reaches = walks.map(({ byTap }) => ({ first: 0, step: byTap }));

    // What depends on the pixel is kept apart from what depends on the tap, so that one of them leaves the loop.
    const gathered = (pixel: string, inPatch: string): ReturnType<Factor['locate']> => {
      const [[image, ...places], tap] = [pixelAt(pixel), patchAt(inPatch)];
      const corner = `${ofImage(left, image!)} + ${spatial(left, places, corners)}`;
      const within = `${spatial(left, tap, reaches)} + ${tap.at(-1)}`;
      const [origins, moves] = [along(places, corners), along(tap, reaches)];
      const inside = origins.map((origin, axis) => `(${origin} + ${moves[axis]} < ${size(left.shape[3 + axis]!)})`);
      return {
        pointer: pointer(left, `(${corner}) + (${within})`),
        live: [`(${pixel} < ${pixelCount})`, `(${inPatch} < ${patchCount})`, ...inside].join(' & '),
      };
    };
    const inGroup = (place: string, count: number): string => builder.index(`${group} * ${size(count)} + ${place}`);

    if (computes === 'weights') {
      return {
        a: {
          turned: true,
          locate(filter, pixel) {
            const [image, ...places] = pixelAt(pixel);
            return {
              pointer: pointer(right, `${ofImage(right, image!)} + ${spatial(right, places, positions)} + ${filter}`),
              live: `(${pixel} < ${pixelCount}) & (${filter} < m)`,
            };
          },
        },
        b: { turned: true, locate: (inPatch, pixel) => gathered(pixel, inPatch) },
        place(filter, inPatch) {
          const tap = patchAt(inPatch);
          const coordinates = [inGroup(filter, filters), tap.at(-1)!, ...tap.slice(0, -1)];
          return { coordinates, live: builder.constant('bool', `${tap.at(-1)} < ${size(channels)}`) };
        },
      };
    }
    const turned = computes === 'input';
    return {
      a: { turned: false, locate: gathered },
      b: {
        turned,
        locate(column, inPatch) {
          const tap = patchAt(inPatch);
          const [filter, channel] = turned ? [tap.at(-1)!, column] : [column, tap.at(-1)!];
          const within = `${spatial(right, tap, taps)} + ${channel}`;
          return {
            pointer: pointer(right, `${sum([group, filter], right.strides)} + (${within})`),
            live: `(${inPatch} < ${patchCount}) & (${column} < n)${turned ? ` & (${filter} < ${size(filters)})` : ''}`,
          };
        },
      },
      place(pixel, column) {
        const [image, ...places] = pixelAt(pixel);
        return { coordinates: [image!, inGroup(column, n), ...along(places, positions)] };
      },
    };
  };
  const sizes = computes === 'weights' ? { m: filters, n: patch, k: pixels } : { m: pixels, n, k: patch };
  const resultShape = convOperands(kernel)[computes].shape;
  const overlaps = computes !== 'weights' && depth === PIECE && patch > depth;
  return { ...sizes, overlaps, batch: groups, kernel, name: `conv_${computes}`, resultShape, axis: 1, run: n, print };
}

/** Each is a launch. */
const MOST_PHASES = 16;

const FACTORS = { output: ['input', 'weights'], input: ['output', 'weights'], weights: ['input', 'output'] } as const;

export function planConv(kernel: ConvKernel, context: TensorCoreContext): GpuPlan | undefined {
  const { computes, groups, channels, filters, axes } = kernel;
  if (groups > 1 && Math.min(channels, filters) < PIECE / 2) return undefined;
  if (computes === 'input' && sizeOf(axes.map(({ stride }) => stride)) > MOST_PHASES) return undefined;
  const unrolled = unrolledAxis(kernel);
  const walked = unrolled
    ? axes.with(-1, { ...unrolled, input: unrolled.output, size: 1, stride: 1, dilation: 1, before: 0 })
    : axes;
  const phases = walked.reduce<Walk[][]>(
    (earlier, axis) =>
      earlier.flatMap((walks) =>
        (computes === 'input' ? overInputs(axis) : [overOutputs(axis)]).map((walk) => [...walks, walk]),
      ),
    [[]],
  );
  const pack = (start: number): ReturnType<typeof inPieces>[] => {
    const left = inPieces(kernel, FACTORS[computes][0], start, context);
    return [left, inPieces(kernel, FACTORS[computes][1], start + left.bytes, context)];
  };
  const productsOf = ([left, right]: ReturnType<typeof pack>): Product[] =>
    phases.map((walks) => productFor(kernel, [left!.array, right!.array], walks));

  const unplaced = pack(0);
  const [sizes] = productsOf(unplaced) as [Product];
  const packedBytes = unplaced[0]!.bytes + unplaced[1]!.bytes;
  if (Math.max(packedBytes / 2, sizes.m, sizes.n, sizes.k) > 2 ** 30) return undefined;
  const tiling = { ...productTiling(sizes, context), ...(phases.length > 1 && { parts: 1 }) };
  // Parts of the sums come first in the scratch memory.
  const start = tiling.parts === 1 ? 0 : roundUp(4 * tiling.parts * sizeOf(sizes.resultShape), 128);
  const factors = start > 0 && packedBytes > 0 ? pack(start) : unplaced;
  const multiplying = productsOf(factors).flatMap(
    (product) => finished(productPass(product, context, tiling), product, tiling.parts, context).passes,
  );
  return { passes: [...factors.flatMap(({ passes }) => passes), ...multiplying], scratchBytes: start + packedBytes };
}
