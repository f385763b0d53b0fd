import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { openTab, serveSite, tryChromium, type Site, type Tab } from './support/browser.js';

describe.runIf(tryChromium)('in Chromium', () => {
  let site: Site;
  let tab: Tab;
  beforeAll(async () => {
    site = await serveSite(fileURLToPath(new URL('pages/conformance', import.meta.url)));
    tab = await openTab(site.url);
  });
  afterAll(async () => {
    await tab?.close();
    await site?.close();
  });

  test('WebGPU passes the conformance suite', { timeout: 900_000 }, async () => {
    const report = await tab.page.evaluate(() => {
      const { runConformance, WGPU } = window.custos;
      return runConformance((options) => WGPU.open(options));
    });
    expect(report.results.filter(({ status }) => status === 'failed')).toEqual([]);
    expect(report.device.backend).toBe('wgpu');
    expect(report.passed).toBeGreaterThan(report.skipped);
    expect(tab.errors).toEqual([]);
  });
});
