/** Ready-made code that a user passes in place of CUDA C. */
import { CompileError } from '@custos/core';

const ELF_MAGIC = 0x464c457f;
const FAT_BINARY_MAGIC = 0xba55ed50;
const SECTION_WITHOUT_BYTES = 8;

export function isPtx(source: string): boolean {
  return /^[ \t]*\.version[ \t]+\d/m.test(source) && !source.includes('__global__');
}

/** How far the headers of a 64-bit ELF file say that it reaches. */
function elfLength(file: DataView): number {
  const word = (at: number): number => Number(file.getBigUint64(at, true));
  const half = (at: number): number => file.getUint16(at, true);
  const [sections, sectionBytes, sectionCount] = [word(0x28), half(0x3a), half(0x3c)];
  let length = Math.max(word(0x20) + half(0x36) * half(0x38), sections + sectionBytes * sectionCount);
  if (length > file.byteLength) return length;
  for (let i = 0; i < sectionCount; i++) {
    const at = sections + i * sectionBytes;
    // NVIDIA's own types of section, such as shared memory, may also have a size and no bytes.
    const type = file.getUint32(at + 4, true);
    if (type < SECTION_WITHOUT_BYTES) length = Math.max(length, word(at + 0x18) + word(at + 0x20));
  }
  return length;
}

function statedLength(file: DataView): number {
  const magic = file.getUint32(0, true);
  if (magic === ELF_MAGIC) return elfLength(file);
  return magic === FAT_BINARY_MAGIC ? file.getUint16(6, true) + Number(file.getBigUint64(8, true)) : 0;
}

/** The driver is given no length, so it would read past the end of a binary that was cut short. */
export function checkImage(image: Uint8Array, name: string): void {
  let length = Infinity;
  try {
    length = statedLength(new DataView(image.buffer, image.byteOffset, image.byteLength));
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
  if (length > image.length) {
    throw new CompileError(`kernel: the binary given for ${name} is cut short at ${image.length} bytes`, '');
  }
}
