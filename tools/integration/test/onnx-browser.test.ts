import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { INT64, modelOf, node, value } from '../../../packages/onnx/test/helpers.js';
import { openTab, serveSite, tryChromium } from './support/browser.js';

test.runIf(tryChromium)(
  'a page runs an ONNX model that waits for a value, with nothing of Node in its build',
  async () => {
    const site = await serveSite(fileURLToPath(new URL('pages/onnx', import.meta.url)));
    onTestFinished(site.close);
    expect(site.warnings.filter((warning) => warning.includes('externalized'))).toEqual([]);
    const tab = await openTab(site.url);
    onTestFinished(tab.close);
    const model = modelOf({ node: [node('NonZero', ['x'], 'y')], output: [value('y', INT64)] });
    expect(await tab.page.evaluate((bytes) => window.run(bytes), [...model])).toEqual({
      places: [1, 3],
      refusal: expect.stringContaining('paths work only in Node'),
    });
    expect(tab.errors).toEqual([]);
  },
);
