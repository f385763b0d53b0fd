/**
 * One pass of Stockham's transform, which needs no reordering. Of `points × rest` elements left to do, a sequence takes
 * every `rest`th, and writes its results side by side, each times a twiddle. Within the pass, stages do the same again.
 */
import { BYTES } from '../../ir/dtype.js';
import type { FftKernel } from '../../ir/kernel.js';
import { fftSide } from '../../ir/kinds/fft.js';
import type { BoundArray, PassBuilder } from './builder.js';
import { Butterflies, type Pair } from './fft-butterfly.js';
import { ceilDiv, product, upTo } from './geometry.js';

/** What a group does: `sequences` transforms of `points`, with `threads` for each. */
export interface FftTile {
  readonly points: number;
  readonly radices: readonly number[];
  readonly threads: number;
  readonly sequences: number;
}

export interface FftStage {
  /** The product of the earlier passes' points. */
  readonly done: number;
  readonly source: BoundArray;
  readonly target: BoundArray;
}

const BANKS = 32;

/** A thread's sequence in the group, and its place among that one's threads. */
interface Seat {
  readonly sequence: string;
  readonly thread: string;
}

/** A butterfly's number in its sequence, which is safe to read by even where it is not `live`. */
interface Turn {
  readonly index: string;
  readonly live: string;
  readonly values: readonly Pair[];
}

/** After each `block` elements, `gap` are skipped, so that a stage's scattered writes meet in no bank. */
function paddingOf(radix: number, stride: number): { block: number; gap: number } {
  const span = radix * stride;
  return { block: span * ceilDiv(BANKS, span), gap: stride < BANKS && radix % 2 === 0 ? stride : 0 };
}

class FftPass {
  private readonly type: 'f32' | 'f64';
  private readonly math: Butterflies;
  private readonly rest: number;
  /** In elements, between a sequence's results. */
  private readonly stride: number;
  private readonly group: string;
  private readonly count: number;
  private pitch = 0;
  private shared: string[] = [];

  constructor(
    private readonly b: PassBuilder,
    private readonly kernel: FftKernel,
    private readonly tile: FftTile,
    private readonly stage: FftStage,
  ) {
    const { outer, length, inner } = kernel;
    this.type = stage.source.dtype as 'f32' | 'f64';
    this.math = new Butterflies(b, this.type);
    this.rest = length / stage.done / tile.points;
    this.stride = stage.done * inner;
    this.count = outer * this.rest * this.stride;
    this.group = b.launch(ceilDiv(this.count, tile.sequences));
  }

  write(): void {
    const { b, math, rest, stride } = this;
    const { points, radices } = this.tile;
    // Neighbouring threads take whatever lies side by side in memory: sequences, or the elements of one.
    const first = this.seat(rest * stride > 1);
    const last = radices.length > 1 && stride === 1 && rest > 1 ? this.seat(false) : first;
    if (radices.length > 1) this.reserveShared();
    const load = this.loader(first);
    let turns = this.turns(first, radices[0]!, (index, offset) => load(`(${index} + ${offset}u)`));
    radices.slice(0, -1).forEach((radix, place) => {
      const within = product(radices.slice(0, place));
      const steps = points / within;
      const circle = { steps: `${steps}u`, quarterStep: math.number(Math.PI / 2 / steps) };
      const results = turns.map((turn) => ({
        ...turn,
        values: math.twiddle(math.transform(turn.values), circle, b.constant('u32', `${turn.index} / ${within}u`)),
      }));
      turns = this.exchange(results, place === 0 ? first : last, last, radix, within, radices[place + 1]!);
    });
    this.store(last, turns);
  }

  private seat(across: boolean): Seat {
    const { b, tile } = this;
    const divisor = across ? tile.sequences : tile.threads;
    const [slow, fast] = ['/', '%'].map((operator) => b.constant('u32', `${b.localId} ${operator} ${divisor}u`));
    return across ? { sequence: fast!, thread: slow! } : { sequence: slow!, thread: fast! };
  }

