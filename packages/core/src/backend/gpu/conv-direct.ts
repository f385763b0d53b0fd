/**
 * Convolutions whose groups have too few channels to fill a tile, depthwise ones above all. A thread slides along one
 * spatial axis, over a few positions and all of its taps, so that it loads each element of the image once for them all.
 */
import { BYTES, VALUE_TYPE } from '../../ir/dtype.js';
import { convOperands, type ConvAxis, type ConvKernel } from '../../ir/kernel.js';
import { convShape } from '../../ir/kinds/conv.js';
import { isVector, threadsToFill } from './access.js';
import { indexTypeOf, PassBuilder, type PlanContext } from './builder.js';
import { once } from './code.js';
import { ConvResult } from './conv-result.js';
import { ceilDiv, ceilPowerOfTwo, groupSizeOf, product, upTo } from './geometry.js';
import type { FieldType } from './parameters.js';
import type { GpuPlan } from './plan.js';

/** The most taps, positions and sums that a thread's code spells out. */
const [MOST_TAPS, MOST_POSITIONS, MOST_SUMS] = [11, 8, 16];
const GROUP_SIZE = 128;
/** For the weights: the threads side by side that take neighbouring channels, their fewest steps, and the most parts. */
const [SIDE, LEAST_STEPS, MOST_PARTS] = [32, 4, 128];

/** Neighbouring threads take the last axis, unless the channels lie last. */
function slidingAxis({ axes }: ConvKernel, channelsLast: boolean): number {
  return axes.length - (channelsLast || axes.length === 1 || axes.at(-2)!.output === 1 ? 1 : 2);
}

const heldTaps = ({ size }: ConvAxis): number => (size <= MOST_TAPS ? size : 1);

/** An even share of `length`, of `most` or fewer. */
const shareOf = (length: number, most: number): number =>
  length > 4 * most ? most : ceilDiv(length, ceilDiv(length, most));

/** Gives a function that loads `lanes` neighbours, `offset` steps along an axis from `first`. Outside the axis, they are 0. */
function lineReader(
  builder: PassBuilder,
  operand: number,
  line: { index: string; first: string; length: string; stride: string; lanes: number },
): (offset: number) => string[] {
  const view = builder.operand(operand);
  const type = VALUE_TYPE[view.dtype];
  return once((offset: number) => {
    const moved = `${line.first} ${offset < 0 ? '-' : '+'} ${builder.toIndex(Math.abs(offset))}`;
    const { index, live } = builder.clamp(moved, line.length);
    return builder
      .loadVector(view, `${line.index} + ${index} * ${line.stride}`, line.lanes)
      .map((value) => builder.constant(type, builder.select(live, value, builder.literal(type, 0))));
  });
}

