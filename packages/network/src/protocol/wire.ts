/** How values travel. docs/network.md describes the protocol. */
import {
  CompileError,
  CustosError,
  DeviceError,
  DeviceLostError,
  DeviceUnavailableError,
  DTypeError,
  OutOfMemoryError,
  ShapeError,
} from '@custos/core';
import { messageOf, type HostValue } from '@custos/core/backend';
import { decodeFirst, encode } from 'cborg';

export const PROTOCOL_VERSION = 3;
/** The `PRIMITIVES_VERSION` that the client, the server and the schemas are written for. */
export const PRIMITIVES = 3;

export const MIB = 2 ** 20;
export const MAX_HELLO_BYTES = 4096;
export const MAX_MESSAGE_BYTES = 2 * MIB;
/** The most that one `write` or `read` moves. */
export const CHUNK_BYTES = MIB;
/** The most that a client may have sent and not yet had credited. */
export const WINDOW_BYTES = 8 * MIB;
/** A peer is given up after this many heartbeats of silence. */
export const SILENT_BEATS = 4;

/** What a message takes from the window. The floor bounds the number of messages too. */
export function windowCost(message: Uint8Array): number {
  return Math.max(message.length, 256);
}

/** A peer broke the protocol. The connection ends. */
export class ProtocolError extends CustosError {
  override name = 'ProtocolError';
}

export function encodeItem(item: readonly unknown[]): Uint8Array {
  return encode(item);
}

/** The items of a message, decoded one at a time. */
export function* decodeItems(message: Uint8Array): Generator<unknown, void> {
  let rest = message;
  while (rest.length > 0) {
    let item: unknown;
    try {
      [item, rest] = decodeFirst(rest, { allowIndefinite: false, allowUndefined: false, allowBigInt: false });
    } catch (error) {
      throw new ProtocolError(`a message is not valid CBOR: ${messageOf(error)}`);
    }
    yield item;
  }
}

/** A CBOR number keeps neither -0 nor the fact of being a bigint, so those go as text. */
export type WireValue = number | string;

export const WIRE_TEXT = /^(-0|-?\d{1,20}n)$/;

export function toWire(value: HostValue): WireValue {
  if (typeof value === 'bigint') return `${value}n`;
  return Object.is(value, -0) ? '-0' : value;
}

export function fromWire(value: WireValue): HostValue {
  if (typeof value === 'number') return value;
  return value === '-0' ? -0 : BigInt(value.slice(0, -1));
}

export interface WireError {
  readonly name: string;
  readonly message: string;
  readonly log: string;
}

const ERRORS = { DeviceError, DeviceLostError, DeviceUnavailableError, DTypeError, OutOfMemoryError, ShapeError };
const MAX_ERROR_TEXT = 65_536;

export function errorToWire(error: unknown): WireError {
  const name = error instanceof CustosError ? error.name : 'DeviceError';
  const log = error instanceof CompileError ? error.log : '';
  // A CompileError appends its log to its message, and will again on the other side.
  const message = messageOf(error).slice(0, log ? -log.length - 1 : undefined);
  return { name, message: message.slice(0, MAX_ERROR_TEXT), log: log.slice(0, MAX_ERROR_TEXT) };
}

export function errorFromWire({ name, message, log }: WireError): CustosError {
  if (name === 'CompileError') return new CompileError(message, log);
  return Object.hasOwn(ERRORS, name) ? new ERRORS[name as keyof typeof ERRORS](message) : new CustosError(message);
}
