/** What CUDA C and OpenCL C have in common. */
import { BYTES, isFloat, type CDatatype, type HostValue, type ValueType } from '../../ir/dtype.js';
import { FLOAT_FUNCTIONS } from '../../ir/node.js';
import type { Code } from './code.js';
import { integerRange } from './convert.js';
import type { Address, Dialect, DialectFormula, DialectFormulas, KernelModule, WordCount } from './dialect.js';
import { bitsType, called } from './formulas.js';

/** The words in which one language of the C family differs from another. */
export interface CFlavour extends Pick<
  Dialect,
  'localId' | 'groupId' | 'barrier' | 'globalBarrier' | 'bitcast' | 'shuffleXor'
> {
  /** The value types, and `u8` and `u16` for memory. */
  readonly types: CDatatype;
  /** They come before those that all of C shares. */
  readonly formulas: DialectFormulas;
  /** Lines at the top of every source. */
  readonly preamble: readonly string[];
  /** What follows a 64-bit integer literal. */
  readonly longSuffix: string;
  /** What follows the name of a mathematical function of `f32`. */
  readonly floatSuffix: string;
  /** Qualifiers, each with its trailing space unless it is empty. */
  readonly globalQualifier: string;
  readonly sharedQualifier: string;
  readonly functionQualifier: string;
  /** What stands before the kernel's name. */
  kernelPrefix(groupSize: number): string;
  /** A `uint2` or `uint4` of these words. */
  vector(words: readonly string[]): string;
  /** A statement that asks for what `pointer` points to to be brought into the cache that all groups share. */
  readonly prefetch?: (pointer: string) => string;
  /** A statement that adds 1, atomically, to the unsigned element of a shared array. */
  readonly increment: (element: string) => string;
  /** An expression that updates the element to which `pointer`, of the unsigned type of its width, points. That of an integer `add` has the element's earlier bits. */
  atomic(code: Code, type: ValueType, combine: 'add' | 'max', pointer: string, value: string): string;
}

const C_NAMES = { round: 'rint', abs: 'fabs', rem: 'fmod' } as Readonly<Record<string, string>>;
const UNSIGNED_OF_SIZE = { 1: 'u8', 2: 'u16', 4: 'u32', 8: 'u64' } as const;

function mathFormulas(flavour: CFlavour): DialectFormulas {
  const call =
    (name: string): DialectFormula =>
    (_code, type, ...args) =>
      isFloat(type) ? `${name}${type === 'f32' ? flavour.floatSuffix : ''}(${args.join(', ')})` : undefined;
  const operations = [...FLOAT_FUNCTIONS, 'abs', 'rem', 'pow', 'atan2', 'fma'];
  return {
    ...Object.fromEntries(operations.map((operation) => [operation, call(C_NAMES[operation] ?? operation)])),
    pow: floatPow(call('pow')),
  };
}

/** The errors of the products add up, and past this many halves could exceed the bound for `pow`. */
const MOST_HALVES = 24;

/** The common exponents, small multiples of ½, take only products, a square root and a division. */
function floatPow(library: DialectFormula): DialectFormula {
  return called('pow', 'same', isFloat, (code, type, x, y) => {
    const number = (value: number): string => code.literal(type, value);
    const halves = code.constant(type, code.op('abs', type, `${y} + ${y}`));
    code.if(`${halves} <= ${number(MOST_HALVES)} && ${halves} == ${code.op('trunc', type, halves)}`, () => {
      const bits = code.constant('u32', code.convert(type, 'u32', halves));
      const [power, square] = [code.variable(type, number(1)), code.variable(type, x)];
      code.if(`(${bits} & 1u) != 0u`, () => {
        // -0 has the powers of 0.
        code.assign(square, code.select(`${x} == ${number(0)}`, number(0), x));
        code.assign(power, code.op('sqrt', type, square));
      });
      for (let bit = 2; bit <= MOST_HALVES; bit *= 2) {
        code.assign(power, code.select(`(${bits} & ${bit}u) != 0u`, `${power} * ${square}`, power));
        code.assign(square, `${square} * ${square}`);
      }
      // Near the ends of the range, the power or its inverse has lost digits.
      const size = code.constant(type, code.op('abs', type, power));
      const limit = type === 'f32' ? 2 ** 125 : 2 ** 1021;
      code.if(`(${size} > ${number(1 / limit)} && ${size} < ${number(limit)}) || ${x} == ${number(0)}`, () => {
        code.if(`${y} < ${number(0)}`, () => code.assign(power, code.op('div', type, number(1), power)));
        code.line(`return ${power};`);
      });
    });
    return library(code, type, x, y)!;
  });
}

function literal(flavour: CFlavour, code: Code, type: ValueType, value: HostValue): string {
  if (type === 'bool') return value ? 'true' : 'false';
  if (isFloat(type)) return floatLiteral(code, type, Number(value));
  const suffix = (type[0] === 'u' ? 'u' : '') + (BYTES[type] === 8 ? flavour.longSuffix : '');
  if (value >= 0) return `${BigInt(value)}${suffix}`;
  // The most negative integer has no positive twin to negate.
  return BigInt(value) === integerRange(type)[0] ? `(${BigInt(value) + 1n}${suffix} - 1)` : `(${value}${suffix})`;
}

