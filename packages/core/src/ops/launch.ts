/** A user's own kernel. */
import type { DType } from '../ir/dtype.js';
import { CustosError, ShapeError } from '../ir/errors.js';
import { denseForm } from '../ir/form.js';
import type { KernelOperand, RawKernel, RawParameter } from '../ir/kernel.js';
import { showShape } from '../ir/shape.js';
import { Step, type Argument, type ScalarSource } from '../steps/sink.js';
import { operandOf } from '../steps/step-builder.js';
import type { View } from '../steps/view.js';
import { defineOperation, memoFor, type Operation } from './operation.js';

export interface Launched {
  readonly name: string;
  readonly program: Pick<RawKernel, 'source' | 'name'>;
  /** Each argument, apart from its memory or value. */
  readonly slots: readonly ({ readonly written: boolean } | { readonly dtype: DType } | { readonly id: number })[];
  readonly geometry: Pick<RawKernel, 'grid' | 'block' | 'sharedBytes'>;
  readonly isTrusted: boolean;
}

function launchStep(args: readonly Argument[], { name, program, slots, geometry }: Launched): Step {
  const operands: KernelOperand[] = [];
  const sources: number[] = [];
  const scalars: ScalarSource[] = [];
  const parameters = slots.map((slot, argument): RawParameter => {
    if ('id' in slot) return { kind: 'resource', id: slot.id };
    if ('dtype' in slot)
      return { kind: 'scalar', dtype: slot.dtype, slot: scalars.push({ dtype: slot.dtype, argument, fixed: 0 }) - 1 };
    const { form } = args[argument] as View;
    if (!form.contiguous)
      throw new ShapeError(
        `${name}: argument ${argument}, of shape ${showShape(form.shape)}, is not contiguous; call contiguous() first`,
      );
    sources.push(argument);
    return { kind: 'buffer', operand: operands.push(operandOf(form, slot.written, [1])) - 1, length: form.size };
  });
  const kernel: RawKernel = { kind: 'raw', ...program, parameters, operands, ...geometry };
  return new Step(name, kernel, sources, scalars, denseForm('u8', [0]));
}

export const LAUNCH: Operation<Launched, readonly View[]> = defineOperation({
  name: 'kernel',
  lower(sink, args, launched) {
    const { grid, block = [], sharedBytes } = launched.geometry;
    let node = memoFor(sink.memo.at(launched.program).along(grid).along(block).at(sharedBytes), args);
    for (const slot of launched.slots)
      node = node.at('written' in slot ? slot.written : 'id' in slot ? slot.id : slot.dtype);
    const step = node.remember(() => launchStep(args, launched));
    sink.run(step, args);
    return [];
  },
  gradient: 'a value through a kernel',
  batch(_, { name }) {
    throw new CustosError(
      `${name}: vmap cannot apply your own kernel to lanes. Launch it outside vmap, on the whole batch`,
    );
  },
  writes: ({ slots }) => slots.flatMap((slot, place) => ('written' in slot && slot.written ? [place] : [])),
  isTrusted: ({ isTrusted }) => isTrusted,
});