/** The output or the input. A thread has all the channels of one group, or a few groups of one. */
export function planDirectConv(kernel: ConvKernel, context: PlanContext): GpuPlan {
  const { operands, axes, groups } = kernel;
  const [image, weights, written] = operands;
  const type = VALUE_TYPE[image.dtype];
  const forward = kernel.computes === 'output';
  const [inner, channels] = forward ? [kernel.channels, kernel.filters] : [kernel.filters, kernel.channels];
  const shape = convShape(kernel, kernel.computes);
  const sliding = slidingAxis(kernel, written.strides[1] === 1);
  const { stride, dilation, before, size } = axes[sliding]!;
  // A pair of 16-bit values is stored far faster than its halves.
  const wanted = ceilDiv(4, BYTES[image.dtype]);
  const lanes = inner * channels === 1 && groups % wanted === 0 && isVector(image, 1, wanted) ? wanted : 1;
  const most = Math.min(MOST_POSITIONS, Math.floor(MOST_SUMS / (lanes * channels)));
  let [held, positions] = [heldTaps(axes[sliding]!), shareOf(shape[2 + sliding]!, most)];
  // Which taps an input meets is known in the source only if each thread begins at a multiple of the stride.
  const isPhased = !forward && stride > 1 && held === size && stride <= most;
  if (isPhased) positions = ceilDiv(positions, stride) * stride;
  else if (!forward && stride > 1) [held, positions] = [1, 1];

  const blocks = shape.with(1, groups / lanes).with(2 + sliding, ceilDiv(shape[2 + sliding]!, positions));
  const order = upTo(shape.length).sort(
    (a, b) => (written.strides[b] || Infinity) - (written.strides[a] || Infinity) || 0,
  );
  const indexType = indexTypeOf(kernel, context.dialect, [2 * product(blocks)]);
  const builder = new PassBuilder(context, {
    name: 'conv_direct',
    groupSize: groupSizeOf(context.target, GROUP_SIZE),
    operands,
    indexType,
  });
  const group = builder.launch(ceilDiv(product(blocks), builder.groupSize));
  const thread = builder.index(
    `${group} * ${builder.toIndex(builder.groupSize)} + ${builder.toIndex(builder.localId)}`,
  );
  builder.if(`${thread} >= ${builder.size(product(blocks))}`, () => builder.line('return;'));
  const ordered = builder.unraveller(order.map((axis) => blocks[axis]!))(thread);
  const [batch, block, ...at] = shape.map((_, axis) => ordered[order.indexOf(axis)]!) as [string, string, ...string[]];
  const times = (value: string, factor: number): string =>
    `${value} * ${factor === 1 ? builder.toIndex(1) : builder.size(factor)}`;
  const firstGroup = builder.index(`${block} * ${builder.toIndex(lanes)}`);
  const corner = at.with(sliding, builder.index(`${at[sliding]} * ${builder.toIndex(positions)}`));
  const sums = upTo(positions).map(() => upTo(lanes * channels).map(() => builder.variable(type)));

  /** Loops over the taps along an axis, and gives each one's coordinate in the image, if it has one. */
  const overTaps = (axis: number, body: (tap: string, first: string) => void): void => {
    const own = axes[axis]!;
    const [isSliding, length] = [axis === sliding, forward ? own.input : own.output];
    if (isSliding && isPhased)
      return body(
        builder.toIndex(0),
        builder.index(`${times(at[axis]!, positions / stride)} + ${builder.size(Math.floor(before / stride))}`),
      );
    const start = builder.index(
      `${times(corner[axis]!, forward ? own.stride : 1)} + ${builder.size(forward ? -own.before : own.before)}`,
    );
    if (isSliding && held === size && (forward || stride === 1)) return body(builder.toIndex(0), start);
    builder.for({ to: builder.size(own.size), type: indexType }, (tap) => {
      const place = builder.index(`${start} + ${times(tap, forward ? own.dilation : -own.dilation)}`);
      if (forward || own.stride === 1)
        return isSliding ? body(tap, place) : builder.if(`${place} < ${builder.size(length)}`, () => body(tap, place));
      const [first, rest] = builder.divider(own.stride)(place);
      builder.if(`(${place} < ${builder.size(length * own.stride)}) && (${rest} == ${builder.toIndex(0)})`, () =>
        body(tap, first),
      );
    });
  };

  const [innerStride, channelStride] = forward
    ? [weights.strides[1]!, weights.strides[0]!]
    : [weights.strides[0]!, weights.strides[1]!];
  const multiply = (index: string, weightIndex: string, tap: string, first: string): void => {
    const length = builder.size(axes[sliding]![forward ? 'input' : 'output']);
    const read = lineReader(builder, 0, {
      index,
      first,
      length,
      stride: builder.size(image.strides[2 + sliding]!),
      lanes,
    });
    const [tapStep, step] = [
      builder.size(weights.strides[2 + sliding]!),
      builder.size(lanes > 1 ? weights.strides[0]! : channelStride),
    ];
    for (const t of upTo(held)) {
      const place = builder.index(`${weightIndex} + (${tap} + ${builder.toIndex(t)}) * ${tapStep}`);
      const taps = upTo(lanes * channels).map((j) =>
        builder.load(builder.operand(1), `${place} + ${builder.toIndex(j)} * ${step}`),
      );
      sums.forEach((own, u) => {
        const back = isPhased ? (u + (before % stride) - t * dilation) / stride : u - t * dilation;
        const offset = forward ? u * stride + t * dilation : back;
        if (!Number.isInteger(offset)) return;
        own.forEach((sum, j) =>
          builder.assign(sum, builder.op('fma', type, read(offset + 0)[j % lanes]!, taps[j]!, sum)),
        );
      });
    }
  };
  const nest = ([axis, ...rest]: number[], index: string, weightIndex: string): void => {
    if (axis === undefined) {
      return builder.for({ to: builder.size(inner), type: indexType }, (channel) => {
        const own = builder.index(`${index} + ${times(channel, image.strides[1]!)}`);
        const ownWeights = builder.index(`${weightIndex} + ${times(channel, innerStride)}`);
        overTaps(sliding, (tap, first) => multiply(own, ownWeights, tap, first));
      });
    }
    overTaps(axis, (tap, place) =>
      nest(
        rest,
        `${index} + ${times(place, image.strides[2 + axis]!)}`,
        `${weightIndex} + ${times(tap, weights.strides[2 + axis]!)}`,
      ),
    );
  };
  nest(
    upTo(axes.length).toSpliced(sliding, 1),
    builder.index(`${times(batch, image.strides[0]!)} + ${times(firstGroup, inner * image.strides[1]!)}`),
    builder.index(times(firstGroup, kernel.filters * weights.strides[0]!)),
  );

  const result = new ConvResult(builder, kernel, 1, '');
  const width = lanes * channels;
  const run = result.lanes(width & -width, 1);
  const end = builder.size(shape[2 + sliding]!);
  sums.forEach((own, u) => {
    const place = corner.with(sliding, builder.index(`${corner[sliding]} + ${builder.toIndex(u)}`));
    for (let j = 0; j < width; j += run) {
      const channel = builder.index(`${block} * ${builder.toIndex(width)} + ${builder.toIndex(j)}`);
      result.store(
        { coordinates: [batch, channel, ...place], axis: 1, live: `${place[sliding]} < ${end}` },
        own.slice(j, j + run),
      );
    }
  });
  return result.finish(context);
}

