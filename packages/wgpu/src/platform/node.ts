import { isMainThread } from 'node:worker_threads';
import { platform as web } from './browser.js';
import { dawn, destroy, guardExit } from './dawn.js';
import { lacksGPU } from './device-files.js';
import type { Platform } from './platform.js';

/** Dawn aborts the whole process when a worker thread is terminated while using it, so workers never load it. */
async function dawnInHelper(): Promise<GPU> {
  return (await import('./helper/stand-ins.js')).remoteGPU();
}

const node: Platform = {
  gpu: isMainThread ? dawn : dawnInHelper,
  lacksGPU,
  guardExit,
  destroy,
  errorsAreImmediate: isMainThread,
  remote: !isMainThread,
  advice:
    "Install your GPU's driver (on Linux, its Vulkan driver and libvulkan1). Without a GPU, point VK_ICD_FILENAMES " +
    "at a software driver, such as the vk_swiftshader_icd.json in Debian's chromium package",
};

/** Dawn reads through external ArrayBuffers, which Electron refuses. Its windows have WebGPU of their own. */
export const platform: Platform = process.versions['electron']
  ? { ...web, advice: "In Electron, open it in a window's renderer process" }
  : node;
