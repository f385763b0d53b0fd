import { fileURLToPath } from 'node:url';
import type { Page } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { openTab, serveSite, tryChromium, type Site } from './support/browser.js';

const PATIENCE = { timeout: 60_000 };

/** The greatest green value that the screen shows round a place on the canvas. The empty field has about 23. */
async function brightnessAt(page: Page, x: number, y: number): Promise<number> {
  const box = (await page.locator('canvas').boundingBox())!;
  const clip = { x: box.x + box.width * (x - 0.03), y: box.y + box.height * (y - 0.03), width: 32, height: 32 };
  const png = await page.screenshot({ clip });
  return page.evaluate(async (bytes) => {
    const context = new OffscreenCanvas(32, 32).getContext('2d')!;
    context.drawImage(await createImageBitmap(new Blob([new Uint8Array(bytes)])), 0, 0);
    return Math.max(...context.getImageData(0, 0, 32, 32).data.filter((_, i) => i % 4 === 1));
  }, Array.from(png));
}

describe.runIf(tryChromium)('the simulation page', () => {
  let site: Site;
  beforeAll(async () => {
    site = await serveSite(fileURLToPath(new URL('../../examples/web', import.meta.url)));
  });
  afterAll(() => site?.close());

  test('runs, names its device and speed, and follows the pointer', async () => {
    const { page, errors, close } = await openTab(site.url);
    onTestFinished(close);
    await expect.poll(() => page.textContent('#speed'), PATIENCE).toMatch(/^[1-9][\d,]* steps a second$/);
    expect(await page.textContent('#device')).toMatch(/swiftshader/);
    expect(await brightnessAt(page, 0.5, 0.35)).toBeGreaterThan(100);
    expect(await brightnessAt(page, 0.9, 0.1)).toBeLessThan(40);

    const box = (await page.locator('canvas').boundingBox())!;
    await page.mouse.move(box.x + 0.9 * box.width, box.y + 0.1 * box.height);
    await expect.poll(() => brightnessAt(page, 0.9, 0.1), PATIENCE).toBeGreaterThan(100);
    expect(await page.isHidden('#message')).toBe(true);
    expect(errors).toEqual([]);
  });

  test('says so plainly where WebGPU is missing', async () => {
    const { page, errors, close } = await openTab(site.url, () => delete Navigator.prototype.gpu);
    onTestFinished(close);
    await expect.poll(() => page.textContent('#message'), PATIENCE).toContain('This page needs WebGPU');
    expect([await page.isVisible('#message'), await page.isVisible('canvas')]).toEqual([true, false]);
    expect(errors).toEqual([]);
  });
});
