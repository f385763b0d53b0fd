import type { Platform } from './platform.js';

export const platform: Platform = {
  async gpu(): Promise<GPU> {
    const gpu = (globalThis.navigator as Partial<Navigator> | undefined)?.gpu;
    if (!gpu) throw new Error('navigator.gpu is missing');
    return gpu;
  },
  lacksGPU: () => false,
  guardExit: () => undefined,
  destroy: (device) => device.destroy(),
  errorsAreImmediate: false,
  remote: false,
  advice:
    'Deno' in globalThis
      ? "Install your GPU's driver (on Linux, its Vulkan driver and libvulkan1). An older Deno needs --unstable-webgpu"
      : 'Use a browser that has WebGPU turned on, and serve the page over HTTPS or from localhost',
};
