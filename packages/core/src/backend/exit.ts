/** `process.exit` and an uncaught exception run no clean-up of addons, and unload a driver whose threads are at work. */

interface ExitingProcess {
  on(event: 'exit', listener: () => void): void;
  off(event: 'exit', listener: () => void): void;
}

const { process } = globalThis as { process?: ExitingProcess };
const duties = new Set<() => void>();
let collected: FinalizationRegistry<() => void> | undefined;

function runAll(): void {
  for (const duty of duties) {
    try {
      duty();
    } catch {
      // A lost device has no work left, and the program's own exit status must stand.
    }
  }
}

function cancel(duty: () => void): void {
  if (duties.delete(duty) && duties.size === 0) process?.off('exit', runAll);
}

/**
 * Calls `finish` as a Node process or worker ends, unless `target` has been collected or the returned function has been
 * called. `finish` must not hold `target`.
 */
export function atExit<T extends object>(target: T, finish: (target: T) => void): () => void {
  const weak = new WeakRef(target);
  const duty = (): void => {
    const alive = weak.deref();
    if (alive) finish(alive);
  };
  if (duties.size === 0) process?.on('exit', runAll);
  duties.add(duty);
  (collected ??= new FinalizationRegistry(cancel)).register(target, duty);
  return () => cancel(duty);
}
