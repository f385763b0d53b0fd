import type { TimedLaunch } from '../steps/launcher.js';

export interface KernelProfile {
  readonly name: string;
  readonly milliseconds: number;
  /** The least traffic that the kernel needs: each element that it reads or writes, once. */
  readonly bytes: number;
  readonly gigabytesPerSecond: number;
}

function measured(name: string, milliseconds: number, bytes: number): KernelProfile {
  return { name, milliseconds, bytes, gigabytesPerSecond: milliseconds > 0 ? bytes / milliseconds / 1e6 : 0 };
}

/** The device's time for each kernel, in the order of launch. */
export class Profile {
  private constructor(
    readonly device: string,
    readonly kernels: readonly KernelProfile[],
  ) {}

  /** @internal */
  static async of(device: string, launches: readonly TimedLaunch[]): Promise<Profile> {
    const times = await Promise.all(launches.map((launch) => launch.milliseconds));
    const kernels = launches.map(({ name, bytes }, place) => measured(name, times[place]!, bytes));
    return new Profile(device, kernels);
  }

  /** A table with one row for each name, the slowest first. */
  toString(): string {
    const totals = new Map<string, { calls: number; milliseconds: number; bytes: number }>();
    for (const { name, milliseconds, bytes } of this.kernels) {
      const total = totals.get(name) ?? { calls: 0, milliseconds: 0, bytes: 0 };
      total.calls++;
      total.milliseconds += milliseconds;
      total.bytes += bytes;
      totals.set(name, total);
    }
    const line = (cells: readonly (string | number)[], name: string): string =>
      `${cells.map((cell) => String(cell).padStart(13)).join('')}  ${name}`;
    const slowestFirst = [...totals].sort(([, a], [, b]) => b.milliseconds - a.milliseconds);
    const rows = slowestFirst.map(([name, { calls, milliseconds, bytes }]) => {
      const { gigabytesPerSecond } = measured(name, milliseconds, bytes);
      return line([calls, (1000 * milliseconds).toFixed(1), bytes, gigabytesPerSecond.toFixed(1)], name);
    });
    const title = `${this.kernels.length} kernels on ${this.device}`;
    return [title, line(['launches', 'µs', 'bytes', 'GB/s'], 'kernel'), ...rows].join('\n');
  }

  /** JSON for `chrome://tracing` and Perfetto. The kernels stand end to end: the gaps between them are not measured. */
  toChromeTrace(): string {
    let end = 0;
    const events = this.kernels.map(({ name, milliseconds, bytes, gigabytesPerSecond }) => {
      const [ts, dur] = [end, 1000 * milliseconds];
      end += dur;
      return { name, cat: 'kernel', ph: 'X', pid: 0, tid: 0, ts, dur, args: { bytes, gigabytesPerSecond } };
    });
    return JSON.stringify({
      traceEvents: [{ name: 'process_name', ph: 'M', pid: 0, args: { name: this.device } }, ...events],
    });
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return this.toString();
  }
}
