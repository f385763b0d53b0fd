/** The same memory in a new buffer, with the old one detached; `undefined` where the host will not give it up. */
export function detach(buffer: ArrayBuffer): ArrayBuffer | undefined {
  try {
    const moved = structuredClone(buffer, { transfer: [buffer] });
    // Node 20 copies a buffer that it cannot transfer.
    return buffer.byteLength === 0 && moved.byteLength > 0 ? moved : undefined;
  } catch {
    return undefined;
  }
}
