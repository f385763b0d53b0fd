/** Device memory that another library owns. */
import { AllocFlag, CustosError, ShapeError, type DType } from '@custos/core';
import { BYTES, ForeignPtr, type ConvertedPtr } from '@custos/core/backend';
import type { CUDABackend } from './backend.js';
import type { Connection } from './connection.js';
import type { AddressFacts } from './native.js';
import { CUDAPtr } from './ptr.js';

export class AddressPtr<T extends DType = DType> extends ForeignPtr<T> {
  readonly #facts: AddressFacts;

  constructor(backend: CUDABackend, facts: AddressFacts, length: number, dtype: T) {
    super(backend, facts.start, Number(facts.headAddress - facts.start), length, dtype);
    this.#facts = facts;
  }

  open(connection: Connection): ConvertedPtr<CUDAPtr> {
    const { headAddress, bufferId } = this.#facts;
    const bytes = this.len * BYTES[this.dtype];
    const handle = connection.call((native) => native.addForeign(headAddress, bytes, bufferId));
    const byteOffset = connection.call((native) => native.lead(handle));
    const ptr = new CUDAPtr(handle, 'foreign', byteOffset + bytes, 'u8', AllocFlag.Wrapper);
    return { ptr, byteOffset, end: () => connection.release((native) => native.free(handle)) };
  }
}

/** Throws unless all of the elements lie in one allocation of someone else's, on this card. */
export function checkAddress(
  connection: Connection,
  given: bigint | number,
  length: number,
  dtype: DType,
): AddressFacts {
  const address = Number.isSafeInteger(given) ? BigInt(given) : given;
  if (typeof address !== 'bigint' || BigInt.asUintN(64, address) !== address) {
    throw new CustosError(`ptrOf: the address is a bigint of 64 bits or a safe integer, not ${String(given)}`);
  }
  if (!Number.isSafeInteger(length) || length < 0) {
    throw new ShapeError(`ptrOf: the length is a whole number of elements, not ${String(length)}`);
  }
  const describe = (at: bigint): AddressFacts => connection.call((native) => native.describeAddress(at));
  const refusal = (reason: string): CustosError => new CustosError(`ptrOf: 0x${address.toString(16)} ${reason}`);
  const facts = describe(address);
  const size = BYTES[dtype];
  if (facts.own) throw refusal('is in memory that the device manages itself: use the buffer there, or a view of it');
  // An empty tensor of another library has the address 0.
  if (length === 0) return facts;
  if (facts.memoryType !== 'device') {
    const what =
      facts.memoryType === 'host' ? 'unknown to the driver: host memory, or freed' : 'in page-locked host memory';
    throw refusal(`is ${what}. Pass a live device address, or a typed array to register or from`);
  }
  if (!facts.reachable)
    throw refusal('is on another card, or in another context: open that card, and allocate in its primary context');
  if (address % BigInt(size) !== 0n) {
    throw refusal(
      `is misaligned: ${dtype} needs a multiple of ${size}. Wrap it as u8, and clone that before a bitcast`,
    );
  }
  const room = Math.floor((facts.bytes - Number(address - facts.start)) / size);
  if (length > room) {
    throw new ShapeError(
      `ptrOf: the allocation ends after ${room} elements of ${dtype}, not ${length}; the length counts elements`,
    );
  }
  // A reserved range of addresses may be mapped only in part.
  if (!describe(address + BigInt(length * size - 1)).reachable)
    throw refusal(`is not mapped for all ${length} elements`);
  return facts;
}
