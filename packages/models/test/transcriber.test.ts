import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CPU } from '@custos/cpu';
import { loadModel, Transcriber } from '@custos/models';
import { afterAll, expect, test } from 'vitest';
import { Config } from '../dist/architectures/config.js';
import { Rules } from '../dist/speech/rules.js';
import { soundAt } from '../dist/speech/sound.js';
import { Spectrogram } from '../dist/speech/spectrogram.js';
import { errorOf, FIXTURES, tone } from './support.js';

const folder = join(FIXTURES, 'whisper');
const { cases, features } = JSON.parse(readFileSync(join(folder, 'heard.json'), 'utf8'));
const device = await CPU.open();
afterAll(() => device.dispose());
const sampleRate = 16000;

test("the spectrogram is Transformers'", async () => {
  const spectrogram = new Spectrogram(new Config('', { feature_size: 12, chunk_length: 1 }), 12, 100);
  const samples = spectrogram.samplesFrom(soundAt(sampleRate, tone(9000, 1), sampleRate), 0);
  const values = await spectrogram.logPower(device.from(samples)).read();
  Spectrogram.normalize(values);
  expect(
    errorOf(
      values.filter((_, place) => Math.floor(place / 12) % 9 === 0),
      features,
    ),
  ).toBeLessThan(5e-4);
});

test('calls at once, short and long, hear what Transformers does, and leave nothing behind', async () => {
  using own = await CPU.open();
  const transcriber = await Transcriber.load(own, folder);
  const found = await Promise.all(
    cases.map(({ length, seed, language }) =>
      transcriber.transcribe(tone(length, seed), { sampleRate, language: language ?? undefined }),
    ),
  );
  expect(found).toEqual(cases.map(({ text }) => ({ text })));
  transcriber.dispose();
  expect(own.stats().liveBytes).toBe(0);
});

test.each([8000, 22050, 44100, 48000])(
  'from %i Hz, a tone keeps its shape, and one that is too high is gone',
  (rate) => {
    const sine = (hertz, own) =>
      Float32Array.from({ length: own / 10 }, (_, i) => Math.sin((2 * Math.PI * hertz * i) / own));
    const middle = (hertz) =>
      Array.from({ length: 1000 }, (_, i) => 300 + i).map(soundAt(sampleRate, sine(hertz, rate), rate).at);
    expect(errorOf(middle(3000), sine(3000, sampleRate).subarray(300, 1300))).toBeLessThan(1e-3);
    if (rate > 18000) expect(Math.max(...middle(9000))).toBeLessThan(1e-3);
  },
);

test('bad input names its cause, and an abort ends one call alone', async () => {
  await expect(Transcriber.load(device, join(FIXTURES, 'bert'))).rejects.toThrow(
    'is a BertModel, which does not transcribe',
  );
  using transcriber = await Transcriber.load(device, folder);
  const [{ length, seed, text }] = cases;
  const samples = tone(length, seed);
  await expect(transcriber.transcribe(samples)).rejects.toThrow('needs { sampleRate }');
  await expect(transcriber.transcribe(new Int16Array(9), { sampleRate })).rejects.toThrow(
    'from -1 to 1, in a Float32Array',
  );
  await expect(transcriber.transcribe(Float32Array.of(0, 9000), { sampleRate })).rejects.toThrow('by 32768');
  await expect(transcriber.transcribe(Float32Array.of(0, NaN), { sampleRate })).rejects.toThrow('a sample is NaN');
  await expect(transcriber.transcribe(samples, { sampleRate, language: 'xx' })).rejects.toThrow(
    'one of de, en, fr, not "xx"',
  );
  expect(await transcriber.transcribe(new Float32Array(0), { sampleRate })).toEqual({ text: '' });
  const german = cases.find(({ language }) => language === 'de');
  expect(
    (await transcriber.transcribe(tone(german.length, german.seed), { sampleRate, language: 'German' })).text,
  ).toBe(german.text);

  const controller = new AbortController();
  const aborted = transcriber.transcribe(tone(800_000, 1), { sampleRate, signal: controller.signal });
  const other = transcriber.transcribe(samples, { sampleRate });
  expect(await other).toEqual({ text });
  controller.abort();
  await expect(aborted).rejects.toThrow(/abort/);

  using model = await loadModel(device, folder);
  const [inputFeatures, decoderInputIds] = [device.zeros([1, 12, 100]), device.zeros([1, 3], { dtype: 'i32' })];
  expect(() => model.forward({ inputFeatures })).toThrow('needs decoderInputIds too');
  expect(() => model.forward({ inputFeatures: device.zeros([1, 12, 99]), decoderInputIds })).toThrow(
    'must be [batch, 12, 100]',
  );
  expect(() => model.forward({ inputFeatures: device.zeros([2, 12, 100]), decoderInputIds })).toThrow(
    'decoderInputIds is [1, 3]',
  );
});

test("a language goes by Whisper's own name too", () => {
  const json = { decoder_start_token_id: 2, eos_token_id: 1, no_timestamps_token_id: 5, task_to_id: { transcribe: 4 } };
  const rules = new Rules(new Config('config', { ...json, lang_to_id: { '<|bn|>': 3 } }), 9);
  expect(['Bengali', 'bangla', 'bn'].map((name) => rules.language('op', name))).toEqual([3, 3, 3]);
});
