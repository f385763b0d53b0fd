/** Numbers that a compiled function reads anew on every call, and the host arithmetic on them. */
import { CustosError } from '../ir/errors.js';
import { valueKey, type JsValue } from '../ir/host-value.js';

export type HostFunction = (...args: number[]) => number;

export class HostScalar {
  constructor(
    /** The value in the call at hand, or in the one being traced. */
    readonly value: number,
    readonly isBool: boolean = false,
    /** `null` when the value is the same in every call. */
    readonly program: ScalarProgram | null = null,
    readonly slot: number = -1,
  ) {}
}

/** An operand that is no buffer. */
export type HostNumber = JsValue | HostScalar;

interface Instruction {
  readonly slot: number;
  readonly args: readonly number[];
  readonly compute: HostFunction;
  /** Set where the trace holds only while the result is this. */
  expected?: number;
}

/** The arithmetic that leads from a call's number arguments to its kernels' scalars and offsets. */
export class ScalarProgram {
  /** False once the trace has ended. */
  open = true;
  readonly values: number[] = [];
  readonly #inputs: number[] = [];
  readonly #instructions = new Map<string, Instruction>();

  input(value: number): HostScalar {
    const slot = this.values.push(value) - 1;
    this.#inputs.push(slot);
    return new HostScalar(value, false, this, slot);
  }

  /** `name` stands for `compute`: the same name and operands give the same slot. */
  derive(name: string, compute: HostFunction, operands: readonly HostScalar[], isBool: boolean): HostScalar {
    const key = `${name} ${operands.map((x) => (x.program ? `#${x.slot}` : valueKey(x.value))).join()}`;
    const value = compute(...operands.map((x) => x.value));
    let instruction = this.#instructions.get(key);
    if (!instruction) {
      const args = operands.map((x) => (x.program ? x.slot : this.values.push(x.value) - 1));
      instruction = { slot: this.values.push(value) - 1, args, compute };
      this.#instructions.set(key, instruction);
    }
    return new HostScalar(value, isBool, this, instruction.slot);
  }

  /** Ties the trace to the present value of `scalar`, as a shape that depends on it needs. */
  pin(scalar: HostScalar): void {
    const { slot } = this.derive('pin', (x) => x, [scalar], false);
    this.#instructions.get(`pin #${scalar.slot}`)!.expected = this.values[slot]!;
  }

  /** Fills `values` for a call. False when a pinned value differs, so that the call needs another trace. */
  run(inputs: readonly number[]): boolean {
    const { values } = this;
    for (let i = 0; i < inputs.length; i++) values[this.#inputs[i]!] = inputs[i]!;
    if (this.#instructions.size === 0) return true;
    for (const { slot, args, compute, expected } of this.#instructions.values()) {
      values[slot] = compute(...args.map((arg) => values[arg]!));
      if (expected !== undefined && values[slot] !== expected) return false;
    }
    return true;
  }
}

export function checkScalar(op: string, scalar: HostScalar): HostScalar {
  if (scalar.program?.open === false) {
    throw new CustosError(`${op}: a Scalar cannot be used outside the call of the compiled function that received it`);
  }
  return scalar;
}

/** Computes on the host now and, where an operand changes from call to call, on every call. */
export function deriveScalar(
  name: string,
  compute: HostFunction,
  operands: readonly (number | HostScalar)[],
  isBool: boolean = false,
): HostScalar {
  const scalars = operands.map((x) => (typeof x === 'number' ? new HostScalar(x) : checkScalar(name, x)));
  const programs = new Set(scalars.flatMap((x) => x.program ?? []));
  if (programs.size > 1) throw new CustosError(`${name}: the Scalars belong to compiled functions of two devices`);
  const [program] = programs;
  if (program) return program.derive(name, compute, scalars, isBool);
  return new HostScalar(compute(...scalars.map((x) => x.value)), isBool);
}
