/** What the tasks that make one pass through a model share. */
import { CustosError, type Compiled, type Device, type DeviceBuffer, type Shape } from '@custos/core';
import { nextTurn } from '../next-turn.js';

/** The longest that a task keeps the event loop waiting, but for one pass through the model on a CPU. */
const TURN_MILLISECONDS = 20;

export interface HostInput {
  readonly data: Int32Array | Uint8Array | Float32Array;
  readonly shape: Shape;
}

type Pass = (...inputs: DeviceBuffer[]) => DeviceBuffer<'f32'>;

/** Runs a function of host data, compiled once for each set of shapes. It owns no buffer across an `await`. */
export class Runner {
  readonly #compiled = new Map<string, { run: Compiled<DeviceBuffer[], DeviceBuffer<'f32'>>; ready: Promise<void> }>();
  #queue: Promise<unknown> = Promise.resolve();
  #turnEnd = 0;
  #nextTurn: Promise<void> | undefined;
  #disposed = false;

  constructor(
    private readonly op: string,
    private readonly device: Device,
    private readonly pass: Pass,
  ) {}

  /** The result's values. Passes take turns, so any number of callers need the memory of one. */
  async run(inputs: readonly HostInput[], signal: AbortSignal | undefined): Promise<Float32Array> {
    const { device } = this;
    const upload = (): DeviceBuffer[] => inputs.map(({ data, shape }) => device.from(data, { shape }));
    const key = inputs.map(({ shape }) => shape).join(' ');
    this.#check(signal);
    if (!this.#compiled.has(key)) {
      const run = device.compile(this.pass, { frozen: true });
      this.#compiled.set(key, { run, ready: device.scope(() => [run.prepare(...upload())])[0]! });
    }
    const { run, ready } = this.#compiled.get(key)!;
    // The call itself reports a failure, and a later one tries again.
    await ready.catch(() => {});
    const result = this.#queue.then(async () => {
      await this.pause(signal);
      return device.scope(() => run(...upload()).read());
    });
    this.#queue = result.catch(() => {});
    return result;
  }

  /** Lets the event loop run if it has waited long, and throws if the work is no longer wanted. */
  async pause(signal: AbortSignal | undefined): Promise<void> {
    // Concurrent calls share a turn. With one each, their turns would follow one another with no I/O between.
    if (performance.now() > this.#turnEnd)
      await (this.#nextTurn ??= nextTurn().then(() => {
        [this.#turnEnd, this.#nextTurn] = [performance.now() + TURN_MILLISECONDS, undefined];
      }));
    this.#check(signal);
  }

  dispose(): void {
    this.#disposed = true;
    for (const { run } of this.#compiled.values()) run.dispose();
    this.#compiled.clear();
  }

  #check(signal: AbortSignal | undefined): void {
    if (this.#disposed) throw new CustosError(`${this.op}: it has been disposed of`);
    signal?.throwIfAborted();
  }
}
