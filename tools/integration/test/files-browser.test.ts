import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { openTab, serveSite, tryChromium } from './support/browser.js';

test.runIf(tryChromium)(
  'a page writes and reads files on the JS engine, with nothing of Node in its build',
  async () => {
    const site = await serveSite(fileURLToPath(new URL('pages/files', import.meta.url)));
    onTestFinished(site.close);
    expect(site.warnings.filter((warning) => warning.includes('externalized'))).toEqual([]);
    const tab = await openTab(site.url);
    onTestFinished(tab.close);
    for (const options of [{ format: 'npz', compress: true }, { format: 'safetensors' }]) {
      expect(await tab.page.evaluate((chosen) => window.roundTrip(chosen), options)).toEqual({
        engine: 'js',
        values: [
          [0, 2],
          [1, 3],
        ],
        refusal: expect.stringContaining('paths work only in Node'),
      });
    }
    expect(tab.errors).toEqual([]);
  },
);
