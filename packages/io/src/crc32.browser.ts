/** Takes the place of `crc32.ts` where there is no zlib. */
import CRC32 from 'crc-32';

export function crc32(bytes: Uint8Array, previous: number): number {
  return CRC32.buf(bytes, previous) >>> 0;
}
