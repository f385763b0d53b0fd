/** Samples at another rate, through a windowed sinc. */

const ZERO_CROSSINGS = 24;
/** Of the lower Nyquist frequency. The filter has fallen silent by that frequency itself. */
const CUTOFF = 0.9;

export interface Sound {
  readonly length: number;
  /** 0 outside the sound. */
  at(index: number): number;
}

const gcd = (a: number, b: number): number => (b === 0 ? a : gcd(b, a % b));

export function soundAt(rate: number, samples: ArrayLike<number>, ownRate: number): Sound {
  if (rate === ownRate) return { length: samples.length, at: (index) => samples[index] ?? 0 };
  const [up, down] = [rate / gcd(rate, ownRate), ownRate / gcd(rate, ownRate)];
  const band = CUTOFF * Math.min(1, up / down);
  const reach = Math.ceil(ZERO_CROSSINGS / band);
  const tapsFor = (phase: number): Float32Array =>
    Float32Array.from({ length: 2 * reach }, (_, tap) => {
      const distance = tap - reach + 1 - phase / up;
      const [angle, turn] = [Math.PI * band * distance, (Math.PI * distance) / reach];
      const blackman = 0.42 + 0.5 * Math.cos(turn) + 0.08 * Math.cos(2 * turn);
      return band * blackman * (angle === 0 ? 1 : Math.sin(angle) / angle);
    });
  const filters = new Array<Float32Array | undefined>(up);
  const length = Math.ceil((samples.length * up) / down);
  const at = (index: number): number => {
    if (index < 0 || index >= length) return 0;
    const [first, phase] = [Math.floor((index * down) / up) - reach + 1, (index * down) % up];
    const taps = (filters[phase] ??= tapsFor(phase));
    let sum = 0;
    for (let tap = Math.max(0, -first), end = Math.min(taps.length, samples.length - first); tap < end; tap++)
      sum += taps[tap]! * samples[first + tap]!;
    return sum;
  };
  return { length, at };
}
