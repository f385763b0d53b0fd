/**
 * A WGSL binding has one element type, and memory has no bytes. The type depends on all of a kernel's accesses, which
 * are known only at its end. So the body calls small accessors, and `declareBinding` defines them to suit.
 */
import {
  BYTES,
  type BindingAccess,
  type Address,
  type Binding,
  type Code,
  type Dialect,
  type ValueType,
} from '@custos/core/backend';

const WORD_TYPES: Readonly<Record<number, string>> = { 1: 'u32', 2: 'vec2u', 4: 'vec4u' };

/** How a binding is declared: as an array of atomic words, or of vectors of `width` words. */
interface Declaration {
  readonly name: string;
  readonly atomic: boolean;
  readonly width: number;
}

function wordsOf({ bytes }: BindingAccess): number {
  return Math.ceil(bytes / 4);
}

function declarationOf({ name, accesses }: Binding, maxWidth: number): Declaration {
  const stores = accesses.filter(({ kind, alone }) => kind !== 'load' && !alone);
  const atomic = stores.some(({ kind, bytes }) => kind === 'atomic' || bytes < 4);
  // A store to one component may rewrite the whole vector, so the narrowest store sets the width.
  const width = stores.length > 0 ? Math.min(...stores.map(wordsOf)) : Math.max(1, ...accesses.map(wordsOf));
  return { name, atomic, width: atomic ? 1 : Math.min(width, maxWidth) };
}

/** The places of the array's elements that make up unit `i` of `count` words. */
function parts({ width }: Declaration, count: number): string[] {
  const elements = count / width;
  return elements === 1 ? ['i'] : Array.from({ length: elements }, (_, part) => `i * ${elements}u + ${part}u`);
}

/** Word `i` of a binding that is not atomic. */
function wordAt({ name, width }: Declaration, i: string): string {
  return width === 1 ? `${name}[${i}]` : `${name}[${i} / ${width}u][${i} % ${width}u]`;
}

function defineLoad(storage: Declaration, count: number): string {
  const { name, atomic, width } = storage;
  const type = WORD_TYPES[count]!;
  let values: string[];
  if (count < width) {
    values = Array.from({ length: count }, (_, lane) => wordAt(storage, `(i * ${count}u + ${lane}u)`));
  } else values = parts(storage, count).map((at) => (atomic ? `atomicLoad(&${name}[${at}])` : `${name}[${at}]`));
  return `fn ${name}_load${count}(i: u32) -> ${type} { return ${type}(${values.join(', ')}); }`;
}

function defineStore(storage: Declaration, count: number): string {
  const { name, atomic, width } = storage;
  if (count < width) return `fn ${name}_store1(i: u32, v: u32) { ${wordAt(storage, 'i')} = v; }`;
  const statements = parts(storage, count).map((at, part) => {
    const value = count === width ? 'v' : `v.${'xyzw'.slice(part * width, (part + 1) * width)}`;
    return atomic ? `atomicStore(&${name}[${at}], ${value});` : `${name}[${at}] = ${value};`;
  });
  return `fn ${name}_store${count}(i: u32, v: ${WORD_TYPES[count]}) { ${statements.join(' ')} }`;
}

/** The two atomic steps touch no other field, and leave this one right however equal stores to it interleave. */
function defineFieldStore(storage: Declaration): string {
  const { name, atomic } = storage;
  const word = wordAt(storage, 'i');
  const body = atomic
    ? `atomicAnd(&${word}, ~mask | v); atomicOr(&${word}, mask & v);`
    : `${word} = (${word} & ~mask) | (mask & v);`;
  return `fn ${name}_store_field(i: u32, mask: u32, v: u32) { ${body} }`;
}

