/** Finding the OpenCL library, and numbering its devices. */
import { DeviceUnavailableError, type DeviceDescription } from '@custos/core';
import { environment, messageOf } from '@custos/core/backend';
import { loadAddon, type DeviceFacts, type NativeContext } from './addon.js';
import { poclCacheFault } from './pocl.js';

export interface OpenCLDescription extends DeviceDescription {
  /** The name of the driver's platform, such as `NVIDIA CUDA`. */
  readonly platform: string;
  readonly software: boolean;
}

export interface FoundDevice extends OpenCLDescription {
  readonly facts: DeviceFacts;
  createContext(): NativeContext;
}

const PREFERENCE = ['gpu', 'accelerator', 'cpu'];
const DRIVERS = "your GPU maker's OpenCL driver, or PoCL to run on the CPU (Debian and Ubuntu: pocl-opencl-icd)";

function libraryName(): string {
  if (process.platform === 'win32') return 'OpenCL.dll';
  return process.platform === 'darwin' ? '/System/Library/Frameworks/OpenCL.framework/OpenCL' : 'libOpenCL.so.1';
}

function isSupported({ usable, version }: DeviceFacts): boolean {
  return usable && !/^OpenCL 1\.[01]\b/.test(version);
}

/** The devices of all platforms, GPUs first. Where there is none, throws an error that says what to install. */
export function findDevices(): FoundDevice[] {
  const addon = loadAddon();
  const library = environment('CUSTOS_CL_LIBRARY') ?? libraryName();
  let all: DeviceFacts[];
  try {
    all = addon.devices(library);
  } catch (error) {
    throw new DeviceUnavailableError(
      `OpenCL: the library did not load (${messageOf(error)}). Install an ICD loader (Debian and Ubuntu: ` +
        `ocl-icd-libopencl1) or name one in CUSTOS_CL_LIBRARY, and install ${DRIVERS}`,
    );
  }
  const supported = all.filter(isSupported);
  if (supported.length === 0) {
    const found = all.map(({ name, version }) => `${name} (${version.trim()})`).join(', ') || 'none';
    const fault = poclCacheFault();
    const advice = fault ? `If PoCL is installed, that is because ${fault}. If not, install` : 'Install';
    throw new DeviceUnavailableError(
      `OpenCL: no available device has version 1.2 or later and a compiler; ${library} lists ${found}. ` +
        `${advice} ${DRIVERS}`,
    );
  }
  return supported
    .sort((a, b) => PREFERENCE.indexOf(a.type) - PREFERENCE.indexOf(b.type))
    .map((facts, index) => ({
      backend: 'opencl',
      index,
      name: facts.name.trim(),
      platform: facts.platform.trim(),
      software: facts.type === 'cpu',
      facts,
      createContext: () => new addon.Context(library, facts.id),
    }));
}
