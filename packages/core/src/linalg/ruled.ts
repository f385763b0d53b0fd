/** As `customGrad`, for several results. A rule reads only inputs and results, so it can be differentiated in turn. */
import { callIn } from '../api/custom-grad.js';
import { allAxes } from '../ir/shape.js';
import { apply } from '../ops/operation.js';
import { CUSTOM, type CustomRule } from '../transforms/custom.js';
import type { Matrix } from './matrices.js';

export interface Call {
  readonly inputs: readonly Matrix[];
  readonly results: readonly Matrix[];
  /** For each input, whether its cotangent is needed. */
  readonly wanted: readonly boolean[];
}

export interface Rule {
  /** How many of the first inputs `pull` reads. The tape holds no others. */
  readonly readsInputs: number;
  /** Gives a cotangent for each input. `null` is zero, among those of the results too. */
  pull(call: Call, cotangents: readonly (Matrix | null)[]): (Matrix | null)[];
}

export function isDifferentiated(x: Matrix): boolean {
  return x.runtime.context.follows(x.runtime.use('linalg', x));
}

export function withRule(inputs: readonly Matrix[], forward: (...inputs: Matrix[]) => Matrix[], rule: Rule): Matrix[] {
  if (!inputs.some(isDifferentiated)) return forward(...inputs);
  const { runtime } = inputs[0]!;
  const results = forward(...inputs.map((x) => x.detach()));
  const args = [...inputs, ...results].map((x) => runtime.use('linalg', x));
  const [count, firstResult] = [inputs.length, args.length];
  const reads = [...allAxes(rule.readsInputs), ...results.map((_, place) => firstResult + place)];
  const pull: CustomRule['pull'] = (context, values, cotangents, wanted) =>
    callIn(runtime, context, () => {
      const read = reads.map((place) => runtime.borrow<Matrix>(values[place]!));
      const call = { inputs: read.slice(0, rule.readsInputs), results: read.slice(rule.readsInputs), wanted };
      const shares = rule.pull(
        call,
        cotangents.map((g) => g && runtime.borrow<Matrix>(g)),
      );
      return allAxes(firstResult).map((place) => (shares[place] ? runtime.use('linalg', shares[place]) : null));
    });
  return runtime.settling((context) =>
    apply(context, CUSTOM, args, { inputs: count, reads, pull }).map((x, place) =>
      runtime.share<Matrix>(x, results[place]!.storage),
    ),
  );
}
