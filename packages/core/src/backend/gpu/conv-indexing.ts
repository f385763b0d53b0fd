/** A convolution as a matrix product whose rows, columns and inner axis each run through several of its own axes. */
import { convOperands, type ConvAxis, type ConvKernel } from '../../ir/kernel.js';
import { gcd } from '../../ir/shape.js';
import type { PassBuilder } from './builder.js';
import { ceilDiv, product } from './geometry.js';

/** A step of `by` along one axis of an array. */
export interface Move {
  readonly axis: number;
  readonly by: number;
}

/** One of the nested loops that make up an axis of the product. */
export interface Loop {
  readonly length: number;
  /** Set for the taps of a spatial axis that has phases. They may then be fewer than `length`. */
  readonly phased?: number | undefined;
  /** In each factor, and in the result. */
  readonly moves: readonly [Move | null, Move | null, Move | null];
}

export interface ImplicitProduct {
  /** For each factor, the loops that it shares with the result, outermost first. */
  readonly outer: readonly [readonly Loop[], readonly Loop[]];
  readonly inner: readonly Loop[];
  /** The groups: each is a product of its own. */
  readonly group: Loop;
  /** For each spatial axis. Inputs that lie a stride apart meet the same taps, so each such phase is a product too. */
  readonly phases: readonly number[];
}

export const lengthOf = (loops: readonly Loop[]): number => product(loops.map(({ length }) => length));

const move = (axis: number, by = 1): Move => ({ axis, by });
const loop = (length: number, ...moves: Loop['moves']): Loop => ({ length, moves });

export function implicitProductOf(kernel: ConvKernel): ImplicitProduct {
  const { computes, batch, groups, channels, filters, axes } = kernel;
  const spatial = (make: (axis: ConvAxis, at: number) => Loop): Loop[] => axes.map((axis, i) => make(axis, 2 + i));
  // Channels go innermost where they lie so in the image.
  const image = computes === 'input' ? convOperands(kernel).output : convOperands(kernel).input;
  const nested = (channel: Loop, taps: Loop[]): Loop[] =>
    image.strides[1] === 1 ? [...taps, channel] : [channel, ...taps];
  const phases = axes.map(({ stride, input }) => (computes === 'input' ? Math.min(stride, input) : 1));

  if (computes === 'weights') {
    const taps = spatial(({ size, dilation }, at) => loop(size, move(at, dilation), null, move(at)));
    const pixels = spatial(({ output, stride }, at) => loop(output, move(at, stride), move(at), null));
    return {
      outer: [nested(loop(channels, move(1), null, move(1)), taps), [loop(filters, null, move(1), move(0))]],
      inner: [loop(batch, move(0), move(0), null), ...pixels],
      group: loop(groups, move(1, channels), move(1, filters), move(0, filters)),
      phases,
    };
  }
  const images = loop(batch, move(0), null, move(0));
  if (computes === 'output') {
    const taps = spatial(({ size, dilation }, at) => loop(size, move(at, dilation), move(at), null));
    const pixels = spatial(({ output, stride }, at) => loop(output, move(at, stride), null, move(at)));
    return {
      outer: [[images, ...pixels], [loop(filters, null, move(0), move(1))]],
      inner: nested(loop(channels, move(1), move(1), null), taps),
      group: loop(groups, move(1, channels), move(0, filters), move(1, filters)),
      phases,
    };
  }
  const taps = spatial(({ size, stride, dilation }, at) => {
    const common = gcd(stride, dilation);
    const own = loop(ceilDiv(size, stride / common), move(at, -dilation / common), move(at, stride / common), null);
    return { ...own, phased: stride > 1 ? at - 2 : undefined };
  });
  const pixels = spatial(({ input, stride }, at) => loop(ceilDiv(input, stride), move(at), null, move(at, stride)));
  return {
    outer: [[images, ...pixels], [loop(channels, null, move(1), move(1))]],
    inner: nested(loop(filters, move(1), move(0), null), taps),
    group: loop(groups, move(1, filters), move(0, filters), move(1, channels)),
    phases,
  };
}

/** Where one group and phase begin. All are of the index type, in which a negative coordinate wraps. */
export interface Origin {
  /** For each operand, the coordinates that are not 0. */
  readonly starts: readonly (readonly (string | undefined)[])[];
  /** For each spatial axis that has phases. */
  readonly taps: readonly (string | undefined)[];
}

export function originOf(
  builder: PassBuilder,
  kernel: ConvKernel,
  { group }: ImplicitProduct,
  [groupAt, ...phasesAt]: readonly string[],
): Origin {
  const starts: (string | undefined)[][] = [[], [], []];
  const taps: (string | undefined)[] = [];
  if (group.length > 1)
    group.moves.forEach(
      (own, place) => (starts[place]![own!.axis] = builder.index(`${groupAt} * ${builder.size(own!.by)}`)),
    );
  kernel.axes.forEach(({ size, stride, dilation, before }, axis) => {
    if (kernel.computes !== 'input' || stride === 1) {
      if (before > 0) starts[0]![2 + axis] = builder.size(kernel.computes === 'input' ? before : -before);
      return;
    }
    const period = stride / gcd(stride, dilation);
    const [overStride, spacing, all] = [builder.divider(stride), builder.size(dilation), builder.size(size)];
    const [whole, rest] = overStride(builder.index(`${phasesAt[axis]} + ${builder.size(before)}`));
    const first = builder.variable(builder.indexType, all);
    builder.for({ to: builder.size(Math.min(size, period)), type: builder.indexType }, (tap) =>
      builder.if(`${overStride(builder.index(`${tap} * ${spacing}`))[1]} == ${rest}`, () => builder.assign(first, tap)),
    );
    starts[0]![2 + axis] = builder.index(`${whole} - ${overStride(builder.index(`${first} * ${spacing}`))[0]}`);
    starts[1]![2 + axis] = first;
    starts[2]![2 + axis] = phasesAt[axis];
    taps[axis] = builder.divider(period)(builder.index(`${builder.size(size + period - 1)} - ${first}`))[0];
  });
  return { starts, taps };
}

/** Gives a function from a place along the loops to a counter for each. */
export function countersOf(
  builder: PassBuilder,
  loops: readonly Pick<Loop, 'length' | 'phased'>[],
  { taps }: Origin,
): (place: string) => string[] {
  const dividers = loops.slice(1).map(({ length, phased }) => {
    if (phased === undefined) return builder.divider(length);
    const count = builder.index(builder.op('max', builder.indexType, taps[phased]!, builder.toIndex(1)));
    return (index: string): string[] => {
      const quotient = builder.index(`${index} / ${count}`);
      return [quotient, builder.index(`${index} - ${quotient} * ${count}`)];
    };
  });
  return (place) => dividers.reduceRight(([first, ...rest], divide) => [...divide(first!), ...rest], [place]);
}
