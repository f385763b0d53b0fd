/**
 * Gives the even and the odd elements of a temporary a block each, where no access meets both: the parts of a complex
 * array, as a rule. Each then has one writer that fills it, so the fuser can compute it where it is read.
 */
import { BYTES, type DType } from '../ir/dtype.js';
import type { ExpressionKernel, Kernel } from '../ir/kernel.js';
import { Block } from '../memory/block.js';
import type { PlacedLaunch } from './sections.js';
import { isTemporary } from './tracer.js';

/** Those of a gather or a scatter too. */
function stridesOf(kernel: ExpressionKernel, operand: number): number[] {
  const gathers = kernel.nodes.flatMap((node) => (node.op === 'gather' && node.operand === operand ? node.stride : []));
  const scatter = kernel.kind === 'scatter' && kernel.target === operand ? [kernel.stride] : [];
  return [...kernel.operands[operand]!.strides, ...gathers, ...scatter];
}

const isEven = (stride: number): boolean => stride % 2 === 0;

/** Equal kernels stay one object, by which repeats are known. */
const HALVED = new WeakMap<Kernel, Map<string, ExpressionKernel>>();

function withHalvedStrides(kernel: ExpressionKernel, halved: readonly boolean[]): ExpressionKernel {
  const known = HALVED.get(kernel) ?? HALVED.set(kernel, new Map()).get(kernel)!;
  const make = (): ExpressionKernel => ({
    ...kernel,
    ...(kernel.kind === 'scatter' && halved[kernel.target] && { stride: kernel.stride / 2 }),
    operands: kernel.operands.map((operand, place) =>
      halved[place] ? { ...operand, strides: operand.strides.map((stride) => stride / 2) } : operand,
    ),
    nodes: kernel.nodes.map((node) =>
      node.op === 'gather' && halved[node.operand] ? { ...node, stride: node.stride / 2 } : node,
    ),
  });
  return known.get(halved.join()) ?? known.set(halved.join(), make()).get(halved.join())!;
}

/** The blocks in `kept` stay as they are. */
export function withPlanarParts(launches: readonly PlacedLaunch[], kept: ReadonlySet<Block>): readonly PlacedLaunch[] {
  const candidates = new Map<Block, DType>();
  for (const { kernel, places } of launches) {
    kernel.operands.forEach(({ written, dtype }, operand) => {
      const { block, offset } = places[operand]!;
      if (!written || isEven(offset) || !isTemporary(block) || kept.has(block) || block.kind !== undefined) return;
      if (isEven(block.bytes / BYTES[dtype])) candidates.set(block, dtype);
    });
  }
  if (candidates.size === 0) return launches;
  for (const { kernel, places } of launches) {
    places.forEach(({ block, dynamic }, operand) => {
      if (!candidates.has(block)) return;
      const sameDType = kernel.operands[operand]!.dtype === candidates.get(block);
      if (!('nodes' in kernel && sameDType && dynamic === null && stridesOf(kernel, operand).every(isEven)))
        candidates.delete(block);
    });
  }
  const halves = new Map(
    [...candidates.keys()].map((block) => [block, [0, 1].map(() => new Block(null, block.bytes / 2))]),
  );
  return launches.map((launch) => {
    const halved = launch.places.map(({ block }) => halves.has(block));
    if (!halved.includes(true)) return launch;
    const places = launch.places.map((place) => {
      const block = halves.get(place.block)?.[place.offset % 2];
      return block ? { block, offset: Math.floor(place.offset / 2), dynamic: null } : place;
    });
    return { ...launch, kernel: withHalvedStrides(launch.kernel as ExpressionKernel, halved), places };
  });
}
