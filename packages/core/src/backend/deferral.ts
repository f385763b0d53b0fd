/** Puts work of the host into the order of a backend that cannot block. */
import type { Backend, Command } from './contract.js';

/** What the work may use. It acts at once, ahead of all that waits. */
export type Immediate = Pick<Backend, 'read' | 'write'>;

const copyOf = ({ program, buffers, offsets, scalars, scratch }: Command): Command => ({
  program,
  buffers: [...buffers],
  offsets: [...offsets],
  scalars: [...scalars],
  scratch,
});

/**
 * Gives a function that queues work. Until that has settled, the backend's later calls wait their turn. A failure ends
 * the device's use: all later calls but those that free throw it. The backend must not have compiled anything yet.
 */
export function deferralOf(backend: Backend): (work: (now: Immediate) => Promise<void>) => void {
  let [last, waiting] = [Promise.resolve(), 0];
  let failure: { readonly error: unknown } | undefined;
  const check = (): void => {
    if (failure) throw failure.error;
  };
  /** A method whose turn has come may call others. */
  let inTurn = false;
  const isClear = (): boolean => waiting === 0 || inTurn;
  const takeTurn = (work: () => unknown): unknown => {
    inTurn = true;
    try {
      return work();
    } finally {
      inTurn = false;
    }
  };
  const enqueue = (work: () => unknown): void => {
    waiting++;
    last = last
      .then(() => takeTurn(work))
      .catch((error: unknown) => (failure ??= { error }))
      .then(() => void waiting--);
  };

  type Method<A extends unknown[], R> = (...args: A) => R;
  const freeing =
    <A extends unknown[]>(method: Method<A, void>): Method<A, void> =>
    (...args) =>
      isClear() ? method(...args) : enqueue(() => method(...args));
  const working =
    <A extends unknown[], R>(method: Method<A, R>, keep: Method<A, A>): Method<A, R | undefined> =>
    (...args) => {
      check();
      if (isClear()) return method(...args);
      const kept = keep(...args);
      return void enqueue(() => failure ?? method(...kept));
    };
  const asking =
    <A extends unknown[], R>(
      method: Method<A, Promise<R>>,
      keep: Method<A, A> = (...args) => args,
    ): Method<A, Promise<R>> =>
    (...args) => {
      const kept = keep(...args);
      const ask = async (): Promise<R> => (check(), method(...kept));
      return isClear() ? ask() : new Promise((resolve) => enqueue(() => resolve(ask())));
    };
  const lasting = <T extends { dispose(): void }>(thing: T): T =>
    Object.assign(thing, { dispose: freeing(thing.dispose.bind(thing)) });

  const now: Immediate = { read: backend.read.bind(backend), write: backend.write.bind(backend) };
  const [compile, gemm] = [backend.compile.bind(backend), backend.gemm?.bind(backend)];
  const [precompile, record] = [backend.precompile?.bind(backend), backend.record?.bind(backend)];
  backend.write = working(now.write, (ptr, byteOffset, data) => [ptr, byteOffset, data.slice()]);
  backend.submit = working(backend.submit.bind(backend), (commands) => [commands.map(copyOf)]);
  backend.read = asking(now.read);
  backend.timed = asking(backend.timed.bind(backend), (command) => [copyOf(command)]);
  backend.sync = asking(backend.sync.bind(backend));
  backend.free = freeing(backend.free.bind(backend));
  if (backend.setIdle) backend.setIdle = freeing(backend.setIdle.bind(backend));
  backend.compile = (kernel) => lasting(compile(kernel));
  if (gemm) backend.gemm = (kernel) => lasting(gemm(kernel));
  if (precompile) backend.precompile = async (...args) => lasting(await precompile(...args));
  if (record) {
    backend.record = (commands) => {
      const recording = lasting(record(commands));
      recording.replay = working(recording.replay.bind(recording), (a, b, c) => [[...a], [...b], [...c]]);
      return recording;
    };
  }
  lasting(backend);
  return (work) => (check(), enqueue(() => failure ?? work(now)));
}
