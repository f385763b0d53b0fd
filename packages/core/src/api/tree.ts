import { CustosError } from '../ir/errors.js';
import { Handle } from '../runtime/handle.js';
import { refuseAsync } from '../runtime/refusals.js';
import { mapLeaves, matchingBuffers, withBuffers } from '../runtime/trees.js';
import type { BufferIn, Mapped } from './types.js';

/** Over the buffers of nested arrays, maps, records and instances. Other values stay as they are. */
export const tree = {
  /** A copy of `first`, with what `fn` gives for each buffer and for those at the same place in the others. */
  map<Tree, Others extends unknown[], Result>(
    fn: (buffer: BufferIn<Tree>, ...others: { [Place in keyof Others]: BufferIn<Others[Place]> }) => Result,
    first: Tree,
    ...others: Others
  ): Mapped<Tree, Result> {
    if (typeof fn !== 'function') refuseAsync('tree.map', fn);
    const lists = others.map((other, place) => matchingBuffers('tree.map', first, other, `tree ${place + 1}`));
    return withBuffers('tree.map', first, (place, buffer) =>
      (fn as (...buffers: Handle[]) => Result)(buffer, ...lists.map((list) => list[place]!)),
    ) as never;
  },

  /** The buffers, under their keys joined by dots, as in `'layers.0.weight'`. */
  flatten<Tree>(root: Tree): Record<string, BufferIn<Tree>> {
    const found = new Map<string, BufferIn<Tree>>();
    mapLeaves('tree.flatten', root, (leaf, keys) => {
      if (!(leaf instanceof Handle)) return;
      const key = keys.map(String).join('.');
      if (found.has(key)) throw new CustosError(`tree.flatten: two buffers have the key '${key}'; rename one`);
      found.set(key, leaf as BufferIn<Tree>);
    });
    return Object.fromEntries(found);
  },
};