function floatLiteral(code: Code, type: ValueType, value: number): string {
  if (!Number.isFinite(value)) {
    const bits = Number.isNaN(value) ? '0x7fc00000u' : value > 0 ? '0x7f800000u' : '0xff800000u';
    return code.convert('f32', type, code.bitcast('u32', 'f32', bits));
  }
  const digits = String(Math.abs(value));
  const text = digits + (/[.e]/.test(digits) ? '' : '.0') + (type === 'f32' ? 'f' : '');
  return value < 0 || Object.is(value, -0) ? `(-${text})` : text;
}

function printModule(flavour: CFlavour, parts: KernelModule): string {
  const { types } = flavour;
  const pointers = parts.bindings.map(({ name, accesses }) => {
    const constant = accesses.every(({ kind }) => kind === 'load') ? 'const ' : '';
    return `${flavour.globalQualifier}${constant}void* ${name}`;
  });
  return [
    ...flavour.preamble,
    'typedef struct __attribute__((aligned(8))) {',
    ...parts.parameters.map(({ name, type }) => `  ${types[type]} ${name};`),
    '} ParameterStruct;',
    ...parts.helpers,
    `${flavour.kernelPrefix(parts.groupSize)} ${parts.entry}(${[...pointers, 'const ParameterStruct p'].join(', ')}) {`,
    ...parts.shared.map(
      ({ name, type, length }) =>
        `  ${flavour.sharedQualifier}${types[type]} ${name}[${length}] __attribute__((aligned(16)));`,
    ),
    parts.body,
    '}\n',
  ].join('\n');
}

/**
 * Memory is always read and written as unsigned integers, and no pointer is `restrict`, so the compiler keeps the
 * order of accesses to operands that are the same elements.
 */
export function cDialect(flavour: CFlavour): Dialect {
  const { types, globalQualifier, prefetch } = flavour;
  const elementType = ({ dtype }: Address): string => types[UNSIGNED_OF_SIZE[BYTES[dtype] as 1 | 2 | 4 | 8]]!;
  const wordsType = (count: number): string => (count === 1 ? types.u32! : `uint${count}`);
  const pointer = (address: Address): string => {
    const { base, constant } = address.parts;
    const index = `(${types[address.indexType === 'u32' ? 'i32' : 'i64']})(${base})${constant ? ` + ${constant}` : ''}`;
    // Added in bytes, the offset stays apart from the index, and each further address takes one instruction.
    const start = `(${globalQualifier}char*)${address.binding.name} + ${address.offset} * ${BYTES[address.dtype]}`;
    return `((${globalQualifier}${elementType(address)}*)(${start}) + ${index})`;
  };
  const words = (address: Address, count: number): string =>
    `*(${globalQualifier}${wordsType(count)}*)${pointer(address)}`;

  return {
    types,
    bindsOnce: false,
    formulas: { ...mathFormulas(flavour), isNaN: (_code, _type, x) => `(${x} != ${x})`, ...flavour.formulas },
    literal: (code, type, value) => literal(flavour, code, type, value),
    select: (condition, ifTrue, ifFalse) => `((${condition}) ? ${ifTrue} : ${ifFalse})`,
    convert: (_from, to, value) => `((${types[to]})(${value}))`,
    bitcast: flavour.bitcast,
    declare: ({ name, type }, value, mutable) => `${mutable ? '' : 'const '}${types[type]} ${name} = ${value}`,
    signature(name, parameters, result): string {
      const list = parameters.map((parameter) => `${types[parameter.type]} ${parameter.name}`);
      return `${flavour.functionQualifier}${types[result]} ${name}(${list.join(', ')})`;
    },
    unrollHint: '#pragma unroll',
    localId: flavour.localId,
    groupId: flavour.groupId,
    barrier: flavour.barrier,
    globalBarrier: flavour.globalBarrier,
    counters: { clear: (element) => `${element} = 0u;`, increment: flavour.increment, read: (element) => element },
    ...(flavour.shuffleXor && { shuffleXor: flavour.shuffleXor }),
    load: (_code, address) => `(*${pointer(address)})`,
    store: (code, address, bits) => code.assign(`*${pointer(address)}`, `(${elementType(address)})(${bits})`),
    loadWords(code, address, count: WordCount): string[] {
      const name = code.fresh();
      code.line(`const ${wordsType(count)} ${name} = ${words(address, count)};`);
      return count === 1 ? [name] : [...'xyzw'.slice(0, count)].map((lane) => `${name}.${lane}`);
    },
    storeWords(code, address, values): void {
      code.assign(words(address, values.length), values.length === 1 ? values[0]! : flavour.vector(values));
    },
    ...(prefetch && { prefetch: (code, address) => code.line(prefetch(pointer(address))) }),
    atomic(code, address, combine, value): string | undefined {
      const type = address.dtype as ValueType;
      const update = flavour.atomic(code, type, combine, pointer(address), value);
      if (combine === 'max' || isFloat(type)) return void code.line(`${update};`);
      return code.constant(type, code.bitcast(bitsType(type), type, update));
    },
    module: (parts) => printModule(flavour, parts),
  };
}
