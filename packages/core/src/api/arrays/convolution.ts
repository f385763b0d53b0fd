/** The convolution of two vectors, in which a tap that hangs over an end adds nothing, even if it is not finite. */
import { isComplex, isFloat } from '../../ir/dtype.js';
import type { DeviceBuffer } from '../buffer.js';
import { complex } from '../complex.js';
import { conv } from '../conv.js';
import { asDType, choose, joinedAlong, workingFloat } from './parts.js';

const joined = (...parts: DeviceBuffer[]): DeviceBuffer => joinedAlong('convolve', parts, 0);

/** Where the signal holds all the taps. */
function inside(signal: DeviceBuffer, taps: DeviceBuffer): DeviceBuffer {
  return conv(signal.reshape([1, 1, -1]), taps.flip().reshape([1, 1, -1])).reshape([-1]);
}

/**
 * Begins with the results past the end, and ends with those ahead of the start. `before` zeros stand in for what the signal
 * lacks, so only finite taps may meet them. The others give an infinity where all their terms have one sign, and else NaN.
 */
function margins(signal: DeviceBuffer, given: DeviceBuffer, before: number): DeviceBuffer {
  const dtype = workingFloat(signal.dtype);
  const [taps, reach] = [asDType(given, dtype), given.size - 1];
  const zeros = signal.device.zeros([before], { dtype: signal.dtype });
  const ends = asDType(joined(signal.slice([-reach]), zeros, signal.slice([0, reach])), dtype);
  const isFinite = taps.isFinite();
  const signs = choose(taps.isInf(), taps.detach().sign(), 0);
  const [sums, votes] = [inside(ends, choose(isFinite, taps, signs)), inside(ends.detach().sign(), signs)];
  const upTo = isFinite.not().cumsum(0, { dtype: 'i32' });
  const voters = joined(upTo.slice(-1).sub(upTo.slice([0, before])), upTo.slice([0, reach]));
  const lost = choose(votes.abs().round().eq(voters), votes.mul(Infinity), NaN);
  return asDType(sums.add(choose(voters.eq(0), 0, lost)), signal.dtype);
}

/** The taps, which are no longer than the signal, hang over its start by up to `before`, and its end by `after <= before`. */
export function convolved(signal: DeviceBuffer, taps: DeviceBuffer, before: number, after: number): DeviceBuffer {
  if (isComplex(signal.dtype)) {
    const part = (a: 'real' | 'imag', b: 'real' | 'imag'): DeviceBuffer => convolved(signal[a], taps[b], before, after);
    const [re, im] = [part('real', 'real').sub(part('imag', 'imag')), part('real', 'imag').add(part('imag', 'real'))];
    return complex(re, im) as unknown as DeviceBuffer;
  }
  if (!isFloat(signal.dtype))
    return signal
      .pad([[before, after]])
      .windows(taps.size)
      .matmul(taps.flip());
  if (before === 0) return inside(signal, taps);
  const outside = margins(signal, taps, before);
  return joined(outside.slice([-before]), inside(signal, taps), outside.slice([0, after]));
}
