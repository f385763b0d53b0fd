import { HostScalar } from '../ops/host-scalar.js';
import type { DeviceBuffer } from './buffer.js';
import type { Runtime } from './runtime.js';
import { Scalar } from './scalar.js';
import { mapLeaves } from './trees.js';

/** What a caller passes where the function takes `A`: a number for each `Scalar`. */
export type CallArgument<A> = A extends Scalar
  ? number | Scalar
  : A extends DeviceBuffer
    ? A
    : A extends readonly unknown[] | Record<string, unknown>
      ? { [Key in keyof A]: CallArgument<A[Key]> }
      : A;

export interface Compiled<Args extends unknown[], Result> {
  (...args: { [Place in keyof Args]: CallArgument<Args[Place]> }): Result;
  explain(): string;
  dispose(): void;
  [Symbol.dispose](): void;
}

/** @internal */
export function compile<Args extends unknown[], Result>(
  runtime: Runtime,
  fn: (...args: Args) => Result,
): Compiled<Args, Result> {
  const call = (...args: unknown[]): Result =>
    runtime.scope('the end of the compiled function that made it', () =>
      fn(
        ...(mapLeaves('compile', args, (leaf) =>
          typeof leaf === 'number' ? new Scalar(new HostScalar(leaf)) : leaf,
        ) as Args),
      ),
    );
  return Object.assign(call, { explain: () => 'runs operation by operation', dispose() {}, [Symbol.dispose]() {} });
}
