/** Finding and starting cuDNN, which is several libraries. The one for graphs is all that is called, and opens the others. */
import { readdirSync } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import { DeviceUnavailableError } from '@custos/core';
import { CUBLAS, CUDNN, loadLibrary, majorsFor } from '../libraries.js';
import type { LibraryHost } from '../library-host.js';
import { addon } from '../native.js';

/** Before it, attention's gradient is wrong for some lengths. */
const LEAST_VERSION = 91600;

export interface FoundDnn {
  readonly path: string;
  /** 91900 for 9.19.0. */
  readonly version: number;
  /** Of the CUDA that it was built for. */
  readonly major: number;
}

export const showVersion = (version: number): string =>
  `${Math.floor(version / 10000)}.${Math.floor(version / 100) % 100}.${version % 100}`;

/** The newest copy that loads decides, since a second one's parts would link to it. */
export function findDnn(driverVersion: number): FoundDnn {
  const majors = majorsFor(driverVersion);
  const [path, [version, runtime]] = loadLibrary(
    CUDNN,
    majors,
    (tried) => [tried, addon().dnnVersions(tried)] as const,
  );
  const major = Math.floor(runtime / 1000);
  if (version >= LEAST_VERSION && majors.includes(major)) return { path, version, major };
  throw new DeviceUnavailableError(
    `cuda: ${path} is cuDNN ${showVersion(version)} for CUDA ${major}, and ${showVersion(LEAST_VERSION)} or later ` +
      `for CUDA ${majors.join(' or ')} is needed. ${CUDNN.install}`,
  );
}

/** They are opened by name, which on Windows fails in a folder that is not on the path. */
function partsBeside(path: string): string[] {
  if (!isAbsolute(path)) return [];
  const parts = readdirSync(dirname(path)).filter((name) =>
    /cudnn_(engines_\w+|heuristic)(\.so\.9|64_9\.dll)$/.test(name),
  );
  return parts.map((name) => join(dirname(path), name));
}

/** cuDNN ends the process if it cannot open cuBLAS, so that is loaded first. */
export function startDnn({ connection, precompiler }: LibraryHost, { path, major }: FoundDnn): void {
  const { native } = connection;
  loadLibrary(CUBLAS, [major], (blas) => {
    const needs = [blas, ...partsBeside(path)];
    precompiler.step(`${path} ${blas}`, {
      now: () => native.loadDnn(false, path, needs),
      later: () => native.loadDnn(true, path, needs),
    });
  });
}