export function declareBinding(binding: Binding, place: number, maxWidth: number): string[] {
  const storage = declarationOf(binding, maxWidth);
  const access = binding.accesses.every(({ kind }) => kind === 'load') ? 'read' : 'read_write';
  const element = storage.atomic ? 'atomic<u32>' : WORD_TYPES[storage.width];
  const accessors = binding.accesses.flatMap((each) => {
    if (each.kind === 'load') return defineLoad(storage, wordsOf(each));
    if (each.kind === 'atomic') return [];
    return each.bytes < 4 ? defineFieldStore(storage) : defineStore(storage, wordsOf(each));
  });
  return [
    `@group(0) @binding(${place}) var<storage, ${access}> ${binding.name}: array<${element}>;`,
    ...new Set(accessors),
  ];
}

function elementOf({ offset, index }: Address): string {
  return `(${offset} + ${index})`;
}

/** The number of the unit of `count` words that holds the element. */
function unitOf(address: Address, count: number): string {
  const shift = Math.log2((4 * count) / BYTES[address.dtype]);
  return shift === 0 ? elementOf(address) : `(${elementOf(address)} >> ${shift}u)`;
}

/** Where an element of less than a word lies in its word. */
function fieldOf(address: Address): { shift: string; mask: string } {
  const bytes = BYTES[address.dtype];
  return { shift: `((${elementOf(address)} % ${4 / bytes}u) * ${8 * bytes}u)`, mask: `${2 ** (8 * bytes) - 1}u` };
}

/** WGSL has atomic integers only, and a binding has one type for all of them. */
function compareAndSwap(code: Code, word: string, update: (bits: string) => string): void {
  const seen = code.variable('u32', `atomicLoad(${word})`);
  code.block('loop', () => {
    const attempt = code.fresh();
    code.line(`let ${attempt} = atomicCompareExchangeWeak(${word}, ${seen}, ${update(seen)});`);
    code.if(`${attempt}.exchanged`, () => code.line('break;'));
    code.assign(seen, `${attempt}.old_value`);
  });
}

export const memory: Pick<Dialect, 'load' | 'store' | 'loadWords' | 'storeWords' | 'atomic'> = {
  load(_code, address): string {
    const word = `${address.binding.name}_load1(${unitOf(address, 1)})`;
    if (BYTES[address.dtype] === 4) return word;
    const { shift, mask } = fieldOf(address);
    return `((${word} >> ${shift}) & ${mask})`;
  },

  store(code, address, bits): void {
    if (BYTES[address.dtype] === 4) return memory.storeWords(code, address, [bits]);
    const { shift, mask } = fieldOf(address);
    code.line(
      `${address.binding.name}_store_field(${unitOf(address, 1)}, ${mask} << ${shift}, (${bits}) << ${shift});`,
    );
  },

  loadWords(code, address, count): string[] {
    const name = code.fresh();
    code.line(`let ${name} = ${address.binding.name}_load${count}(${unitOf(address, count)});`);
    return count === 1 ? [name] : [...'xyzw'.slice(0, count)].map((lane) => `${name}.${lane}`);
  },

  storeWords(code, address, words): void {
    const count = words.length;
    const value = count === 1 ? words[0] : `${WORD_TYPES[count]}(${words.join(', ')})`;
    code.line(`${address.binding.name}_store${count}(${unitOf(address, count)}, ${value});`);
  },

  atomic(code, address, combine, value): string | undefined {
    const word = `&${address.binding.name}[${code.constant('u32', elementOf(address))}]`;
    if (address.dtype !== 'f32' && combine === 'add') {
      const type = address.dtype as ValueType;
      return code.constant(type, code.bitcast('u32', type, `atomicAdd(${word}, bitcast<u32>(${value}))`));
    }
    if (address.dtype === 'f32') compareAndSwap(code, word, (bits) => `bitcast<u32>(bitcast<f32>(${bits}) + ${value})`);
    else compareAndSwap(code, word, (bits) => `bitcast<u32>(max(bitcast<i32>(${bits}), ${value}))`);
    return undefined;
  },
};
