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
    return new Profile(
      device,
      launches.map(({ name, bytes }, place) => measured(name, times[place]!, bytes)),
    );
  }

  /** A table with one row for each name, the slowest first. */
  toString(): string {
    const totals = new Map<string, { calls: number; milliseconds: number; bytes: number }>();
    for (const { name, milliseconds, bytes } of this.kernels) {
      const total = totals.get(name) ?? { calls: 0, milliseconds: 0, bytes: 0 };
      totals.set(name, {
        calls: total.calls + 1,
        milliseconds: total.milliseconds + milliseconds,
        bytes: total.bytes + bytes,
      });
    }
    const line = (cells: readonly (string | number)[], name: string): string =>
      `${cells.map((cell) => String(cell).padStart(13)).join('')}  ${name}`;
    const rows = [...totals]
      .sort(([, a], [, b]) => b.milliseconds - a.milliseconds)
      .map(([name, { calls, milliseconds, bytes }]) =>
        line(
          [
            calls,
            (1000 * milliseconds).toFixed(1),
            bytes,
            measured(name, milliseconds, bytes).gigabytesPerSecond.toFixed(1),
          ],
          name,
        ),
      );
    return [
      `${this.kernels.length} kernels on ${this.device}`,
      line(['launches', 'µs', 'bytes', 'GB/s'], 'kernel'),
      ...rows,
    ].join('\n');
  }

  /** JSON for `chrome://tracing` and Perfetto. The kernels stand end to end: the gaps between them are not measured. */
  toChromeTrace(): string {
    let end = 0;
    const events = this.kernels.map(({ name, milliseconds, bytes, gigabytesPerSecond }) => {
      const ts = end;
      end += 1000 * milliseconds;
      return {
        name,
        cat: 'kernel',
        ph: 'X',
        pid: 0,
        tid: 0,
        ts,
        dur: 1000 * milliseconds,
        args: { bytes, gigabytesPerSecond },
      };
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
