/** Whisper on the device: one window's encoding, and a cache of the tokens so far. */
import { CustosError, where, type DeviceBuffer } from '@custos/core';
import type { Mode } from '../architectures/model.js';
import type { KeysAndValues, Recall, WhisperForText } from '../architectures/whisper.js';
import { Runner } from '../tasks/runner.js';
import type { Allowed, Rules } from './rules.js';

export class Listener {
  readonly #kept: DeviceBuffer[];
  readonly #encoding: Runner;
  readonly #stepping: Runner;

  constructor(
    private readonly op: string,
    whisper: WhisperForText,
    rules: Rules,
  ) {
    const { device, dtype } = whisper;
    const { encoder, decoder } = whisper.model;
    const mode: Mode = { training: false, dtype };
    const { heads } = decoder.layers[0]!.self_attn.about;
    const size = decoder.embed_tokens.weight.shape[1]! / heads;
    const { heard, cache, biases } = device.scope(() => {
      const empty = (length: number): DeviceBuffer => device.empty([1, heads, length, size], { dtype });
      const pairs = (length: number): KeysAndValues[] => decoder.layers.map(() => [empty(length), empty(length)]);
      const biases = device.from(rules.biases(), { shape: [3, rules.vocabulary] });
      return { heard: pairs(encoder.positions), cache: pairs(decoder.positions), biases };
    });
    this.#kept = [...heard.flat(), ...cache.flat(), biases].map((buffer) => buffer.keep());

    this.#encoding = new Runner(op, device, (features) => {
      const found = decoder.hear(encoder.forward(features!.T.unsqueeze(0), mode)).flat();
      heard.flat().forEach((target, i) => target.assign(found[i]!));
      return device.zeros([1]);
    });
    this.#stepping = new Runner(op, device, (numbers) => {
      const [token, position, bias, textFrom, textTo, timeFrom, timeTo, prefersTime] = numbers!.split(
        8,
      ) as DeviceBuffer<'i32'>[];
      const recall: Recall = (layer, own) => {
        cache[layer]!.forEach((target, i) => target.put(position!, own[i]!, 2));
        return [cache[layer]!, { keyLength: position!.add(1) }];
      };
      const hidden = decoder.forward(token!.unsqueeze(0), position!, mode, recall, heard);
      const logits = whisper.proj_out.forward(hidden).reshape([-1]).cast('f32');
      const ids = device.arange(rules.vocabulary);
      const within = (from: DeviceBuffer, to: DeviceBuffer): DeviceBuffer =>
        where(ids.ge(from).and(ids.lt(to)), logits.add(biases.take(bias!, 0).reshape([-1])), -Infinity);
      const [text, time] = [within(textFrom!, textTo!), within(timeFrom!, timeTo!)];
      const isTime = where(prefersTime!.ne(0), time.logSumExp(), time.max()).gt(text.max());
      return where(logits.isFinite().all(), where(isTime, time.argmax(), text.argmax()).cast('f32'), NaN);
    });
  }

  /** `features` is `[frames, mels]`. */
  async hear(features: Float32Array, shape: readonly number[], signal: AbortSignal | undefined): Promise<void> {
    await this.#encoding.run([{ data: features, shape }], signal);
  }

  /** Takes in a token, and gives the best next one. */
  async next(token: number, position: number, allowed: Allowed, signal: AbortSignal | undefined): Promise<number> {
    const [best] = await this.#stepping.run([{ data: Int32Array.of(token, position, ...allowed), shape: [8] }], signal);
    if (Number.isNaN(best)) throw new CustosError(`${this.op}: the logits are not finite. Try { dtype: 'f32' }`);
    return best!;
  }

  dispose(): void {
    for (const each of [this.#encoding, this.#stepping, ...this.#kept]) each.dispose();
  }
}
