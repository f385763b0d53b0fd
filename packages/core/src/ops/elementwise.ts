import type { NodeId } from '../ir/builder.js';
import { VALUE_TYPE } from '../ir/dtype.js';
import { CustosError } from '../ir/errors.js';
import { denseForm, Form } from '../ir/form.js';
import { broadcastShapes, type Shape } from '../ir/shape.js';
import { lowerFormula, resultDType, type ArgumentKind, type Formula, type Term } from './formula.js';
import { HostScalar } from '../steps/host-scalar.js';
import type { MemoNode } from '../steps/memo.js';
import { valueAs } from './operands.js';
import type { Argument, Sink, Step } from '../steps/sink.js';
import { StepBuilder } from '../steps/step-builder.js';
import { View } from '../steps/view.js';

export function kindOf(arg: Argument): ArgumentKind {
  if (arg instanceof View) return arg.form;
  if (arg instanceof HostScalar) return arg.isBool ? 'boolean' : 'number';
  return typeof arg === 'number' ? 'number' : typeof arg === 'bigint' ? 'bigint' : 'boolean';
}

export function shapeOfArguments(op: string, kinds: readonly ArgumentKind[]): Shape {
  return broadcastShapes(
    op,
    kinds.flatMap((kind) => (kind instanceof Form ? [kind.shape] : [])),
  );
}

export function memoFor(root: MemoNode, args: readonly Argument[]): MemoNode {
  let node = root;
  for (let i = 0; i < args.length; i++) node = node.at(kindOf(args[i]!));
  return node;
}

export function fitsOneKernel(sink: Sink, { kernel }: Step): boolean {
  const { limits } = sink.backend;
  if (kernel === null || !('nodes' in kernel)) return true;
  const { operands, scalars, nodes } = kernel;
  return operands.length <= limits.operands && scalars.length <= limits.scalars && nodes.length <= limits.nodes;
}

/** `null` when the formula is too large for one kernel of this backend. */
function lowerStep(sink: Sink, formula: Formula, kinds: readonly ArgumentKind[]): Step | null {
  const b = new StepBuilder(formula.name, shapeOfArguments(formula.name, kinds));
  const result = lowerFormula(sink, b, formula, kinds).at(-1)!;
  const dtype = sink.requireDType(formula.name, resultDType(result));
  const step = b.store(valueAs(b, result, dtype), kinds.length, denseForm(dtype, b.shape));
  return fitsOneKernel(sink, step) ? step : null;
}

/** The step that evaluates a formula on these arguments, or `null` when it needs more than one kernel. */
export function stepFor(sink: Sink, formula: Formula, args: readonly Argument[]): Step | null {
  const node = memoFor(sink.memo.at(formula), args);
  if (node.value === undefined) node.value = lowerStep(sink, formula, args.map(kindOf));
  return node.value as Step | null;
}

/** Evaluates a formula that fits one kernel, as every single operation does. */
export function evaluate(sink: Sink, formula: Formula, args: readonly Argument[]): View {
  const step = stepFor(sink, formula, args);
  if (step === null) throw new CustosError(`${formula.name}: the backend's limits are too low for this operation`);
  const result = sink.allocate(step.result);
  // Growing or spreading an array would be a tenth of a small operation's time.
  if (args.length === 1) sink.run(step, [args[0]!, result]);
  else sink.run(step, args.length === 2 ? [args[0]!, args[1]!, result] : [...args, result]);
  return result;
}

/** Gives equal lists of terms one identity. */
export function internFormula(sink: Sink, name: string, terms: readonly Term[]): Formula {
  let node = sink.memo.at('formula').at(name);
  for (const term of terms) {
    node = node.at(term.op === 'argument' ? term.argument : term.op === 'cast' ? term.dtype : term.op);
    for (const arg of term.args) node = node.at(arg);
  }
  return node.remember(() => ({ name, terms }));
}

/**
 * A one-off element-wise step for core's own use. `key` names `build`. The result has the dtype of the first argument,
 * and numbers take the type that it computes in.
 */
export function compute(
  sink: Sink,
  key: string,
  args: readonly [View, ...Argument[]],
  build: (b: StepBuilder, ...values: NodeId[]) => NodeId,
): View {
  const step = memoFor(sink.memo.at('compute').at(key), args).remember(() => {
    const kinds = args.map(kindOf);
    const { dtype } = args[0];
    const b = new StepBuilder(key, shapeOfArguments(key, kinds));
    const values = kinds.map((kind, place) =>
      kind instanceof Form ? b.input(place, kind) : b.number(place, VALUE_TYPE[dtype]),
    );
    return b.store(b.narrow(build(b, ...values), dtype), args.length, denseForm(dtype, b.shape));
  });
  return sink.produce(step, [...args]);
}
