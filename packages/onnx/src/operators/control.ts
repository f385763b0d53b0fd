import { cond, ShapeError, stack, type DeviceBuffer } from '@custos/core';
import {
  axisIn,
  indices,
  type Call,
  type Operators,
  type Results,
  type Steps,
  type Tensor,
  type Value,
} from '../call.js';
import { describe, type Graph } from '../graph.js';
import { Known } from '../known.js';

/** `run` compiles a longer loop in pieces of so many passes, which it replays. */
const PASSES_AT_ONCE = 64;

type Values = (Value | undefined)[];

/** What the passes of a loop have put out, to be stacked. */
class Rows {
  readonly #columns: DeviceBuffer[][];

  constructor(
    readonly call: Call,
    readonly body: Graph,
    readonly first: number,
  ) {
    this.#columns = indices(body.outputs.length, first).map(() => []);
  }

  add(outputs: Values): void {
    const { execution } = this.call;
    for (const [place, column] of this.#columns.entries()) {
      const row = execution.buffer(outputs[this.first + place] as Tensor).shallow();
      execution.pinned.push(row);
      column.push(row);
    }
  }

  stacked(): DeviceBuffer[] {
    return this.#columns.map((column, place) => {
      if (column.length > 0) return stack(column);
      const form = this.body.declared[this.first + place];
      if (!form)
        throw new ShapeError(`it made no pass, and its body does not declare the type of output ${this.first + place}`);
      return this.call.device.zeros([0, ...form.shape], { dtype: this.call.stored(form.dtype) });
    });
  }
}

function* pause(c: Call, pass: number, hold: Values): Steps<void> {
  if (pass > 0 && pass % PASSES_AT_ONCE === 0) yield { read: [], hold, place: describe(c.node) };
}

function* branch(c: Call): Steps<Results> {
  const { execution } = c;
  const [test, ifTrue, ifFalse] = [c.tensor(0), c.graph('then_branch'), c.graph('else_branch')];
  if (test instanceof Known || execution.waits) {
    const [known] = yield* c.read([test]);
    return yield* execution.graph(known!.values[0] ? ifTrue : ifFalse, []);
  }
  const results = (graph: Graph) => (): DeviceBuffer[] =>
    execution.finish(execution.graph(graph, [])).map((value) => execution.buffer(value as Tensor));
  return cond(test as DeviceBuffer<'bool'>, results(ifTrue), results(ifFalse));
}

function* loop(c: Call): Steps<Results> {
  const [body, passes] = [c.graph('body'), c.scalar(0, '', Infinity)];
  let [test, carried]: [Tensor, Values] = [c.has(1) ? c.tensor(1) : Known.of('bool', [true], []), c.inputs.slice(2)];
  const rows = new Rows(c, body, 1 + carried.length);
  for (let pass = 0; pass < passes; pass++) {
    // The body's condition counts even where the loop has none of its own, as in onnxruntime.
    if (!(test instanceof Known)) [test] = (yield* c.read([test], carried)) as [Known];
    else yield* pause(c, pass, [test, ...carried]);
    if (!(test as Known).values[0]) break;
    const outputs: Values = yield* c.execution.graph(body, [Known.of('i64', [pass], []), test, ...carried]);
    [test, carried] = [outputs[0] as Tensor, outputs.slice(1, 1 + carried.length)];
    rows.add(outputs);
  }
  return [...carried, ...rows.stacked()];
}

function* scanRows(c: Call): Steps<Results> {
  const [body, states] = [c.graph('body'), c.inputs.length - c.number('num_scan_inputs')];
  const setting = (name: string, place: number): number => c.array(name, [])[place] ?? 0;
  const scanned = indices(c.inputs.length, states).map((input, place) => {
    const axis = axisIn(setting('scan_input_axes', place), c.tensor(input).ndim);
    return { input, axis, length: c.tensor(input).shape[axis]!, backward: setting('scan_input_directions', place) };
  });
  const passes = scanned[0]!.length;
  if (scanned.some(({ length }) => length !== passes))
    throw new ShapeError(`the inputs' lengths differ: ${scanned.map(({ length }) => length).join(', ')}`);
  const rows = new Rows(c, body, states);
  let carried: Values = c.inputs.slice(0, states);
  for (let pass = 0; pass < passes; pass++) {
    yield* pause(c, pass, carried);
    const slices = scanned.map(({ input, axis, backward }) =>
      c
        .x(input)
        .moveAxis(axis, 0)
        .slice(backward ? passes - 1 - pass : pass),
    );
    const outputs: Values = yield* c.execution.graph(body, [...carried, ...slices]);
    carried = outputs.slice(0, states);
    rows.add(outputs);
  }
  const stacked = rows
    .stacked()
    .map((y, place) =>
      (setting('scan_output_directions', place) ? y.flip(0) : y).moveAxis(0, setting('scan_output_axes', place)),
    );
  return [...carried, ...stacked];
}

export const CONTROL: Operators = {
  If: branch,
  Loop: { reads: [0], run: loop },
  Scan: { since: 9, run: scanRows },
};
