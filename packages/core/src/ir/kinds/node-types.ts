/** The arguments and types that each node takes. */
import { BYTES, isFloat, isInteger, VALUE_TYPE, type DType, type HostValue, type ValueType } from '../dtype.js';
import { holds, type IntegerType } from '../host-value.js';
import { FLOAT_FUNCTIONS, type ArithmeticNode, type Node } from '../node.js';
import type { ExpressionKernelBase } from './kind.js';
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

function isWellTypedArithmetic({ op, type }: ArithmeticNode, args: readonly ValueType[]): boolean {
  const takes = (count: number, accepts: (type: ValueType) => boolean): boolean =>
    args.length === count && accepts(type) && args.every((arg) => arg === type);
  const first = args[0]!;
  switch (op) {
    case 'neg':
    case 'abs':
      return takes(1, isNumeric);
    case 'not':
      return takes(1, isBitwise);
    case 'add':
    case 'sub':
    case 'mul':
    case 'div':
    case 'rem':
    case 'pow':
    case 'min':
    case 'max':
      return takes(2, isNumeric);
    case 'atan2':
      return takes(2, isFloat);
    case 'and':
    case 'or':
    case 'xor':
      return takes(2, isBitwise);
    case 'shl':
    case 'shr':
      return takes(2, isInteger);
    case 'eq':
    case 'ne':
    case 'lt':
    case 'le':
      return args.length === 2 && type === 'bool' && isNumeric(first) && args[1] === first;
    case 'cast':
      return args.length === 1 && first !== type;
    case 'bitcast':
      return args.length === 1 && first !== type && BYTES[first] === BYTES[type];
    case 'select':
      return args.length === 3 && first === 'bool' && args[1] === type && args[2] === type;
    default:
      return FLOAT_FUNCTIONS.includes(op) && takes(1, isFloat);
  }
}

export function isWellTyped(
  kernel: ExpressionKernelBase & { readonly kind: string },
  node: Node,
  dtypes: readonly DType[],
): boolean {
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
