/** This process among the ranks. MPI starts once in a process, and ends with it. */
import { setTimeout as sleep } from 'node:timers/promises';
import { isMainThread } from 'node:worker_threads';
import { CustosError, DeviceError, DeviceUnavailableError } from '@custos/core';
import { BYTES, isFloat, messageOf, type DType } from '@custos/core/backend';
import { ACTIONS, loadAddon, type Addon, type Disagreement, type Plan } from './addon.js';
import type { Launcher } from './launcher.js';

export interface PlanOptions {
  readonly dtype?: DType;
  readonly bytes?: number;
  readonly root?: number;
  readonly to?: number;
  readonly from?: number;
}

const NOTHING = new Uint8Array(0);

/** A description has the call in its first line, and a line for each buffer of a tree. */
function disagreement({ ranks, texts }: Disagreement): CustosError {
  const lines = texts.map((text) => text.split('\n'));
  const longer = lines[0]!.length > lines[1]!.length ? lines[0]! : lines[1]!;
  const place = longer.findIndex((_, line) => lines[0]![line] !== lines[1]![line]);
  const [a, b] = lines.map(
    (own, i) => `rank ${ranks[i]} is at ${own[0]}${place > 0 ? `, with ${own[place] ?? 'no more'}` : ''}`,
  );
  return new CustosError(`The ranks disagree: ${a}; ${b}. All must make the same collective calls, in the same order`);
}

export class World {
  static #started: World | undefined;
  readonly rank: number;
  readonly size: number;
  readonly localRank: number;
  #failure: CustosError | undefined;

  private constructor(private readonly addon: Addon) {
    [this.rank, this.size, this.localRank] = this.#checked(() => addon.init());
    process.on('exit', (status) => this.#end(status));
  }

  /** MPICH's launcher overlooks a rank that fails before MPI has started, and the others would wait for it for ever. */
  static guardStart(): void {
    if (!process.env.PMI_FD || !isMainThread) return;
    process.on('exit', (status) => status !== 0 && !World.#started && loadAddon().endBySignal());
  }

  static under(launcher: Launcher): World {
    if (!isMainThread)
      throw new DeviceUnavailableError('join: a rank is a whole process, so call it on the main thread');
    const world = (World.#started ??= new World(withMpi(launcher)));
    if (world.rank === launcher.rank && world.size === (launcher.size ?? world.size)) return world;
    throw (world.#failure = new DeviceUnavailableError(
      `join: ${launcher.name} made this process rank ${launcher.rank}${launcher.size ? ` of ${launcher.size}` : ''}, but MPI takes it for ` +
        `rank ${world.rank} of ${world.size}. ${launcher.advice}. Under Slurm, pass the --mpi option that the library was built for`,
    ));
  }

  /** Sizes and types are compared along with the description. */
  plan(description: string, action: (typeof ACTIONS)[number] = 'nothing', options: PlanOptions = {}): Plan {
    const { dtype = 'i32', bytes = 0, root = 0, to = -1, from = -1 } = options;
    const key = `${description}\n${action} of ${bytes} bytes of ${dtype} at ${root}`;
    const text = to < 0 ? key : key.replace(/$/m, ` to rank ${to} and from rank ${from}`);
    const type = (BYTES[dtype] === 8 ? 2 : 0) + Number(isFloat(dtype));
    return this.addon.plan({ action: ACTIONS.indexOf(action), type, bytes, root, to, from, key, text });
  }

  run(plan: Plan, input: Uint8Array = NOTHING, output: Uint8Array = NOTHING): void {
    this.#checked(() => this.addon.run(plan, input, output));
  }

  /** Runs it on the addon's thread. The function that it gives waits for the end, and must be called. */
  start(plan: Plan, input: Uint8Array, output: Uint8Array): () => void {
    const held = { ticket: this.#checked(() => this.addon.start(plan, input, output)), input, output };
    return () => this.#checked(() => this.addon.finish(held.ticket));
  }

  /** Leaves the event loop free. */
  async meet(description: string): Promise<void> {
    const ticket = this.#checked(() => this.addon.start(this.plan(description), NOTHING, NOTHING));
    while (!this.addon.isFinished(ticket)) await sleep(1);
    this.#checked(() => this.addon.finish(ticket));
  }

  /** What each rank gives. All have one length. */
  gather(description: string, own: Uint8Array): Uint8Array[] {
    const [bytes, all] = [own.length, new Uint8Array(own.length * this.size)];
    this.run(this.plan(description, 'gather', { bytes }), own, all);
    return Array.from({ length: this.size }, (_, rank) => all.subarray(rank * bytes, (rank + 1) * bytes));
  }

  #checked<T>(call: () => T): T {
    try {
      return call();
    } catch (error) {
      const isDisagreement = 'ranks' in (error as object);
      throw (this.#failure ??= isDisagreement
        ? disagreement(error as Disagreement)
        : new DeviceError(`MPI: ${messageOf(error)}`));
    }
  }

  /** A rank that ends well while another waits for it has disagreed with that one. */
  #end(status: number): void {
    try {
      if (status === 0 && !this.#failure) this.run(this.plan('the end of its program'));
    } catch (error) {
      console.error(messageOf(error));
      status = process.exitCode = 1;
    }
    this.addon.end(status);
  }
}

function withMpi({ name, libraries, advice }: Launcher): Addon {
  // UCX, which MPI may load, patches the process's memory functions while V8's threads use them, which can crash it.
  // It also takes the signal that V8 needs for WebAssembly.
  process.env.UCX_MEM_EVENTS ??= 'no';
  process.env.UCX_ERROR_SIGNALS ??= '';
  const addon = loadAddon();
  const failures: string[] = [];
  for (const path of libraries) {
    try {
      addon.load(path);
      return addon;
    } catch (error) {
      failures.push(messageOf(error));
    }
  }
  throw new DeviceUnavailableError(
    `join: ${name} started this process, but MPI did not load (${failures.join('; ')}). ${advice}`,
  );
}
