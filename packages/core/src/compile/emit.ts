/** Writes a finished group as one kernel description. */
import { KernelBuilder, type NodeId } from '../ir/builder.js';
import { MAX_ALIGN, type Kernel } from '../ir/kernel.js';
import { allAxes, pick } from '../ir/shape.js';
import type { Block } from '../memory/block.js';
import { stridesOver, throughMap, type Access } from './access.js';
import type { Group, Member } from './group.js';
import type { Launch, Place, TracedScalar } from './tracer.js';

const MOST_NAMES = 12;

function fusedName(members: readonly Member[]): string {
  const names = [...new Set(members.map(({ fusable }) => fusable.name))];
  return [...names.slice(0, MOST_NAMES), ...(names.length > MOST_NAMES ? ['…'] : [])].join(', ');
}

/** `null` when nothing that the group stores is read. */
export function emit(group: Group, isRead: (block: Block) => boolean): Launch | null {
  // Without some of its stores, a reduction's other stores might no longer need its rows.
  const stores = group.stores.filter(({ block }) => group.domain.reduced.length > 0 || isRead(block)).reverse();
  if (stores.length === 0) return null;
  const { shape, reduced } = group.domain;
  const order = [...allAxes(shape.length).filter((axis) => !reduced.includes(axis)), ...reduced];
  const ordered = (strides: readonly number[]): number[] => pick(stridesOver(shape, strides), order);

  const b = new KernelBuilder<Place, TracedScalar>();
  const operands = new Map<Access, number>();
  const operandOf = (access: Access, written: boolean): number => {
    const { block, offset, dynamic, dtype, strides } = access;
    if (!operands.has(access)) {
      // The true alignment depends on where each call's arguments lie.
      operands.set(
        access,
        b.addOperand({ block, offset, dynamic }, { dtype, strides: ordered(strides), align: MAX_ALIGN, written }),
      );
    }
    return operands.get(access)!;
  };
  const scalars = new Map<string, NodeId>();
  const values = new Map<Member, NodeId[]>();
  const resultOf = (member: Member): NodeId => {
    const { kernel } = member;
    return values.get(member)![kernel.kind === 'scatter' ? kernel.value : kernel.stores[0]!.node]!;
  };

  const members = group.members.toReversed();
  for (const member of members) {
    const own: NodeId[] = [];
    values.set(member, own);
    for (const node of member.kernel.nodes) {
      const args = node.args.map((arg) => own[arg]!);
      if ('operand' in node) {
        const load = member.loads[node.operand]!;
        own.push(load.from ? resultOf(load.from) : b.add({ ...node, args, operand: operandOf(load, false) }));
      } else if (node.op === 'scalar') {
        const scalar = member.fusable.scalars[node.slot]!;
        if (!scalars.has(scalar.key)) scalars.set(scalar.key, b.addScalar(scalar, node.type));
        own.push(scalars.get(scalar.key)!);
      } else if (node.op === 'position') {
        const { shift, strides } = throughMap(member.map, node.strides);
        own.push(b.position(node.type, ordered(strides), node.start + shift));
      } else {
        own.push(b.add({ ...node, args }));
      }
    }
  }

  const root = stores.at(-1)!.member;
  const targets = stores.map((store) => operandOf(store, true));
  const index = root.kernel.kind === 'scatter' ? [values.get(root)![root.kernel.index]!] : [];
  const pruned = b.prune([...stores.map(({ member }) => resultOf(member)), ...index]);
  const written = targets.map((target, place) => ({ operand: pruned.operand(target), node: pruned.roots[place]! }));
  const base = { shape: pick(shape, order), operands: pruned.operands, scalars: pruned.scalars, nodes: pruned.nodes };
  let kernel: Kernel;
  if (root.kernel.kind === 'scatter') {
    kernel = { ...root.kernel, ...base, target: written[0]!.operand, value: written[0]!.node, index: pruned.roots[1]! };
  } else if (reduced.length > 0) {
    kernel = { kind: 'reduce', ...base, keptAxes: shape.length - reduced.length, stores: written };
  } else {
    kernel = { kind: 'map', ...base, stores: written };
  }
  return { name: fusedName(members), kernel, places: pruned.sources, scalars: pruned.scalarSources };
}
