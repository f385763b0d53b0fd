import type { Platform } from './platform.js';

/** Dawn crashes the process if this object is collected, so it is held for good. */
let instance: Promise<GPU> | undefined;

async function load(): Promise<GPU> {
  const { create } = await import('webgpu');
  // Dawn rounds timestamps to 65 µs to guard web pages from each other, which is longer than most kernels run.
  return create(['disable-dawn-features=timestamp_quantization']);
}

export const platform: Platform = {
  gpu: () => (instance ??= load()),
  errorsAreImmediate: true,
  advice:
    "Install your GPU's driver (on Linux, its Vulkan driver and libvulkan1). Without a GPU, point VK_ICD_FILENAMES " +
    "at a software driver, such as the vk_swiftshader_icd.json in Debian's chromium package",
};
