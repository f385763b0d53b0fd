import type { HostInput } from './runner.js';

export interface Batch {
  /** For each row that is no padding, its place among the texts. */
  readonly members: readonly number[];
  /** The tokens `[rows, length]`, and each row's count of them. */
  readonly inputs: readonly [HostInput, HostInput];
}

const powerBelow = (base: number, limit: number): number => (limit < base ? 1 : base * powerBelow(base, limit / base));

/**
 * Groups texts of like length into a few shapes. On a CPU padding is dear and a new shape is cheap, and a pass holds up the
 * event loop. On a GPU it is the other way round.
 */
export function* batchesOf(texts: readonly number[][], maxLength: number, onCpu: boolean): Generator<Batch> {
  const mostTokens = onCpu ? 1024 : 16384;
  const padded = (text: number): number => {
    const { length } = texts[text]!;
    const step = Math.max(onCpu ? 8 : 32, powerBelow(2, length) / (onCpu ? 2 : 1));
    return Math.min(Math.ceil(length / step) * step, maxLength);
  };
  const waiting = [...texts.keys()].sort((a, b) => texts[b]!.length - texts[a]!.length);
  while (waiting.length > 0) {
    const length = padded(waiting[0]!);
    const most = powerBelow(2, mostTokens / length);
    const count = waiting.slice(0, most).filter((text) => !onCpu || padded(text) === length).length;
    const rows = onCpu ? powerBelow(2, count) : Math.min(most, powerBelow(4, 4 * count - 1));
    const members = waiting.splice(0, Math.min(rows, count));
    const [ids, lengths] = [new Int32Array(rows * length), new Int32Array(rows).fill(1)];
    members.forEach((text, row) => {
      ids.set(texts[text]!, row * length);
      lengths[row] = texts[text]!.length;
    });
    yield {
      members,
      inputs: [
        { data: ids, shape: [rows, length] },
        { data: lengths, shape: [rows] },
      ],
    };
  }
}