  /** A thread's butterflies in a stage. `read` gives the element `index + offset` of its sequence. */
  private turns(seat: Seat, radix: number, read: (index: string, offset: number) => Pair): Turn[] {
    const { b, tile } = this;
    const butterflies = tile.points / radix;
    return upTo(ceilDiv(butterflies, tile.threads)).map((turn) => {
      const own = `(${seat.thread} + ${turn * tile.threads}u)`;
      const live = (turn + 1) * tile.threads <= butterflies ? '' : b.constant('bool', `${own} < ${butterflies}u`);
      const index = b.constant('u32', live ? b.select(live, own, '0u') : own);
      return { index, live, values: upTo(radix).map((t) => read(index, t * butterflies)) };
    });
  }

  /** An array for each part if there is room, and else one that they take in turn. */
  private reserveShared(): void {
    const { points, radices, sequences } = this.tile;
    const lengths = radices.slice(0, -1).map((radix, place) => {
      const { block, gap } = paddingOf(radix, product(radices.slice(0, place)));
      return points + Math.floor((points - 1) / block) * gap;
    });
    const room = this.b.target.sharedBytes / BYTES[this.type];
    const skewed = BANKS * ceilDiv(Math.max(...lengths), BANKS) + ceilDiv(BANKS, sequences);
    this.pitch =
      sequences * skewed <= room ? skewed : Math.max(...lengths) <= room / sequences ? Math.max(...lengths) : points;
    this.shared = upTo(2 * sequences * this.pitch <= room ? 2 : 1).map(() =>
      this.b.shared(this.type, sequences * this.pitch),
    );
  }

  private exchange(
    results: readonly Turn[],
    from: Seat,
    to: Seat,
    radix: number,
    within: number,
    next: number,
  ): Turn[] {
    const { b, type, pitch, shared, tile } = this;
    const { block, gap } = pitch > tile.points ? paddingOf(radix, within) : { block: 1, gap: 0 };
    const place = (seat: Seat, index: string): string =>
      b.constant(
        'u32',
        `${seat.sequence} * ${pitch}u + ${index}${gap > 0 ? ` + (${index} / ${block}u) * ${gap}u` : ''}`,
      );
    const starts = results.map(({ index }) =>
      place(from, `((${index} / ${within}u) * ${within * radix}u + ${index} % ${within}u)`),
    );
    const bases = new Map<string, string>();
    const places = this.turns(to, next, (index, offset) => {
      const whole = offset - (offset % block);
      const key = `(${index} + ${offset - whole}u)`;
      if (!bases.has(key)) bases.set(key, place(to, key));
      return [`${bases.get(key)} + ${whole + (whole / block) * gap}u`, ''];
    });
    const read: string[][][] = [];
    for (const parts of shared.length === 2 ? [[0, 1]] : [[0], [1]]) {
      if (within > 1 || parts[0] === 1) b.barrier();
      results.forEach(({ live, values }, turn) =>
        this.when(live, () => {
          for (const part of parts)
            values.forEach((value, k) =>
              b.assign(`${shared[part % shared.length]}[${starts[turn]} + ${k * within}u]`, value[part]!),
            );
        }),
      );
      b.barrier();
      for (const part of parts)
        read[part] = places.map(({ values }) =>
          values.map(([at]) => b.constant(type, `${shared[part % shared.length]}[${at}]`)),
        );
    }
    return places.map((turn, i) => ({
      ...turn,
      values: turn.values.map((_, t): Pair => [read[0]![i]![t]!, read[1]![i]![t]!]),
    }));
  }

  private when(condition: string, body: () => void): void {
    if (condition) this.b.if(condition, body);
    else body();
  }

  /** Where a seat's sequence lies: its array among the `outer`, its place `j` among the `rest`, and its column. */
  private locate({ sequence }: Seat): { live: string; array: string; j: string; column: string } {
    const { b, rest, stride } = this;
    const { index, live } = b.clamp(
      `${this.group} * ${b.toIndex(this.tile.sequences)} + ${b.toIndex(sequence)}`,
      b.size(this.count),
    );
    const split = (whole: string, by: number): [string, string] =>
      by === 1 ? [whole, b.toIndex(0)] : b.divider(by)(whole);
    const [row, column] = split(index, stride);
    const [array, j] = split(row, rest);
    return { live, array, j, column };
  }

