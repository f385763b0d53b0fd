/** Builds a folder with Vite, as a user's application would be built, and opens it in headless Chromium. */
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { chromium, type BrowserContextOptions, type Page } from 'playwright-core';
import { build, createLogger, preview } from 'vite';
import which from 'which';

const executablePath = which.sync('chromium', { nothrow: true });
const required = (process.env['CUSTOS_REQUIRE'] ?? '').split(',').some((name) => name.trim() === 'chromium');

/** For `describe.runIf`. Where Chromium is required but missing, the tests run, and fail. */
export const tryChromium = executablePath !== null || required;
if (!tryChromium) process.stderr.write('The browser tests were not tried: install Chromium, as `chromium` on PATH.\n');

export interface Site {
  readonly url: string;
  /** The folder with the built files. */
  readonly outDir: string;
  /** What Vite warned of, such as a module of Node's that it left out. */
  readonly warnings: readonly string[];
  close(): Promise<void>;
}

/** Builds `root/index.html`, and serves it on loopback. */
export async function serveSite(root: string): Promise<Site> {
  const outDir = await mkdtemp(join(tmpdir(), 'custos-site-'));
  const warnings: string[] = [];
  const warn = (message: string): void => void warnings.push(message);
  const config = {
    root,
    configFile: false as const,
    logLevel: 'warn' as const,
    customLogger: { ...createLogger('error'), warn, warnOnce: warn },
    build: { outDir, emptyOutDir: true, minify: false },
  };
  await build(config);
  const server = await preview({ ...config, preview: { host: '127.0.0.1', port: 0 } });
  return {
    url: server.resolvedUrls!.local[0]!,
    outDir,
    warnings,
    async close() {
      await server.close();
      await rm(outDir, { recursive: true });
    },
  };
}

export interface Tab {
  readonly page: Page;
  /** Exceptions that the page did not catch. */
  readonly errors: readonly Error[];
  close(): Promise<void>;
}

/** These give a software adapter, and let a canvas show what it draws. */
const WEBGPU_FLAGS = [
  '--enable-unsafe-webgpu',
  '--enable-features=Vulkan',
  '--use-vulkan=swiftshader',
  '--use-webgpu-adapter=swiftshader',
  '--use-angle=swiftshader',
];

/** `before` runs in the page ahead of its own scripts. */
export async function openTab(url: string, before?: () => void, options?: BrowserContextOptions): Promise<Tab> {
  if (!executablePath) throw new Error('CUSTOS_REQUIRE names chromium, but there is no `chromium` on PATH');
  const browser = await chromium.launch({ executablePath, args: ['--disable-quic', ...WEBGPU_FLAGS] });
  try {
    const page = await browser.newPage(options);
    const errors: Error[] = [];
    page.on('pageerror', (error) => errors.push(error));
    if (before) await page.addInitScript(before);
    await page.goto(url);
    return { page, errors, close: () => browser.close() };
  } catch (error) {
    await browser.close();
    throw error;
  }
}