/** The weights. A team of threads shares out the positions for one pair of channels and one line of taps. */
export function planDirectWeights(kernel: ConvKernel, context: PlanContext): GpuPlan {
  const { operands, axes, batch, groups, channels, filters } = kernel;
  const { input, output } = convOperands(kernel);
  const type = VALUE_TYPE[input.dtype] as FieldType;
  const channelsLast = input.strides[1] === 1;
  const sliding = slidingAxis(kernel, channelsLast);
  const { stride, dilation } = axes[sliding]!;
  const [held, positions] = [heldTaps(axes[sliding]!), shareOf(axes[sliding]!.output, MOST_POSITIONS)];
  const groupSize = groupSizeOf(context.target, GROUP_SIZE);
  const pairs = groups * filters * channels;
  const side = channelsLast ? Math.min(SIDE, groupSize, ceilPowerOfTwo(pairs)) : 1;
  const team = groupSize / side;
  const blocks = [batch, ...axes.map((axis, i) => ceilDiv(axis.output, i === sliding ? positions : 1))];
  const lines = [ceilDiv(pairs, side), ...axes.map(({ size }, i) => (i === sliding ? size / held : size))];
  const filling = threadsToFill(context.target) / (product(lines) * groupSize);
  const partLength =
    team * Math.max(LEAST_STEPS, ceilDiv(product(blocks), team * Math.min(Math.ceil(filling), MOST_PARTS)));
  const parts = ceilDiv(product(blocks), partLength);
  const size = product(convShape(kernel, 'weights'));
  const indexType = indexTypeOf(kernel, context.dialect, [parts * size, 2 * product(blocks)]);
  const builder = new PassBuilder(context, { name: 'conv_weights', groupSize, operands, indexType });
  const { localId } = builder;

  const grid = [parts, ...lines];
  const [part, block, ...taps] = builder.unraveller(grid)(builder.launch(product(grid))) as [
    string,
    string,
    ...string[],
  ];
  const pair = builder.clamp(
    `${block} * ${builder.toIndex(side)} + ${builder.toIndex(`(${localId} % ${side}u)`)}`,
    builder.size(pairs),
  );
  const [filter, channel] = builder.divider(channels)(pair.index);
  const [group] = builder.divider(filters)(filter);
  const inputStart = builder.index(
    `(${group} * ${builder.size(channels)} + ${channel}) * ${builder.size(input.strides[1]!)}`,
  );
  const outputStart = builder.index(`${filter} * ${builder.size(output.strides[1]!)}`);
  const shifts = axes.map((axis, i) =>
    builder.index(`${taps[i]} * ${builder.size(axis.dilation)} - ${builder.size(axis.before)}`),
  );
  const sums = upTo(held).map(() => builder.variable(type));

  const start = builder.index(`${part} * ${builder.size(partLength)}`);
  const end = builder.index(
    builder.op(
      'min',
      indexType,
      builder.index(`${start} + ${builder.size(partLength)}`),
      builder.size(product(blocks)),
    ),
  );
  const from = builder.index(`${start} + ${builder.toIndex(`(${localId} / ${side}u)`)}`);
  builder.for({ from, to: end, step: team, type: indexType }, (place) => {
    const [image, ...blockAt] = builder.unraveller(blocks)(place) as [string, ...string[]];
    const outputAt = blockAt.with(sliding, builder.index(`${blockAt[sliding]} * ${builder.toIndex(positions)}`));
    const inputAt = axes.map((axis, i) =>
      builder.index(`${outputAt[i]} * ${builder.size(axis.stride)} + ${shifts[i]}`),
    );
    const others = upTo(axes.length).toSpliced(sliding, 1);
    const reader = (
      { place: operand, strides, shape }: typeof input,
      first: string,
      at: string[],
    ): ((offset: number) => string[]) => {
      const terms = [
        first,
        `${image} * ${builder.size(strides[0]!)}`,
        ...others.map((i) => `${at[i]} * ${builder.size(strides[2 + i]!)}`),
      ];
      const [length, step] = [builder.size(shape[2 + sliding]!), builder.size(strides[2 + sliding]!)];
      return lineReader(builder, operand, {
        index: builder.index(terms.join(' + ')),
        first: at[sliding]!,
        length,
        stride: step,
        lanes: 1,
      });
    };
    const add = (): void => {
      const [x, y] = [reader(input, inputStart, inputAt), reader(output, outputStart, outputAt)];
      const last = builder.size(axes[sliding]!.output);
      const terms = upTo(positions).map((u) => ({
        y: y(u)[0]!,
        xs: sums.map((_, t) => x(u * stride + t * dilation)[0]!),
      }));
      // Past the last output, a zero would turn an infinite input into NaN.
      terms.forEach((term, u) =>
        builder.if(`${outputAt[sliding]} + ${builder.toIndex(u)} < ${last}`, () =>
          sums.forEach((sum, t) => builder.assign(sum, builder.op('fma', type, term.xs[t]!, term.y, sum))),
        ),
      );
    };
    if (others.length === 0) add();
    else builder.if(others.map((i) => `(${inputAt[i]} < ${builder.size(axes[i]!.input)})`).join(' && '), add);
  });

  const shared = builder.shared(type, held * groupSize);
  const slot = (t: number, ahead = 0): string => `${shared}[${localId} + ${t * groupSize + ahead}u]`;
  sums.forEach((sum, t) => builder.assign(slot(t), sum));
  for (let half = groupSize / 2; half >= side; half /= 2) {
    builder.barrier();
    builder.if(`${localId} < ${half}u`, () =>
      sums.forEach((sum, t) => {
        builder.assign(sum, builder.op('add', type, sum, builder.constant(type, slot(t, half))));
        builder.assign(slot(t), sum);
      }),
    );
  }
  const result = new ConvResult(builder, kernel, parts, part);
  sums.forEach((sum, t) => {
    const at = taps.with(sliding, builder.index(`${taps[sliding]} + ${builder.toIndex(t)}`));
    result.store({ coordinates: [filter, channel, ...at], axis: 1, live: `(${localId} < ${side}u) && ${pair.live}` }, [
      sum,
    ]);
  });
  return result.finish(context);
}
