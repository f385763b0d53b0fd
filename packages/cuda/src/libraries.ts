/** Finding the toolkit's libraries, which unlike the driver may be installed in many places. */
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { DeviceUnavailableError } from '@custos/core';
import { environment, ifPermitted, messageOf, Postponed } from '@custos/core/backend';

export interface Library {
  readonly title: string;
  /** Its file name in a major version of CUDA. */
  file(major: number): string;
  /** Its folder in NVIDIA's wheels for CUDA 12. */
  readonly wheel: string;
  readonly install: string;
}

const windows = process.platform === 'win32';

export const NVRTC: Library = {
  title: 'NVRTC',
  file: (major) => (windows ? `nvrtc64_${major}0_0.dll` : `libnvrtc.so.${major}`),
  wheel: 'cuda_nvrtc',
  install: '`conda install -c conda-forge cuda-nvrtc` or `pip install nvidia-cuda-nvrtc`',
};

export const CUBLAS: Library = {
  title: 'cuBLAS',
  file: (major) => (windows ? `cublasLt64_${major}.dll` : `libcublasLt.so.${major}`),
  wheel: 'cublas',
  install: '`conda install -c conda-forge libcublas` or `pip install nvidia-cublas`',
};

const LIBRARY_FOLDERS = windows ? ['bin', 'bin/x64', 'bin/x86_64', 'Library/bin', 'Library/bin/x64'] : ['lib64', 'lib'];

const setPaths = (...variables: string[]): string[] => variables.flatMap((name) => environment(name) ?? []);
const chosenToolkits = (): string[] => setPaths('CUDA_PATH', 'CUDA_HOME');
const otherToolkits = (): string[] => [...setPaths('CONDA_PREFIX'), ...(windows ? [] : ['/usr/local/cuda'])];

/** Where the toolkit's headers are, for users' kernels that include them. */
export function includeFolders(): string[] {
  const places = ['include', `targets/${process.arch === 'arm64' ? 'sbsa' : 'x86_64'}-linux/include`];
  const roots = [...chosenToolkits(), ...otherToolkits()];
  const folders = roots.flatMap((root) => places.map((place) => join(root, place)));
  // CUDA 13 keeps CUB, Thrust and libcu++ in a folder of their own.
  return folders.flatMap((folder) => [folder, join(folder, 'cccl')]).filter(existsSync);
}

function askPythonForSites(): string[] {
  const script = 'import sys; print(*sys.path, sep="\\n")';
  const python = ifPermitted(() =>
    spawnSync(windows ? 'python' : 'python3', ['-c', script], { encoding: 'utf8', timeout: 10_000 }),
  );
  return (python?.stdout ?? '').split(/\r?\n/).filter(isAbsolute);
}

let sites: readonly string[] | undefined;

/** The folders of NVIDIA's wheels for the Python on the PATH. Asking it blocks, so that is done once. */
function wheelFolders(library: Library, majors: readonly number[]): string[] {
  sites ??= askPythonForSites();
  const names = [...majors.map((major) => `cu${major}`), library.wheel];
  return sites.flatMap((site) => names.map((name) => join(site, 'nvidia', name)));
}

/** Lazily, since asking Python takes a while. A bare file name stands for the loader's own path. */
function* candidates(library: Library, majors: readonly number[]): Generator<string> {
  const files = majors.map(library.file);
  const under = (roots: string[]): string[] =>
    roots
      .flatMap((root) => LIBRARY_FOLDERS.flatMap((folder) => files.map((file) => join(root, folder, file))))
      .filter(existsSync);
  yield* under(chosenToolkits());
  yield* files;
  yield* under(otherToolkits());
  yield* under(wheelFolders(library, majors));
}

/** What `load` makes of the first copy that it can load, among the versions that the driver runs. */
export function loadLibrary<T>(library: Library, driverVersion: number, load: (path: string) => T): T {
  const majors = driverVersion >= 13000 ? [13, 12] : [12];
  const failures: string[] = [];
  for (const path of candidates(library, majors)) {
    try {
      return load(path);
    } catch (error) {
      if (error instanceof Postponed) throw error;
      failures.push(messageOf(error));
    }
  }
  throw new DeviceUnavailableError(
    `cuda: found no ${library.title} of CUDA ${majors.join(' or ')} under CUDA_PATH or CUDA_HOME, on the loader's ` +
      `path, in the conda prefix or among Python's packages (${failures.join('; ')}). ` +
      `Install the CUDA toolkit, or run ${library.install} (for CUDA 12, add -cu12 to the wheel's name)`,
  );
}
