/** The arguments and types that each node takes. */
import { BYTES, isFloat, isInteger, VALUE_TYPE, type DType, type HostValue, type ValueType } from '../dtype.js';
import { holds, type IntegerType } from '../host-value.js';
import { COMPARISONS, FLOAT_FUNCTIONS, type ArithmeticNode, type Node } from '../node.js';
import type { KernelWithNodes } from './kind.js';
import { isPositive } from './rules.js';

/** Whether `value` is a host value of `dtype`. A 16-bit float's is any number, which the backend rounds. */
export function isValueOf(dtype: DType, value: HostValue): boolean {
  if (dtype === 'i64') return typeof value === 'bigint' && BigInt.asIntN(64, value) === value;
  if (dtype === 'u64') return typeof value === 'bigint' && BigInt.asUintN(64, value) === value;
  if (typeof value !== 'number') return false;
  if (dtype === 'f32') return Object.is(Math.fround(value), value);
  if (isFloat(dtype)) return true;
  return Number.isInteger(value) && holds(dtype as IntegerType, value);
}

const isNumeric = (type: ValueType): boolean => type !== 'bool';
const isBitwise = (type: ValueType): boolean => !isFloat(type);

/** The operations whose arguments have the result's type: how many those are, and what the type may be. */
const SIGNATURES: readonly [ops: readonly string[], count: number, accepts: (type: ValueType) => boolean][] = [
  [FLOAT_FUNCTIONS, 1, isFloat],
  [['neg', 'abs'], 1, isNumeric],
  [['not'], 1, isBitwise],
  [['add', 'sub', 'mul', 'div', 'rem', 'pow', 'min', 'max'], 2, isNumeric],
  [['atan2'], 2, isFloat],
  [['and', 'or', 'xor'], 2, isBitwise],
  [['shl', 'shr'], 2, isInteger],
];

function isWellTypedArithmetic({ op, type }: ArithmeticNode, args: readonly ValueType[]): boolean {
  const first = args[0]!;
  if (op === 'cast') return args.length === 1 && first !== type;
  if (op === 'bitcast') return args.length === 1 && first !== type && BYTES[first] === BYTES[type];
  if (op === 'select') return args.length === 3 && first === 'bool' && args[1] === type && args[2] === type;
  if (COMPARISONS.some((comparison) => comparison === op))
    return args.length === 2 && type === 'bool' && isNumeric(first) && args[1] === first;
  const fits = SIGNATURES.some(([ops, count, accepts]) => ops.includes(op) && args.length === count && accepts(type));
  return fits && args.every((arg) => arg === type);
}

export function isWellTyped(kernel: KernelWithNodes, node: Node, dtypes: readonly DType[]): boolean {
  const { type } = node;
  const args = node.args.map((arg) => kernel.nodes[arg]!.type);
  const readsAs = (index: number): boolean => {
    const operand = kernel.operands[index];
    return operand !== undefined && !operand.written && VALUE_TYPE[operand.dtype] === type;
  };
  switch (node.op) {
    case 'load':
      return args.length === 0 && readsAs(node.operand);
    case 'gather':
      return args.length === 1 && kernel.nodes[node.args[0]!]!.op === 'checkIndex' && readsAs(node.operand);
    case 'scalar':
      return args.length === 0 && kernel.scalars[node.slot] === type;
    case 'const':
      return args.length === 0 && isValueOf(type, node.value);
    case 'position':
      return args.length === 0 && ['i32', 'u32', 'i64'].includes(type) && node.strides.length === kernel.shape.length;
    case 'checkIndex':
      if (!isPositive(node.extent)) return false;
      return args.length === 1 && args[0] === type && (type === 'i64' || (type === 'i32' && node.extent < 2 ** 31));
    case 'failIf':
      return args.length === 2 && args[0] === type && args[1] === 'bool';
    case 'narrow':
      return args.length === 1 && args[0] === type && VALUE_TYPE[node.to] === type && dtypes.includes(node.to);
    case 'philox':
      return args.length === 6 && type === 'u32' && args.every((arg) => arg === 'u32');
    case 'reduce': {
      if (kernel.kind !== 'reduce' || args.length !== 1) return false;
      if (node.fault && !(node.reducer === 'sum' && isInteger(type))) return false;
      if (node.reducer === 'argmax' || node.reducer === 'argmin') return type === 'i32' && isNumeric(args[0]!);
      return args[0] === type && (isNumeric(type) || node.reducer === 'max' || node.reducer === 'min');
    }
    default:
      return isWellTypedArithmetic(node, args);
  }
}
