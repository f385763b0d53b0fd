import { tagOf } from './realm.js';

/** The base of every error that custos throws. */
export class CustosError extends Error {
  override name = 'CustosError';
}

/** Shapes or axes that do not fit the operation. */
export class ShapeError extends CustosError {
  override name = 'ShapeError';
}

/** A dtype that the operation or device lacks, or a value that a dtype cannot hold. */
export class DTypeError extends CustosError {
  override name = 'DTypeError';
}

/** An index outside its axis. The device stays usable. */
export class IndexError extends CustosError {
  override name = 'IndexError';
}

/** An integer total that its dtype cannot hold. The device stays usable. */
export class OverflowError extends CustosError {
  override name = 'OverflowError';
}

/** A buffer used past its life. */
export class StaleBufferError extends CustosError {
  override name = 'StaleBufferError';
}

/** No room, even after idle memory was released. The device stays usable. */
export class OutOfMemoryError extends CustosError {
  override name = 'OutOfMemoryError';
}

/** A kernel that the device's compiler refused. */
export class CompileError extends CustosError {
  override name = 'CompileError';

  constructor(
    message: string,
    /** The compiler's own output. */
    readonly log: string,
  ) {
    super(log ? `${message}\n${log}` : message);
  }
}

/** A device that cannot be opened. The message says what was tried and what to install. */
export class DeviceUnavailableError extends CustosError {
  override name = 'DeviceUnavailableError';
}

/** A failure reported by a driver. The message carries the driver's own error name. */
export class DeviceError extends CustosError {
  override name = 'DeviceError';
}

/** The device is gone, and every later call on it fails. */
export class DeviceLostError extends CustosError {
  override name = 'DeviceLostError';
}

/** A file that is damaged or holds something unsupported. */
export class FormatError extends CustosError {
  override name = 'FormatError';
}

export function messageOf(error: unknown): string {
  return error instanceof Error || tagOf(error) === 'Error' ? (error as Error).message : String(error);
}

const SHOWN_CHARACTERS = 80;
const SHOWN_ITEMS = 32;

/** Any value for a message, in bounded time and length, even if it is huge or contains itself. */
export function showValue(value: unknown, depth: number = 2): string {
  if (Array.isArray(value)) {
    const shown = value.slice(0, depth > 0 ? SHOWN_ITEMS : 0).map((item) => showValue(item, depth - 1));
    return `[${[...shown, ...(shown.length < value.length ? ['…'] : [])].join(', ')}]`;
  }
  if (typeof value === 'function') return 'a function';
  if (typeof value === 'object' && value !== null) {
    const kind = (Object.getPrototypeOf(value) as object | null)?.constructor?.name ?? 'Object';
    if (kind !== 'Object') return `an instance of ${kind}`;
    const [key] = Object.keys(value);
    return key === undefined ? 'an empty object' : `an object with the key ${showValue(key)}`;
  }
  if (typeof value !== 'string') return String(value);
  return JSON.stringify(value.length > SHOWN_CHARACTERS ? `${value.slice(0, SHOWN_CHARACTERS)}…` : value);
}

export function refuseComplex(op: string, dtype: string, why: string = 'has no meaning here'): never {
  throw new DTypeError(`${op}: a complex number (${dtype}) ${why}. Take .real, .imag, abs() or angle() first`);
}
