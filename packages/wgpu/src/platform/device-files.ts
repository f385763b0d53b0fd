import { readdirSync } from 'node:fs';

/** The drivers that may do without a render node: NVIDIA's, WSL's, and those of Arm, Qualcomm, Vivante and PowerVR. */
const VENDOR_FILE = /^(nvidia|nvgpu|nvhost|dxg|mali|kgsl|galcore|pvr)/;

/**
 * On Linux, a process reaches a GPU through a file in /dev. Asking Dawn instead loads every Vulkan driver, and prints
 * their complaints, which nothing can silence.
 */
export function lacksGPU(folder = '/dev'): boolean {
  if (process.platform !== 'linux') return false;
  try {
    const files = readdirSync(folder);
    if (files.some((file) => VENDOR_FILE.test(file))) return false;
    return !files.includes('dri') || !readdirSync(`${folder}/dri`).some((file) => file.startsWith('renderD'));
  } catch {
    // A sandbox may hide the folder, and still allow the files.
    return false;
  }
}
