import { fileURLToPath } from 'node:url';
import { CPU } from '@custos/cpu';
import { load, toBytes } from '@custos/io';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { filesIn, isDownload, sendPart, startHub } from '../../../packages/models/test/hub/server.js';
import { openTab, serveSite, tryChromium } from './support/browser.js';

const name = 'acme/tiny';
const FIXTURE = fileURLToPath(new URL('../../../packages/models/test/fixtures/bert', import.meta.url));

describe.runIf(tryChromium)('a page loads from the Hub', () => {
  let site, tab, hub, files, expected;

  beforeAll(async () => {
    // A vocabulary that makes the file longer than one piece of the cache.
    using device = await CPU.open();
    const weights = await load(device, `${FIXTURE}/model.safetensors`);
    const config = JSON.parse(filesIn(FIXTURE)['config.json'].toString());
    const key = 'embeddings.word_embeddings.weight';
    config.vocab_size = Math.ceil(3e6 / config.hidden_size);
    weights[key] = device.rng(1).normal([config.vocab_size, config.hidden_size]);
    expected = (await Promise.all(Object.values(weights).map((weight) => weight.sum().item()))).reduce((a, b) => a + b);
    files = {
      'config.json': JSON.stringify(config),
      'model.safetensors': await toBytes(weights, { format: 'safetensors' }),
    };
    site = await serveSite(fileURLToPath(new URL('pages/hub', import.meta.url)));
    tab = await openTab(site.url);
  });
  afterAll(() => Promise.all([tab?.close(), site?.close()]));

  beforeEach(async () => {
    hub = await startHub();
    hub.publish(name, files);
    await tab.page.reload();
    await tab.page.evaluate(() => caches.delete('custos-models-1'));
    return () => {
      hub.close();
      expect(tab.errors).toEqual([]);
    };
  });

  const sum = (more = {}) =>
    tab.page.evaluate((options) => window.sumOfWeights(options), { endpoint: hub.url, name, ...more });
  const expectTheModel = async () => expect(await sum()).toBeCloseTo(expected, 0);

  test('with nothing of Node in its build', async () => {
    expect(site.warnings.filter((warning) => warning.includes('externalized'))).toEqual([]);
    expect(await sum({ name: './folder' })).toContain('folders work only in Node');
    expect(await sum({ name: 'acme/other' })).toMatch(/^HubError: huggingface.co has no model acme\/other/);
  });

  test('once for two callers, and after a reload from the cache, without the Hub too', async () => {
    await Promise.all([expectTheModel(), expectTheModel()]);
    await tab.page.reload();
    await expectTheModel();
    hub.close();
    await expectTheModel();
    expect(hub.downloads()).toEqual(['all']);
  });

  test('and resumes after a reload', async () => {
    hub.fault = (request, response, bytes) => isDownload(request) && sendPart(request, response, bytes, 9e6);
    expect(await sum({ stopAt: 9e6 })).toMatch(/^AbortError/);
    hub.fault = undefined;
    await tab.page.reload();
    await expectTheModel();
    expect(hub.downloads()).toEqual(['all', 'bytes=9000000-']);
  });

  test('and keeps nothing that has the wrong hash', async () => {
    hub.fault = (request, response, bytes) =>
      isDownload(request) && response.end(Buffer.from(bytes).fill(1, 5e6, 5e6 + 4));
    expect(await sum()).toContain('another hash');
    hub.fault = undefined;
    await expectTheModel();
  });

  test('where storage is full', async () => {
    await tab.page.evaluate(() => {
      Cache.prototype.put = () => Promise.reject(new DOMException('full', 'QuotaExceededError'));
    });
    await expectTheModel();
  });
});
