import { DeviceUnavailableError } from '@custos/core';
import { atExit, messageOf } from '@custos/core/backend';

/** Dawn crashes the process if this object is collected, so it is held for good. */
let instance: Promise<GPU> | undefined;

/** Without these, Dawn offers no subgroup matrices, and on NVIDIA's cards no `shader-f16`. */
const MATRIX_TOGGLES = 'allow_unsafe_apis,vulkan_enable_f16_on_nvidia,use_vulkan_memory_model';

async function load(): Promise<GPU> {
  const { create } = await import('webgpu').catch((error: unknown) => {
    throw new DeviceUnavailableError(
      `WGPU.open: the package webgpu did not load: ${messageOf(error).split('\n')[0]}. In a bundle, mark all of ` +
        '@custos/* as external, and install those packages beside it',
    );
  });
  // Dawn rounds timestamps to 65 µs to guard web pages from each other, which is longer than most kernels run.
  return create(['disable-dawn-features=timestamp_quantization', `enable-dawn-features=${MATRIX_TOGGLES}`]);
}

export function dawn(): Promise<GPU> {
  return (instance ??= load());
}

/** More than a C library takes from its heap, so the pages are never touched and cost no memory. */
const BALLAST_BYTES = 33 * 2 ** 20;
const ballast = new WeakMap<GPUDevice, ArrayBuffer>();

/**
 * Dawn keeps megabytes of a destroyed device until a full garbage collection, and does not tell V8, which would let
 * hundreds pile up. V8 does count the ballast.
 */
export function destroy(device: GPUDevice): void {
  device.destroy();
  ballast.set(device, new ArrayBuffer(BALLAST_BYTES));
}

function destroyNow(device: GPUDevice): void {
  device.destroy();
}

/** Destroying a device is the one way to wait for its work without the event loop. */
export function guardExit(device: GPUDevice): void {
  atExit(device, destroyNow);
}
