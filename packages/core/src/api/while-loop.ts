import { CustosError, showValue } from '../ir/errors.js';
import type { Handle } from '../runtime/handle.js';
import { checkNoMore, optionsOf } from '../runtime/options.js';
import { dispose, inScope, keep, unkeep } from '../runtime/ownership.js';
import { refuseAsync } from '../runtime/refusals.js';
import { buffersOf } from '../runtime/trees.js';
import type { View } from '../steps/view.js';
import { Branch, ReadOnly } from '../transforms/branch.js';
import type { DeviceBuffer } from './buffer.js';
import type { AnyBuffer, Mapped } from './types.js';
import { where } from './combine.js';
import { choose, truthOf } from './cond.js';
import { Generators } from './rng.js';

export interface WhileLoopOptions {
  /** The loop ends after this many steps, whatever the test says. */
  readonly maxSteps?: number | undefined;
}

/** Steps are queued in runs of a quarter of those so far, within these bounds. At most one run is wasted. */
const [SHORTEST_RUN, LONGEST_RUN] = [4, 128];

/**
 * What `while (await test(state).item()) state = body(state)` gives, without waiting for the device at each step. `body`
 * may run past the end, unseen, so it may not write, or draw from an `Rng` that is not in the state.
 */
export function whileLoop<State>(
  test: (state: State) => DeviceBuffer,
  body: (state: State) => NoInfer<Mapped<State, AnyBuffer>>,
  init: State,
  options?: WhileLoopOptions,
  ...extra: []
): Promise<{ state: State; steps: number }> {
  const op = 'whileLoop';
  checkNoMore(op, 4, extra);
  for (const fn of [test, body]) refuseAsync(op, fn);
  const { maxSteps = Infinity } = optionsOf(op, options, ['maxSteps']);
  if (!(Number.isInteger(maxSteps) || maxSteps === Infinity) || maxSteps < 0)
    throw new CustosError(`${op}: maxSteps is a whole number, 0 or more, not ${showValue(maxSteps)}`);
  const [first] = buffersOf(op, init) as DeviceBuffer[];
  if (!first) throw new CustosError(`${op}: needs a buffer in its state`);
  const { runtime, device } = first;
  if (runtime.context !== runtime.plain) {
    throw new CustosError(
      `${op}: it waits for the device, so it cannot run under compile, vmap, scan, cond or a gradient. Use scan with a ` +
        'length, and cond to leave the state as it is once the test fails',
    );
  }
  const why = `${op} may run past its end, so it may not write to a buffer from outside, or draw from an outside Rng. Put what changes in the state, and return new buffers`;
  const generators = new Generators(op, init);
  const drawn = [...generators.states.values()];
  const mayDraw = ({ block }: View): boolean => drawn.some(({ view }) => view.block === block);
  type Progress = readonly [state: State, taken: DeviceBuffer];
  const step = ([state, count]: Progress): Progress =>
    runtime.settling((context) => {
      const tested = runtime.within(new ReadOnly(context, why), () => test(state));
      const taken = truthOf(op, runtime, context, tested);
      const before = drawn.map((words) => words.clone());
      const next = runtime.within(new ReadOnly(new Branch(context, taken), why, mayDraw), () =>
        body(generators.into(state)),
      );
      generators.check(next);
      const isTaken = runtime.borrow<DeviceBuffer>(taken);
      drawn.forEach((words, place) => words.assign(where(isTaken, words, before[place]!)));
      return [choose(op, runtime, context, taken, next, state, "the body's result") as State, count.add(isTaken)];
    });

  const run = async (): Promise<{ state: State; steps: number }> => {
    let [state, steps] = [init, 0];
    let owned: Handle[] = [];
    try {
      for (let isDone = maxSteps === 0; !isDone;) {
        const planned = Math.min(Math.max(SHORTEST_RUN, Math.floor(steps / 4)), LONGEST_RUN, maxSteps - steps);
        let progress: Progress | undefined;
        for (let i = 0; i < planned; i++) {
          progress = inScope(runtime, `the end of the ${op} step that made it`, () =>
            step(progress ?? [state, device.zeros([], { dtype: 'i32' })]),
          );
          owned.forEach(dispose);
          owned = buffersOf(op, progress).map(keep);
        }
        state = progress![0];
        const taken = Number(await progress![1].item());
        steps += taken;
        isDone = taken < planned || steps === maxSteps;
      }
      // All but the count, which is last, is the caller's now.
      owned.splice(0, owned.length - 1).forEach(unkeep);
      return { state: generators.into(state), steps };
    } finally {
      owned.forEach(dispose);
    }
  };
  return run();
}
