import {
  complex,
  CustosError,
  stack,
  DeviceBuffer,
  ShapeError,
  tree,
  type AnyBuffer,
  type AnyDType,
  type Device,
} from '@custos/core';
import { isComplex, optionsOf, type CollectiveAction, type joinPeers } from '@custos/core/backend';
import { inBuckets } from './buckets.js';
import { checkLeaves } from './leaves.js';
import { reduce, summable, type ReduceOp } from './reductions.js';
import type { World } from './world.js';

export type { ReduceOp };

/** @internal */
export interface Connection {
  readonly world: World;
  readonly transfer: ReturnType<typeof joinPeers>;
  readonly name: string;
}

const OPS = ['sum', 'mean', 'max', 'min'];

const show = ({ dtype, shape }: DeviceBuffer): string => `${dtype} [${shape.join(', ')}]`;

/**
 * The ranks of a job, as one of them sees it. All must make the same collective calls, in the same order. Those return new
 * buffers, in the device's order of work, and compile.
 */
export class Group<D extends Device = Device> {
  readonly rank: number;
  readonly size: number;
  /** What moves the data: `'NCCL'`, `'MPI'`, or `'none'` in a group of one. */
  readonly transport: string;
  readonly #connection: Connection | undefined;

  /** @internal */
  constructor(
    readonly device: D,
    connection?: Connection,
  ) {
    this.#connection = connection;
    this.rank = connection?.world.rank ?? 0;
    this.size = connection?.world.size ?? 1;
    this.transport = connection?.name ?? 'none';
  }

  /** Combines each buffer of a tree over the ranks, element by element. All get the same bits. */
  allReduce<Tree>(buffers: Tree, options?: { readonly op?: ReduceOp }): Tree {
    const name = 'allReduce';
    const { op = 'sum' } = optionsOf(name, options, ['op']);
    if (!OPS.includes(op)) throw new CustosError(`${name}: op is 'sum', 'mean', 'max' or 'min', not '${String(op)}'`);
    return this.#eachBucket(name, `${name} (${op})`, buffers, (x, description) =>
      reduce(x, op, this.size, (part, action) => this.#send(part, name, description, { name: action })),
    );
  }

  /** Gives every rank the root's values. The others pass buffers of the same shapes and dtypes. */
  broadcast<Tree>(buffers: Tree, options?: { readonly root?: number }): Tree {
    const name = 'broadcast';
    const root = this.#checkRank(name, 'root', optionsOf(name, options, ['root']).root ?? 0);
    return this.#eachBucket(name, `${name} from rank ${root}`, buffers, (x, description) =>
      this.#send(x, name, description, { name, root }),
    );
  }

  /** The ranks' buffers, joined along axis 0. Those without an axis give a vector. */
  allGather<T extends AnyDType>(x: DeviceBuffer<T>): DeviceBuffer<T>;
  allGather(x: DeviceBuffer): AnyBuffer {
    const name = 'allGather';
    const [rows = 1, ...rest] = this.#checkBuffer(name, x).shape;
    const all = this.#send(x, name, `${name} of ${show(x)}`, { name: 'gather' }, [this.size, ...x.shape]);
    return all.reshape([this.size * rows, ...rest]);
  }

  /** This rank's rows of the sum over the ranks. */
  reduceScatter<T extends AnyDType>(x: DeviceBuffer<T>): DeviceBuffer<T extends 'bool' ? 'i32' : T>;
  reduceScatter(x: DeviceBuffer): AnyBuffer {
    const name = 'reduceScatter';
    const [rows, ...rest] = this.#checkBuffer(name, x).shape;
    if (rows === undefined || rows % this.size !== 0)
      throw new ShapeError(
        `${name}: axis 0 must divide among the ${this.size} ranks, which that of ${show(x)} does not`,
      );
    const part = [rows / this.size, ...rest];
    return this.#send(
      summable(x).reshape([this.size, ...part]),
      name,
      `${name} of ${show(x)}`,
      { name: 'scatter' },
      part,
    );
  }

  /** Sends `x` to one rank, and gives what another sent. Every rank calls it, and `from` must name the one that sends to it. */
  exchange<B extends AnyBuffer>(x: B, peers: { readonly to: number; readonly from: number }): B;
  exchange(x: DeviceBuffer, peers: { readonly to: number; readonly from: number }): AnyBuffer {
    const name = 'exchange';
    const given = optionsOf(name, peers, ['to', 'from']);
    const [to, from] = [this.#checkRank(name, 'to', given.to), this.#checkRank(name, 'from', given.from)];
    return this.#send(x, name, `${name} of ${show(this.#checkBuffer(name, x))}`, { name, to, from });
  }

  /** Resolves once every rank has called it, and its device has ended the work so far. */
  async barrier(): Promise<void> {
    await this.device.sync();
    await this.#connection?.world.meet('barrier');
  }

  /** Disposes of the device. It waits for no other rank. */
  dispose(): void {
    this.device.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  #send(x: DeviceBuffer, name: string, description: string, action: CollectiveAction, shape = x.shape): DeviceBuffer {
    if (!this.#connection) return x.reshape(shape).clone();
    if (isComplex(x.dtype)) {
      return this.device.scope(() => {
        const parts = this.#send(stack([x.real, x.imag], -1), name, description, action, [...shape, 2]);
        return complex(parts.slice('...', 0), parts.slice('...', 1));
      }) as never;
    }
    if (x.size > 0) return this.#connection.transfer(x, name, description, action);
    // The ranks must still compare their calls.
    this.#connection.transfer(this.device.zeros([1]), name, description, { name: 'sum' });
    return x.reshape(shape).clone();
  }

  #eachBucket<Tree>(
    name: 'allReduce' | 'broadcast',
    call: string,
    buffers: Tree,
    send: (x: DeviceBuffer, description: string) => DeviceBuffer,
  ): Tree {
    if (buffers instanceof DeviceBuffer)
      return send(this.#checkBuffer(name, buffers), `${call} of ${show(buffers)}`) as Tree;
    const entries = Object.entries(tree.flatten(buffers)) as [string, DeviceBuffer][];
    if (entries.length === 0) throw new CustosError(`${name}: needs a buffer, or a tree that holds some`);
    checkLeaves(name, buffers);
    const leaves = entries.map(([, x]) => this.#checkBuffer(name, x));
    const heading = `${call} of a tree`;
    const whole = [heading, ...entries.map(([key, x]) => `${JSON.stringify(key)}: ${show(x)}`)].join('\n');
    const results = this.device.scope(() =>
      inBuckets(leaves, (x, message) => send(x, message === 0 ? whole : heading)),
    );
    const resultOf = new Map(leaves.map((x, place) => [x, results[place]!]));
    return tree.map((x) => resultOf.get(x as DeviceBuffer)!, buffers) as Tree;
  }

  #checkBuffer(name: string, x: DeviceBuffer): DeviceBuffer {
    if (x instanceof DeviceBuffer && x.device === this.device) return x;
    throw new CustosError(`${name}: needs a buffer on group.device`);
  }

  #checkRank(name: string, option: string, rank: number | undefined): number {
    if (Number.isInteger(rank) && rank! >= 0 && rank! < this.size) return rank!;
    throw new CustosError(`${name}: ${option} is a rank, from 0 to ${this.size - 1}, not ${String(rank)}`);
  }
}
