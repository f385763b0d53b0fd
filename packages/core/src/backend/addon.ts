/** Loading a backend's Node-API addon, and saying why that failed. */
import { DeviceUnavailableError, messageOf } from '../ir/errors.js';

const { process } = globalThis as { process?: { readonly platform: string; readonly arch: string } };

const UNBUNDLE = 'Mark all of @custos/* as external, core included, and install those packages beside the bundle';
const BUILD = 'Build it with `npm run build` in a checkout of custos, which takes CMake and a C++ compiler';

/** The module that asks for an addon. */
export interface AddonLoader {
  /** Its `import.meta.url`, which a CommonJS bundle lacks. */
  readonly url: string | undefined;
  /** Where it lies in its package, as `dist/addon.js`. */
  readonly path: string;
  /** From `node:module`. */
  readonly createRequire: (url: string) => (path: string) => unknown;
}

/** The addon that `@custos/${backend}` keeps in `prebuilds`. */
export function requireAddon(backend: string, { url, path, createRequire }: AddonLoader): unknown {
  const platform = `${process?.platform}-${process?.arch}`;
  const failure = (cause: string, advice: string): Error =>
    new DeviceUnavailableError(`the addon of @custos/${backend} for ${platform} did not load: ${cause}. ${advice}`);
  if (!url?.endsWith(`/${path}`)) throw failure("a bundler has moved the package's code away from it", UNBUNDLE);
  const root = '../'.repeat(path.split('/').length - 1);
  try {
    return createRequire(url)(`${root}prebuilds/${platform}/custos_${backend}.node`);
  } catch (error) {
    const advice = (error as Error).name === 'NotCapable' ? 'Give Deno --allow-read and --allow-ffi' : BUILD;
    throw failure(messageOf(error).split('\n')[0]!, advice);
  }
}

/** The `code` that an addon gave its error. */
export function codeOf(error: unknown): string | undefined {
  return (error as { code?: string } | undefined)?.code;
}
