import type { HostValue, ValueType } from '../../ir/dtype.js';
import { DTypeError } from '../../ir/errors.js';
import type { Dialect, DialectOp } from './dialect.js';
import { PORTABLE_FORMULAS } from './formulas.js';

/** A counted loop: `from`, `from + step` and so on while below `to`. Numbers become literals. */
export interface CountedLoop {
  readonly from?: string | number;
  readonly to: string | number;
  readonly step?: string | number;
  /** `u32` by default. */
  readonly type?: ValueType;
  /** For constant bounds, so that the counter is a constant in each copy of the body. */
  readonly unroll?: boolean;
}

/**
 * The statements of one function, in any dialect. Expressions are strings. Write unsigned arithmetic, comparisons,
 * `&&` and `||` directly, with brackets wherever operators mix and with literals such as `4u`; all else goes through
 * the methods. Both sides of an operator must have one type, except that a shift's count is a `u32`.
 */
export class Code {
  private readonly lines: string[] = [];
  private depth = 1;
  private names = 0;

  constructor(
    readonly dialect: Dialect,
    protected readonly helpers = new Map<string, string>(),
  ) {}

  protected get body(): string {
    return this.lines.join('\n');
  }

  line(text: string): void {
    this.lines.push('  '.repeat(this.depth) + text);
  }

  /** A name that nothing else in this function has. Not of `i`, `u` or `f`, which begin WGSL's types. */
  fresh(letter = 'v'): string {
    return `${letter}${this.names++}`;
  }

  /** Evaluates `value` here, and gives its name. */
  constant(type: ValueType, value: string): string {
    const name = this.fresh();
    this.line(`${this.dialect.declare({ name, type }, value, false)};`);
    return name;
  }

  variable(type: ValueType, value: string = this.literal(type, 0)): string {
    const name = this.fresh('m');
    this.line(`${this.dialect.declare({ name, type }, value, true)};`);
    return name;
  }

  assign(target: string, value: string): void {
    this.line(`${target} = ${value};`);
  }

  /** `header { body }`. */
  block(header: string, body: () => void): void {
    this.line(`${header} {`);
    this.depth++;
    body();
    this.depth--;
    this.line('}');
  }

  if(condition: string, ifTrue: () => void, ifFalse?: () => void): void {
    this.block(`if (${condition})`, ifTrue);
    if (ifFalse) this.block('else', ifFalse);
  }

  for({ from = 0, to, step = 1, type = 'u32', unroll }: CountedLoop, body: (counter: string) => void): void {
    const print = (value: string | number): string => (typeof value === 'number' ? this.literal(type, value) : value);
    const name = this.fresh('n');
    const start = this.dialect.declare({ name, type }, print(from), true);
    if (unroll && this.dialect.unrollHint) this.line(this.dialect.unrollHint);
    this.block(`for (${start}; ${name} < ${print(to)}; ${name} += ${print(step)})`, () => body(name));
  }

  literal(type: ValueType, value: HostValue): string {
    return this.dialect.literal(this, type, value);
  }

  select(condition: string, ifTrue: string, ifFalse: string): string {
    return this.dialect.select(condition, ifTrue, ifFalse);
  }

  /** The language's own conversion between number types. `cast` of `convert.ts` has the meaning of a `cast` node. */
  convert(from: ValueType, to: ValueType, value: string): string {
    return from === to ? value : this.dialect.convert(from, to, value);
  }

  bitcast(from: ValueType, to: ValueType, value: string): string {
    return from === to ? value : this.dialect.bitcast(from, to, value);
  }

  /** An operation with the meaning of its node, on arguments of `type`. These may be repeated: pass names. */
  op(operation: DialectOp, type: ValueType, ...args: string[]): string {
    const printed =
      this.dialect.formulas[operation]?.(this, type, ...args) ?? PORTABLE_FORMULAS[operation]?.(this, type, ...args);
    if (printed === undefined) throw new DTypeError(`${operation}: this kernel language has no formula for ${type}`);
    return printed;
  }

  /** Adds text at module scope, once for each name, and gives the name back. `define` may ask for further helpers. */
  helper(name: string, define: () => string): string {
    if (!this.helpers.has(name)) this.helpers.set(name, define());
    return name;
  }

  /** Defines a function, once for each name, and gives the name to call. `body` gives the expression to return. */
  function(
    name: string,
    types: readonly ValueType[],
    result: ValueType,
    body: (code: Code, ...parameters: string[]) => string,
  ): string {
    const qualified = `custos_${name}`;
    return this.helper(qualified, () => {
      const code = new Code(this.dialect, this.helpers);
      const parameters = types.map((type) => ({ name: code.fresh('x'), type }));
      code.line(`return ${body(code, ...parameters.map((parameter) => parameter.name))};`);
      return `${this.dialect.signature(qualified, parameters, result)} {\n${code.body}\n}`;
    });
  }
}

/** `make` prints its code once for each key. Use the result only within the block that first asked for it. */
export function once<Key, Value>(make: (key: Key) => Value): (key: Key) => Value {
  const made = new Map<Key, Value>();
  return (key) => made.get(key) ?? made.set(key, make(key)).get(key)!;
}
