import { concat, linear, map, scan, ShapeError, stack, where, type DeviceBuffer } from '@custos/core';
import {
  asDType,
  checkFloats,
  checkShape,
  checkSizes,
  fixed,
  fromStart,
  optionsOf,
  showShape,
  widened,
} from './checks.js';
import { Dropout } from './dropout.js';
import { scaledUniform, type Init } from './init.js';
import { computing, Module, type TrainingOptions, type WithTraining } from './module.js';

export interface RecurrentOptions<P extends number = number> {
  /** 1 by default. */
  readonly layers?: number;
  readonly bidirectional?: boolean;
  /** Between the layers. */
  readonly dropout?: P;
  /** True by default. */
  readonly bias?: boolean;
}

/** The state to begin from, zeros by default: each part is `[layers × directions, batch, size]`. */
export type RecurrentInputs<Part extends string> = { readonly [Name in Part]?: DeviceBuffer | undefined } & {
  /** Integers `[batch]`. Past its length, a sequence leaves the state as it is, and its output is zeros. */
  readonly lengths?: DeviceBuffer | undefined;
};

/** What `LSTM` and `GRU` share. Their input is `[batch, length, inputs]`. */
export abstract class Recurrent<Part extends string, P extends number> extends Module {
  readonly [weight: `${'weight' | 'bias'}_${'ih' | 'hh'}_l${string}`]: DeviceBuffer | undefined;
  readonly dropout: Dropout | null;
  readonly options: {
    readonly inputs: number;
    readonly size: number;
    /** For each layer, what the keys of each direction end in. */
    readonly suffixes: readonly (readonly string[])[];
    readonly parts: readonly Part[];
  };

  protected constructor(
    parts: readonly Part[],
    gates: number,
    init: Init,
    inputs: number,
    size: number,
    options?: RecurrentOptions<P>,
  ) {
    super();
    const op = new.target.name;
    const {
      layers = 1,
      bidirectional,
      dropout = 0,
      bias = true,
    } = optionsOf(op, options, ['layers', 'bidirectional', 'dropout', 'bias']);
    checkSizes(op, { inputs, size, layers });
    const suffixes = Array.from({ length: layers }, (_, layer) => [
      `${layer}`,
      ...(bidirectional ? [`${layer}_reverse`] : []),
    ]);
    for (const [layer, directions] of suffixes.entries()) {
      const columns = { weight_ih: [layer === 0 ? inputs : directions.length * size], weight_hh: [size] };
      const shapes = Object.entries({ ...columns, ...(bias && { bias_ih: [], bias_hh: [] }) });
      for (const suffix of directions)
        for (const [name, rest] of shapes)
          Object.assign(this, { [`${name}_l${suffix}`]: scaledUniform(init, [gates * size, ...rest], size) });
    }
    this.dropout = dropout === 0 ? null : new Dropout(init, dropout);
    this.options = fixed({ inputs, size, suffixes, parts });
  }

  /** The next state, whose first part is the output, from the gates' terms that the input and the state give. */
  protected abstract advance(
    fromInput: DeviceBuffer,
    fromState: DeviceBuffer,
    state: readonly DeviceBuffer[],
  ): DeviceBuffer[];

  /** `output` is the last layer's, `[batch, length, directions × size]`, and the rest is the final state. */
  forward(
    x: DeviceBuffer,
    ...[options]: WithTraining<P, RecurrentInputs<Part>>
  ): Record<'output' | Part, DeviceBuffer> {
    const op = this.constructor.name;
    const { inputs, size, suffixes, parts } = this.options;
    const given = optionsOf<RecurrentInputs<Part> & Partial<TrainingOptions>>(op, options, [
      'training',
      'lengths',
      ...parts,
    ]);
    return computing(this, x, () => {
      checkFloats(op, 'x', x);
      if (x.shape.length !== 3 || x.shape[2] !== inputs)
        throw new ShapeError(`${op}: x must be [batch, length, ${inputs}], not ${showShape(x.shape)}`);
      const shape = [suffixes.flat().length, x.shape[0]!, size];
      const initial = parts.map((part) => {
        const state: unknown = given[part] ?? x.device.zeros(shape, { dtype: x.dtype });
        checkFloats(op, part, state);
        checkShape(op, part, state.shape, shape);
        return asDType(state, widened(x.dtype));
      });
      const counts = given.lengths === undefined ? null : placesThatCount(op, x, given.lengths);
      const finals: DeviceBuffer[][] = [];
      let rows = x.permute([1, 0, 2]);
      if (counts) rows = where(counts, rows, 0);
      for (const [layer, directions] of suffixes.entries()) {
        const input = layer > 0 && this.dropout ? this.dropout.forward(rows, given as TrainingOptions) : rows;
        const outputs = directions.map((suffix) => {
          const [state, output] = this.run(
            suffix,
            input,
            initial.map((part) => part.slice(finals.length)),
            counts,
          );
          finals.push(state);
          return output;
        });
        rows = outputs.length > 1 ? concat(outputs, -1) : outputs[0]!;
      }
      const state = parts.map((part, place) => [part, asDType(stack(finals.map((each) => each[place]!)), x.dtype)]);
      return { output: rows.permute([1, 0, 2]), ...Object.fromEntries(state) } as Record<'output' | Part, DeviceBuffer>;
    });
  }

