import type { PassBuilder } from './builder.js';
import { upTo } from './geometry.js';
import type { FieldType } from './parameters.js';

/** Shared memory that is read and written four values at a time. An index is a `u32`, and counts quads. */
export interface SharedQuads {
  load(index: string): string[];
  store(index: string, values: readonly string[]): void;
}

export function sharedQuadArray(builder: PassBuilder, type: FieldType, length: number): SharedQuads {
  const { quads } = builder.dialect;
  if (quads) {
    const vectors = builder.shared(type, length, true);
    return {
      load: (index) => quads.read(builder, `${vectors}[${index}]`),
      store: (index, values) => builder.assign(`${vectors}[${index}]`, quads.of(type, values)),
    };
  }
  // Compilers of C join these accesses, as they know the array's alignment.
  const array = builder.shared(type, 4 * length);
  const element = (index: string, lane: number): string => `${array}[(${index}) * 4u + ${lane}u]`;
  return {
    load: (index) => upTo(4).map((lane) => builder.constant(type, element(index, lane))),
    store: (index, values) => values.forEach((value, lane) => builder.assign(element(index, lane), value)),
  };
}
