import { fileURLToPath } from 'node:url';
import { CPU } from '@custos/cpu';
import { TextGenerator } from '@custos/models';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { filesIn, isDownload, sendPart, startHub } from '../../../packages/models/test/hub/server.js';
import { openTab, serveSite, tryChromium } from './support/browser.js';

const PATIENCE = { timeout: 100_000, interval: 250 };
const CHECKPOINT = fileURLToPath(new URL('../../../packages/models/test/decoders/llama', import.meta.url));

describe.runIf(tryChromium)('the chat page', () => {
  let site, hub;
  beforeAll(async () => {
    site = await serveSite(fileURLToPath(new URL('../../examples/web/chat', import.meta.url)));
    hub = await startHub();
    // With one candidate, every temperature is greedy.
    hub.publish('HuggingFaceTB/SmolLM2-135M-Instruct', {
      ...filesIn(CHECKPOINT),
      'generation_config.json': '{"top_k": 1}',
    });
  });
  afterAll(() => Promise.all([site?.close(), hub?.close()]));

  test('downloads with progress, recovers from a failure, streams what the CPU gives, and stops', async () => {
    const { page, errors, close } = await openTab(site.url, undefined, { viewport: { width: 360, height: 640 } });
    onTestFinished(close);
    await page.evaluate((endpoint) => {
      const real = fetch;
      window.fetch = (url, init) => real(url.replace('https://huggingface.co', endpoint), init);
    }, hub.url);

    let cut;
    hub.fault = (request, response, bytes) => {
      if (!isDownload(request)) return false;
      if (cut) return response.writeHead(403).end();
      cut = () => response.destroy();
      return sendPart(request, response, bytes, bytes.length >> 1);
    };
    expect(hub.seen).toEqual([]);
    await page.click('#load');
    await expect.poll(() => page.textContent('#status'), PATIENCE).toMatch(/^Downloading model.safetensors/);
    await expect.poll(() => page.getAttribute('progress', 'value').then(Number), PATIENCE).toBeCloseTo(0.5, 2);
    cut();
    await expect.poll(() => page.textContent('#status'), PATIENCE).toContain('could not be downloaded');
    hub.fault = undefined;
    await page.click('text=Try again');
    await expect.poll(() => page.textContent('#status'), PATIENCE).toContain('is ready on');
    expect(hub.downloads().at(-1)).toMatch(/^bytes=[1-9]/);

    // Its first tokens win by more than the two devices' rounding.
    const question = '<i>one</i>';
    await page.fill('#question', question);
    await page.press('#question', 'Enter');
    await expect.poll(async () => (await page.textContent('.answer')).length, PATIENCE).toBeGreaterThan(6);
    await page.click('#stop');
    await expect.poll(() => page.isVisible('#send'), PATIENCE).toBe(true);

    using device = await CPU.open();
    using generator = await TextGenerator.load(device, CHECKPOINT, { quantize: 8, dtype: 'f32' });
    const { text } = await generator.generate([{ role: 'user', content: question }], {
      temperature: 0,
      maxTokens: 512,
    });
    const answer = await page.textContent('.answer');
    expect(answer.slice(0, 7)).toBe(text.slice(0, 7));
    expect(answer.length).toBeLessThan(text.length);
    expect(await page.textContent('.question')).toBe(question);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
    expect(errors).toEqual([]);
  }, 300_000);

  test('says so where there is no WebGPU', async () => {
    const { page, close } = await openTab(site.url, () => delete Navigator.prototype.gpu);
    onTestFinished(close);
    expect([await page.textContent('#status'), await page.isVisible('#load')]).toEqual([
      expect.stringContaining('needs WebGPU'),
      false,
    ]);
  });
});