  /** One direction of one layer, over `[length, batch, inputs]`. The state is in `f32` at least. */
  private run(
    suffix: string,
    rows: DeviceBuffer,
    initial: DeviceBuffer[],
    counts: DeviceBuffer | null,
  ): [DeviceBuffer[], DeviceBuffer] {
    const { dtype } = rows;
    const projected = (x: DeviceBuffer, of: 'ih' | 'hh'): DeviceBuffer =>
      linear(x, this[`weight_${of}_l${suffix}`]!, { bias: this[`bias_${of}_l${suffix}`] });
    const step = (
      state: DeviceBuffer[],
      row: { terms: DeviceBuffer; counts: DeviceBuffer | null },
    ): [DeviceBuffer[], DeviceBuffer] => {
      const wide = widened(dtype);
      const next = this.advance(
        asDType(row.terms, wide),
        asDType(projected(asDType(state[0]!, dtype), 'hh'), wide),
        state,
      );
      const { counts: isLive } = row;
      if (!isLive) return [next, asDType(next[0]!, dtype)];
      return [
        next.map((part, place) => where(isLive, part, state[place]!)),
        asDType(where(isLive, next[0]!, 0), dtype),
      ];
    };
    return scan(step, initial, { terms: projected(rows, 'ih'), counts }, { reverse: suffix.endsWith('reverse') });
  }
}

/** `[length, batch, 1]`. */
function placesThatCount(op: string, { device, shape }: DeviceBuffer, lengths: DeviceBuffer): DeviceBuffer {
  const places = device.arange(shape[1]! + 1);
  // The look-up makes an `IndexError` of a length that the input does not have.
  const checked = places.take(fromStart(op, 'lengths', lengths, places.size));
  checkShape(op, 'lengths', lengths.shape, [shape[0]!]);
  return places.slice([0, -1]).unsqueeze([1, 2]).lt(checked.unsqueeze(1));
}

export class LSTM<const P extends number = 0> extends Recurrent<'hidden' | 'cell', P> {
  constructor(init: Init, inputs: number, size: number, options?: RecurrentOptions<P>) {
    super(['hidden', 'cell'], 4, init, inputs, size, options);
  }

  protected advance(
    fromInput: DeviceBuffer,
    fromState: DeviceBuffer,
    [, former]: readonly DeviceBuffer[],
  ): DeviceBuffer[] {
    const [input, forget, candidate, output] = fromInput.add(fromState).split(4, -1);
    const cell = map([input!, forget!, candidate!, former!], (i, f, g, c) =>
      f.sigmoid().mul(c).add(i.sigmoid().mul(g.tanh())),
    );
    return [map([output!, cell], (o, c) => o.sigmoid().mul(c.tanh())), cell];
  }
}

export class GRU<const P extends number = 0> extends Recurrent<'hidden', P> {
  constructor(init: Init, inputs: number, size: number, options?: RecurrentOptions<P>) {
    super(['hidden'], 3, init, inputs, size, options);
  }

  protected advance(
    fromInput: DeviceBuffer,
    fromState: DeviceBuffer,
    [hidden]: readonly DeviceBuffer[],
  ): DeviceBuffer[] {
    const [[xr, xz, xn], [hr, hz, hn]] = [fromInput.split(3, -1), fromState.split(3, -1)];
    return [
      map([xr!, xz!, xn!, hn!, hidden!], (reset, update, input, recurrent, h) => {
        const candidate = input.add(reset.add(hr!).sigmoid().mul(recurrent)).tanh();
        return candidate.add(update.add(hz!).sigmoid().mul(h.sub(candidate)));
      }),
    ];
  }
}