  /** A size of 1 shows in the source, so that the offsets along a row are constants. */
  private size(value: number): string {
    return value === 1 ? this.b.toIndex(1) : this.b.size(value);
  }

  /** The inverse transform is the forward one between two conjugations. */
  private get imagSign(): number {
    return this.kernel.transform === 'inverse' || this.kernel.transform === 'toReal' ? -1 : 1;
  }

  private loader(seat: Seat): (point: string) => Pair {
    const { b, kernel, math, type } = this;
    const { source, done } = this.stage;
    const { count, parts } = done === 1 ? fftSide(kernel, 0) : { count: kernel.length, parts: 2 };
    const { array, j, column } = this.locate(seat);
    const [rest, stride] = [this.size(this.rest), this.size(this.stride)];
    const start = b.index(`${array} * ${b.size(count * kernel.inner)} + ${column}`);
    const sign = done === 1 && parts === 2 ? b.parameter(type, this.imagSign) : '';
    const length = done === 1 && kernel.transform === 'toReal' ? b.size(kernel.length) : '';
    return (point) => {
      const row = b.index(`${b.toIndex(point)} * ${rest} + ${j}`);
      if (parts === 1)
        return [b.load(source, b.index(`${start} + ${row} * ${stride}`)), b.constant(type, math.number(0))];
      const loadRow = (at: string): string[] =>
        b.loadVector(source, b.index(`(${start} + ${at} * ${stride}) * ${b.toIndex(2)}`), 2);
      if (!length) {
        const [re, im] = loadRow(row);
        return [re!, sign ? b.constant(type, `${im} * ${sign}`) : im!];
      }
      const image = b.index(`${length} - ${row}`);
      const [re, im] = loadRow(b.select(`(${image} < ${row})`, image, row));
      const isReal = `(${row} == ${b.toIndex(0)} || ${row} == ${image})`;
      return [
        re!,
        b.constant(type, b.select(isReal, math.number(0), b.select(`(${image} < ${row})`, im!, `(-${im})`))),
      ];
    };
  }

  private store(seat: Seat, turns: readonly Turn[]): void {
    const { b, kernel, math, type, rest, tile } = this;
    const isLast = rest === 1;
    const { count, parts } = isLast ? fftSide(kernel, 1) : { count: kernel.length, parts: 2 };
    const { live, array, j, column } = this.locate(seat);
    const [stride, size] = [this.size(this.stride), b.size(count * kernel.inner)];
    const start = b.index(`${array} * ${size}`);
    const first = b.index(`${j} * ${b.toIndex(tile.points)} * ${stride} + ${column}`);
    const scales = isLast ? [1, this.imagSign].map((sign) => b.parameter(type, sign * kernel.scale)) : [];
    const steps = rest * tile.points;
    const circle = isLast
      ? null
      : { steps: b.parameter('u32', steps), quarterStep: b.parameter(type, Math.PI / 2 / steps) };
    const butterflies = tile.points / tile.radices.at(-1)!;
    const turned = b.constant('u32', b.convert(b.indexType, 'u32', j));
    for (const turn of turns) {
      let values = math.transform(turn.values);
      if (circle)
        values = math.twiddle(
          values,
          circle,
          b.constant('u32', `${turned} * ${butterflies}u`),
          b.constant('u32', `${turned} * ${turn.index}`),
        );
      b.if(turn.live ? `${live} && ${turn.live}` : live, () => {
        values.forEach((value, k) => {
          const place = b.index(`${first} + ${b.toIndex(`(${turn.index} + ${k * butterflies}u)`)} * ${stride}`);
          const scaled = value
            .slice(0, parts)
            .map((part, which) => (isLast ? b.constant(type, `${part} * ${scales[which]}`) : part));
          this.when(isLast && kernel.transform === 'fromReal' ? `${place} < ${size}` : '', () =>
            b.storeVector(this.stage.target, b.index(`(${start} + ${place}) * ${b.toIndex(parts)}`), scaled),
          );
        });
      });
    }
  }
}

export function writeFftPass(builder: PassBuilder, kernel: FftKernel, tile: FftTile, stage: FftStage): void {
  new FftPass(builder, kernel, tile, stage).write();
}
