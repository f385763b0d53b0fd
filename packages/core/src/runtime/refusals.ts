/** The errors for what is no live buffer, and for what is no plain function. */
import { CustosError, messageOf, StaleBufferError } from '../ir/errors.js';
import { isThenable } from '../ir/realm.js';
import { showShape } from '../ir/shape.js';
import type { Handle, HandleOwner } from './handle.js';

const LOOP_ADVICE =
  ". A loop takes { history } for more passes. One that awaits owns other code's buffers too, unless it runs in device.task";

const END_OF_LANES = 'the end of the vmap call whose lanes it stands for. Return it from the function';

/** Some reasons hold their own advice. */
function adviceFor(ended: string): string {
  if (/compiled|frozen|prepare|Return it/.test(ended)) return '';
  return `. To make a buffer outlive its pass or scope, call keep() on it${ended.includes('device.range') ? LOOP_ADVICE : ''}`;
}

export function describeValue(value: unknown): string {
  if (isThenable(value)) return 'a promise; await it first';
  if (Array.isArray(value) || ArrayBuffer.isView(value)) return 'an array; pass it through device.from first';
  return value === null ? 'null' : typeof value;
}

export function refuseAsync(op: string, fn: unknown): void {
  if (typeof fn !== 'function') throw new CustosError(`${op}: needs a function, not ${describeValue(fn)}`);
  const kind = (fn as { [Symbol.toStringTag]?: string })[Symbol.toStringTag];
  if (kind !== undefined) {
    throw new CustosError(
      `${op}: refuses an async function or a generator, whose work would go on after it returns. ` +
        'Await outside, as in: await device.scope(() => f(x).read()). For a lifetime across awaits, use device.task',
    );
  }
}

/** Other libraries pass the inputs, and a function that expects them fails with no word of why. */
export function callWithout<R>(op: string, fn: () => R): R {
  try {
    return fn();
  } catch (cause) {
    if (fn.length === 0 || !/undefined/.test(messageOf(cause))) throw cause;
    throw new CustosError(`${op}: the function gets no arguments. Close over the inputs, as in () => f(x)`, { cause });
  }
}

export function refuseHandle(op: string, { view, ended: own, storage, runtime }: Handle, user: HandleOwner): never {
  const what = `${view.dtype} ${showShape(view.shape)}`;
  const ended = view.batch?.owner.ended ? END_OF_LANES : (own ?? storage.ended);
  if (ended !== null)
    throw new StaleBufferError(`${op}: the buffer (${what}) was ended by ${ended}${adviceFor(ended)}`);
  runtime.checkOpen(op);
  user.checkOpen(op);
  if (runtime === user)
    throw new CustosError(`${op}: the buffer (${what}) is lent to the host until withHostView ends`);
  throw new CustosError(
    `${op}: the buffer (${what}) is on another device, ${runtime.backend.info.name}, than this operation, ` +
      `${user.backend.info.name}. Move it with await buffer.to(device)`,
  );
}
