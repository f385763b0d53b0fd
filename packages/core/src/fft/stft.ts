import { checkBuffers, checkChoice, composed } from '../api/arrays/parts.js';
import type { DeviceBuffer } from '../api/buffer.js';
import { isComplex, isHalf, type AnyDType } from '../ir/dtype.js';
import { ShapeError, showValue } from '../ir/errors.js';
import { showShape } from '../ir/shape.js';
import { checkNoMore, optionsOf } from '../runtime/options.js';
import { fft, rfft, type Norm, type SpectrumOf } from './functions.js';

export interface StftOptions {
  /** The samples of a frame. */
  readonly n: number;
  /** From one frame to the next. A quarter of `n` by default. */
  readonly hop?: number | undefined;
  /** What each frame is multiplied by. One that is shorter lies in the frame's middle. None by default. */
  readonly window?: DeviceBuffer | undefined;
  /** Whether frame `t` lies around sample `t × hop`, as by default, or begins there. */
  readonly center?: boolean | undefined;
  /** What lies past the ends, with `center`. `'reflect'` by default. */
  readonly padMode?: 'reflect' | 'constant' | 'edge' | 'wrap' | undefined;
  readonly norm?: Norm | undefined;
}

const OP = 'stft';

/**
 * The spectra of overlapping frames along the last axis, as PyTorch's: `[..., frequencies, frames]`. A real signal gives
 * the frequencies of `rfft`, and a complex one all.
 */
export function stft<T extends AnyDType>(
  x: DeviceBuffer<T>,
  options: StftOptions,
  ...extra: []
): DeviceBuffer<SpectrumOf<T>> {
  checkNoMore(OP, 2, extra);
  checkBuffers(OP, [x]);
  const given = optionsOf(OP, options, ['n', 'hop', 'window', 'center', 'padMode', 'norm']) as StftOptions;
  const {
    n,
    hop = Math.max(1, Math.floor(n / 4)),
    window,
    center = true,
    padMode = 'reflect',
    norm = 'backward',
  } = given;
  for (const [name, count] of Object.entries({ n, hop })) {
    if (!Number.isSafeInteger(count) || count < 1)
      throw new ShapeError(`${OP}: ${name} is a whole number of samples, 1 or more, not ${showValue(count)}`);
  }
  checkChoice(OP, 'padMode', padMode, ['reflect', 'constant', 'edge', 'wrap']);
  checkChoice(OP, 'norm', norm, ['backward', 'ortho', 'forward']);
  const margin = center ? Math.floor(n / 2) : 0;
  const samples = x.shape.at(-1) ?? 0;
  if (samples === 0 || samples + 2 * margin < n)
    throw new ShapeError(`${OP}: the last axis of ${showShape(x.shape)} is too short for a frame of ${n}`);

  return composed(OP, window === undefined ? [x] : [x, window], () => {
    const signal = (isHalf(x.dtype as never) ? x.cast('f32') : x) as DeviceBuffer;
    const widths = x.shape.map((_, axis) => (axis === x.shape.length - 1 ? [margin, margin] : [0, 0]));
    let frames = (margin > 0 ? signal.pad(widths, { mode: padMode }) : signal).windows(n, { step: hop });
    if (window !== undefined) {
      if (window.shape.length !== 1 || window.size > n)
        throw new ShapeError(
          `${OP}: the window is a vector of up to ${n} values, not of shape ${showShape(window.shape)}`,
        );
      const before = Math.floor((n - window.size) / 2);
      frames = frames.mul(window.size === n ? window : window.pad([before, n - window.size - before]));
    }
    return (isComplex(frames.dtype) ? fft(frames, { norm }) : rfft(frames, { norm })).mT;
  });
}
