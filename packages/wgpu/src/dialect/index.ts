/** WGSL for core's kernel templates. It needs no `shader-f16`: 16-bit floats are words in memory and `f32` elsewhere. */
import {
  COMPARISONS,
  FLOAT_FUNCTIONS,
  type Code,
  type Dialect,
  type DialectFormula,
  type DialectFormulas,
  type HostValue,
  type KernelModule,
  type SharedArray,
  type ValueType,
} from '@custos/core/backend';
import { call } from './library.js';
import { declareBinding, memory } from './memory.js';

const FROM_LIBRARY = [
  ...FLOAT_FUNCTIONS,
  ...COMPARISONS,
  'neg',
  'abs',
  'sub',
  'mul',
  'div',
  'pow',
  'atan2',
  'min',
  'max',
];

function libraryFormula(name: string): DialectFormula {
  return (code, type, ...args) => (type === 'f32' ? call(code, name, ...args) : undefined);
}

/** Kernels that take a float remainder. `mod` adds the divisor to one, which may be subnormal where the sum is not. */
const withRemainder = new WeakSet<Code>();

const formulas: DialectFormulas = {
  ...Object.fromEntries(FROM_LIBRARY.map((name) => [name, libraryFormula(name)])),
  rem(code, type, a, b): string | undefined {
    if (type === 'f32') withRemainder.add(code);
    return libraryFormula('rem')(code, type, a, b);
  },
  add: (code, type, a, b) => libraryFormula(withRemainder.has(code) ? 'add_gradual' : 'add')(code, type, a, b),
  isNaN: libraryFormula('is_nan'),
  // The short-circuit forms become branches.
  and: (_code, _type, a, b) => `(${a} & ${b})`,
  or: (_code, _type, a, b) => `(${a} | ${b})`,
  fma: (_code, _type, a, b, c) => `fma(${a}, ${b}, ${c})`,
};

function floatLiteral(code: Code, value: number): string {
  if (Number.isNaN(value)) return call(code, 'nan');
  // A constant expression may not be infinite, and may lose the sign of zero. The result of a call is not constant.
  if (!Number.isFinite(value)) return call(code, 'float', value > 0 ? '0x7f800000u' : '0xff800000u');
  if (Object.is(value, -0)) return call(code, 'float', '0x80000000u');
  return value < 0 ? `(${value}f)` : `${value}f`;
}

function literal(code: Code, type: ValueType, value: HostValue): string {
  if (type === 'bool') return value ? 'true' : 'false';
  if (type === 'f32') return floatLiteral(code, Number(value));
  if (type === 'u32') return `${value}u`;
  return value < 0 ? `i32(${value})` : `${value}i`;
}

function convert(from: ValueType, to: ValueType, value: string): string {
  // Some drivers round a large u32 twice. Its halves convert exactly, so their sum is the only rounding.
  if (from === 'u32' && to === 'f32') return `fma(f32((${value}) >> 16u), 65536.0f, f32((${value}) & 0xffffu))`;
  return from === 'f32' || to === 'f32' ? `${to}(${value})` : `bitcast<${to}>(${value})`;
}

function declareShared({ name, type, length, quads, atomic }: SharedArray): string {
  const element = quads ? `vec4<${type}>` : atomic ? `atomic<${type}>` : type;
  return `var<workgroup> ${name}: array<${element}, ${length}>;`;
}

const PLAIN_PLACE = '@builtin(local_invocation_index) local_id: u32';
/** Lanes need not follow `local_invocation_index`. */
const SUBGROUP_PLACE =
  '@builtin(subgroup_id) subgroup: u32, @builtin(subgroup_size) lanes: u32, @builtin(subgroup_invocation_id) lane: u32';

/** The parameters end in one more word, `zero`, which whoever launches the kernel must clear. */
function printModule(parts: KernelModule, maxWidth: number = 4): string {
  return [
    // The templates bring whole groups to a shuffle, which the compiler cannot always prove.
    ...(parts.usesSubgroups
      ? ['enable subgroups;', 'requires subgroup_id;', 'diagnostic(off, subgroup_uniformity);']
      : []),
    `struct Parameters { ${parts.parameters.map(({ name, type }) => `${name}: ${type}`).join(', ')}, zero: u32 }`,
    ...parts.bindings.flatMap((binding, place) => declareBinding(binding, place, maxWidth)),
    `@group(0) @binding(${parts.bindings.length}) var<uniform> p: Parameters;`,
    ...parts.shared.map(declareShared),
    ...parts.helpers,
    `@compute @workgroup_size(${parts.groupSize})`,
    `fn ${parts.entry}(${parts.usesSubgroups ? SUBGROUP_PLACE : PLAIN_PLACE}, @builtin(workgroup_id) group_id: vec3u) {`,
    ...(parts.usesSubgroups ? ['  let local_id = subgroup * lanes + lane;'] : []),
    parts.body,
    '}\n',
  ].join('\n');
}

export const wgsl: Dialect = {
  types: { bool: 'bool', i32: 'i32', u32: 'u32', f32: 'f32' },
  bindsOnce: true,
  typedBindings: true,
  guardsAccesses: true,
  formulas,
  literal,
  select: (condition, ifTrue, ifFalse) => `select(${ifFalse}, ${ifTrue}, (${condition}))`,
  convert,
  bitcast: (_from, to, value) => `bitcast<${to}>(${value})`,
  declare: ({ name, type }, value, mutable) => `${mutable ? 'var' : 'let'} ${name}: ${type} = ${value}`,
  signature: (name, parameters, result) =>
    `fn ${name}(${parameters.map((parameter) => `${parameter.name}: ${parameter.type}`).join(', ')}) -> ${result}`,
  localId: 'local_id',
  groupId: ['group_id.x', 'group_id.y', 'group_id.z'],
  barrier: 'workgroupBarrier();',
  globalBarrier: 'storageBarrier(); workgroupBarrier();',
  uniformLoad: (element) => `workgroupUniformLoad(&${element})`,
  shuffleXor: (_code, value, mask) => `subgroupShuffleXor(${value}, ${mask})`,
  counters: {
    clear: (element) => `atomicStore(&${element}, 0u);`,
    increment: (element) => `atomicAdd(&${element}, 1u);`,
    read: (element) => `atomicLoad(&${element})`,
  },
  quads: {
    read(code, element): string[] {
      const name = code.fresh();
      code.line(`let ${name} = ${element};`);
      return [...'xyzw'].map((lane) => `${name}.${lane}`);
    },
    of: (type, values) => `vec4<${type}>(${values.join(', ')})`,
  },
  ...memory,
  module: printModule,
};

/** For a buffer that ends inside a vector: an array of vectors would leave out its last words. */
export function bindingWords(dialect: Dialect): Dialect {
  return { ...dialect, module: (parts) => printModule(parts, 1) };
}

/** For a device whose own conversions `convertsHalvesExactly`. They take a fraction of the time of the portable ones. */
export const wgslWithNativeHalves: Dialect = {
  ...wgsl,
  formulas: {
    ...formulas,
    toF16: (code, _type, x) => call(code, 'to_half', x),
    fromF16: (_code, _type, bits) => `unpack2x16float(${bits}).x`,
  },
};

/** For a device that `hasPackedDot`. */
export const packedDot4: DialectFormula = (_code, _type, a, b, sum) => `(dot4I8Packed(${a}, ${b}) + ${sum})`;
