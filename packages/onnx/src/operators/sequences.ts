/** Sequences and optional values, which exist inside a graph and not among its inputs and outputs. */
import { IndexError, ShapeError } from '@custos/core';
import { axisIn, type Call, type Operators } from '../call.js';
import { Known } from '../known.js';
import { joined, pieces, reshaped, split } from './shapes.js';

const MAX_PARTS = 2 ** 20;

/** Without the input, it is the last. */
function position(c: Call, place: number, last: number): number {
  const [{ length }, given] = [c.sequence(0), c.scalar(place, '', last)];
  if (given < -length || given > last || last < 0)
    throw new IndexError(`position ${given} is out of range for a sequence of ${length}`);
  return given < 0 ? given + length : given;
}

export const SEQUENCES: Operators = {
  SequenceEmpty: () => [[]],
  SequenceConstruct: (c) => [c.tensors()],
  SequenceLength: { folds: 'always', run: (c) => Known.of('i64', [c.sequence(0).length], []) },
  SequenceAt: { reads: [1], run: (c) => c.sequence(0)[position(c, 1, c.sequence(0).length - 1)]! },
  SequenceInsert: {
    reads: [2],
    run: (c) => [c.sequence(0).toSpliced(position(c, 2, c.sequence(0).length), 0, c.tensor(1))],
  },
  SequenceErase: { reads: [1], run: (c) => [c.sequence(0).toSpliced(position(c, 1, c.sequence(0).length - 1), 1)] },
  SplitToSequence: {
    reads: [1],
    run(c) {
      const [x, axis] = [c.tensor(0), c.axis(0)];
      if (c.has(1) && c.tensor(1).ndim > 0) return [split(x, c.list(1), axis)];
      const [total, length] = [x.shape[axis]!, c.scalar(1, '', 1)];
      if (length < 1 || total / length > MAX_PARTS)
        throw new ShapeError(`cannot split ${total} into at most ${MAX_PARTS} parts of length ${length}`);
      const parts = split(x, pieces(total, length, Math.ceil(total / length)), axis);
      return [
        c.has(1) || c.flag('keepdims', true) ? parts : parts.map((part) => reshaped(part, x.shape.toSpliced(axis, 1))),
      ];
    },
  },
  ConcatFromSequence(c) {
    const [parts, stacks] = [c.sequence(0), c.flag('new_axis')];
    if (parts.length === 0) throw new ShapeError('the sequence is empty');
    const axis = axisIn(c.number('axis'), parts[0]!.ndim + Number(stacks));
    return joined(c, stacks ? parts.map((part) => reshaped(part, part.shape.toSpliced(axis, 0, 1))) : parts, axis);
  },
  Optional: (c) => [c.inputs[0]],
  OptionalGetElement: (c) => [c.value(0)],
  OptionalHasElement: { folds: 'always', run: (c) => Known.of('bool', [c.has(0)], []) },
};
