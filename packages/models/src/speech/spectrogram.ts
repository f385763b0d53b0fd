/** Whisper's input: the logarithm of the power in bands of the mel scale. */
import { FormatError, type DeviceBuffer } from '@custos/core';
import { stft } from '@custos/core/fft';
import type { Config } from '../architectures/config.js';
import type { Sound } from './sound.js';

/** In powers of ten, below the loudest value. */
const RANGE = 8;

/** Slaney's scale: linear up to 1 kHz, and logarithmic from there. */
const toHertz = (mel: number): number => (mel < 15 ? (mel * 200) / 3 : 1000 * 6.4 ** ((mel - 15) / 27));
const HIGHEST_MEL = 15 + (27 * Math.log(8)) / Math.log(6.4);

/** Triangles of equal area up to 8 kHz, as `[mels, bins]`. */
function melFilters(mels: number, bins: number, rate: number): Float32Array {
  const edge = (place: number): number => toHertz((HIGHEST_MEL * place) / (mels + 1));
  return Float32Array.from({ length: mels * bins }, (_, place) => {
    const [mel, hertz] = [Math.floor(place / bins), ((place % bins) * rate) / 2 / (bins - 1)];
    const [low, peak, high] = [edge(mel), edge(mel + 1), edge(mel + 2)];
    return (Math.max(0, Math.min((hertz - low) / (peak - low), (high - hertz) / (high - peak))) * 2) / (high - low);
  });
}

export class Spectrogram {
  readonly rate: number;
  readonly #hop: number;
  readonly #frameLength: number;

  /** `frames` is the length of the model's window. */
  constructor(
    config: Config,
    readonly mels: number,
    readonly frames: number,
  ) {
    config.expect({ dither: 0, do_normalize: false, padding_value: 0, padding_side: 'right' });
    [this.rate, this.#hop, this.#frameLength] = [
      config.size('sampling_rate', 16000),
      config.size('hop_length', 160),
      config.size('n_fft', 400),
    ];
    const given = [config.size('feature_size', 80), (config.size('chunk_length', 30) * this.rate) / this.#hop];
    if (given[0] !== mels || given[1] !== frames)
      throw new FormatError(
        `${config.where} gives ${given.join(' bands of ')} frames, and the model takes ${mels} of ${frames}`,
      );
  }

  /** A sound shorter than a window is filled up with silence. */
  framesOf(sound: Sound): number {
    return Math.max(this.frames, Math.floor(sound.length / this.#hop));
  }

  /** The samples of a window's frames. The sound is reflected at its ends. */
  samplesFrom(sound: Sound, frame: number): Float32Array {
    const last = Math.max(sound.length, this.frames * this.#hop) - 1;
    const first = frame * this.#hop - (this.#frameLength >> 1);
    const samples = new Float32Array((this.frames - 1) * this.#hop + this.#frameLength);
    for (let i = 0; i < samples.length; i++) samples[i] = sound.at(last - Math.abs(last - Math.abs(first + i)));
    return samples;
  }

  /** From such samples to `[frames, mels]`. */
  logPower(samples: DeviceBuffer): DeviceBuffer<'f32'> {
    const [{ device }, n] = [samples, this.#frameLength];
    const hann = Float32Array.from({ length: n }, (_, i) => Math.sin((Math.PI * i) / n) ** 2);
    const { real, imag } = stft(samples as DeviceBuffer<'f32'>, {
      n,
      hop: this.#hop,
      window: device.from(hann),
      center: false,
    });
    const bins = real.shape[0]!;
    const filters = device.from(melFilters(this.mels, bins, this.rate), { shape: [this.mels, bins] });
    return real.square().add(imag.square()).T.matmul(filters.T).maximum(1e-10).log10();
  }

  /** Scales a whole sound's values in place. */
  static normalize(values: Float32Array): void {
    const floor = values.reduce((most, value) => Math.max(most, value), -Infinity) - RANGE;
    for (let i = 0; i < values.length; i++) values[i] = (Math.max(values[i]!, floor) + 4) / 4;
  }
}
