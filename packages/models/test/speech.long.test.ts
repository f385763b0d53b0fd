import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CPU } from '@custos/cpu';
import { Transcriber } from '@custos/models';
import { expect, onTestFinished, test } from 'vitest';
import { soundAt } from '../dist/speech/sound.js';

const NAME = 'openai/whisper-tiny';
const isRequired = (process.env.CUSTOS_REQUIRE ?? '').split(',').includes('models');
const STORY = `The morning train left the station at seven. We had bread and cheese, and a bottle of cold water.
  After two hours the mountains came into view, and everyone went to the window. The village was small and quiet.
  An old man showed us the way to the river, where we sat under a tree until the evening. Then it began to rain.
  We ran back to the hotel, and had soup by the fire. The next day we walked to the top of the hill, and saw the sea.
  It was the best holiday that I can remember. Thank you for listening.`;

/** eSpeak NG writes 16-bit samples at 22,050 Hz, after a header of 44 bytes. */
function spoken(voice, text) {
  const wave = execFileSync('espeak-ng', ['-v', voice, '-s', '140', '--stdout', text], { maxBuffer: 2 ** 24 });
  return Float32Array.from({ length: (wave.length - 44) >> 1 }, (_, i) => wave.readInt16LE(44 + 2 * i) / 32768);
}

test.runIf(isRequired)(
  `${NAME} hears what it does in Transformers, where CUSTOS_REQUIRE names models`,
  { timeout: 600_000 },
  async () => {
    const folder = mkdtempSync(join(tmpdir(), 'custos-speech-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const sounds = [
      spoken('en-us', STORY),
      spoken('de', 'Guten Morgen. Ich möchte heute mit dem Zug nach Berlin fahren.'),
    ];
    expect(sounds[0].length / 22050).toBeGreaterThan(35);
    const paths = sounds.map((samples, i) => {
      const { length, at } = soundAt(16000, samples, 22050);
      writeFileSync(
        join(folder, `${i}`),
        Float32Array.from({ length }, (_, place) => at(place)),
      );
      return join(folder, `${i}`);
    });
    const script = fileURLToPath(new URL('hear_speech.py', import.meta.url));
    const expected = JSON.parse(execFileSync(process.env.CUSTOS_PYTHON, [script, NAME, ...paths], { stdio: 'pipe' }));

    using device = await CPU.open();
    using transcriber = await Transcriber.load(device, NAME);
    const found = await Promise.all(sounds.map((samples) => transcriber.transcribe(samples, { sampleRate: 22050 })));
    expect(found.map(({ text }) => text.trim())).toEqual(expected.map((text) => text.trim()));
    expect(found[0].text).toMatch(/station.*river.*Thank you/i);
    expect(found[1].text).toMatch(/Morgen/);
  },
);
