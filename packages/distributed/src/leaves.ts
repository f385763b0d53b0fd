/** What a tree may not hold, since the call would give something else than it seems to. */
import { CustosError, DeviceBuffer, Quantized, Scalar } from '@custos/core';

/** The numbers of a class's instance, such as a module, are its settings, and stay. */
export function checkLeaves(name: 'allReduce' | 'broadcast', root: unknown): void {
  const seen = new Set<unknown>();
  const visit = (value: unknown, path: string, inInstance: boolean): void => {
    if (!inInstance && (typeof value === 'number' || typeof value === 'bigint' || value instanceof Scalar))
      throw new CustosError(`${name}: ${path} is a JS number, and only buffers travel. Use device.from`);
    if (name === 'allReduce' && value instanceof Quantized)
      throw new CustosError(`${name}: ${path} is quantised, so its bits cannot be combined. Use dequantize`);
    if (typeof value !== 'object' || value === null || seen.has(value)) return;
    if (value instanceof DeviceBuffer || value instanceof Scalar || ArrayBuffer.isView(value)) return;
    seen.add(value);
    const isCollection = Array.isArray(value) || value instanceof Map || value instanceof Set;
    const isPlain = isCollection || [null, Object.prototype].includes(Object.getPrototypeOf(value) as object | null);
    for (const [key, child] of isCollection ? value.entries() : Object.entries(value))
      visit(child, `${path}.${String(key)}`, inInstance || !isPlain);
  };
  visit(root, 'tree', false);
}
