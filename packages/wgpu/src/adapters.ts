import { platform } from '#platform';
import { DeviceUnavailableError, type DeviceDescription } from '@custos/core';
import { chooseDevice, messageOf } from '@custos/core/backend';
import { MATRIX_FEATURE } from './matrices/units.js';

/** WebGPU cannot enumerate adapters. These requests find what it will show, the fastest first. */
const REQUESTS: readonly GPURequestAdapterOptions[] = [
  { powerPreference: 'high-performance' },
  { powerPreference: 'low-power' },
  { forceFallbackAdapter: true },
];

/** Generated kernels need none of them. */
const WANTED_FEATURES: readonly GPUFeatureName[] = ['subgroups', 'timestamp-query', 'shader-f16', MATRIX_FEATURE];

interface FoundAdapter extends DeviceDescription {
  readonly adapter: GPUAdapter;
  readonly info: AdapterInfo;
}

/** Older implementations lack some of it, or all. */
export type AdapterInfo = Partial<GPUAdapterInfo>;

export function adapterName({ device = '', vendor = '', architecture = '', description }: AdapterInfo): string {
  // Browsers leave the device blank, to tell pages less. Others give PCI numbers.
  const named = (text: string): string => (/^(0x|\d+$)/.test(text) ? '' : text);
  const family = `${named(vendor)} ${architecture}`.trim();
  return named(device).replaceAll('-', ' ').trim() || family || description || 'WebGPU device';
}

/** An adapter gives one device only, so each call requests anew. */
async function findAdapters(most: number): Promise<FoundAdapter[]> {
  const gpu = await platform.gpu();
  const found: FoundAdapter[] = [];
  for (const request of REQUESTS) {
    const adapter = await gpu.requestAdapter(request);
    if (!adapter) {
      if (found.length === 0) break;
      continue;
    }
    const { info = {} }: { info?: AdapterInfo } = adapter;
    const name = adapterName(info);
    if (found.some((earlier) => earlier.name === name)) continue;
    const { description: driver, isFallbackAdapter: software = false } = info;
    found.push({ backend: 'wgpu', index: found.length, name, ...(driver && { driver }), software, adapter, info });
    if (found.length === most) break;
  }
  return found;
}

export async function listAdapters(): Promise<DeviceDescription[]> {
  const found = await findAdapters(REQUESTS.length).catch(() => []);
  return found.map(({ adapter: _adapter, info: _info, ...description }) => description);
}

function unavailable(cause: string): DeviceUnavailableError {
  return new DeviceUnavailableError(`WGPU.open: ${cause}. ${platform.advice}`);
}

/** A device with all that its adapter allows: WebGPU gives only its low defaults unless asked. */
export async function requestDevice(index: number | undefined): Promise<{ device: GPUDevice; info: AdapterInfo }> {
  const found = await findAdapters(index ? REQUESTS.length : 1).catch((error: unknown) => {
    if (error instanceof DeviceUnavailableError) throw error;
    throw unavailable(`WebGPU is not available (${messageOf(error)})`);
  });
  if (found.length === 0) throw unavailable('WebGPU found no adapter');
  const { adapter, name, info } = chooseDevice(found, index);
  const requiredLimits: Record<string, number> = {};
  for (const limit in adapter.limits) {
    const value: unknown = Reflect.get(adapter.limits, limit);
    if (typeof value === 'number') requiredLimits[limit] = value;
  }
  const requiredFeatures = WANTED_FEATURES.filter((feature) => adapter.features.has(feature));
  const device = await adapter
    .requestDevice({ label: 'custos', requiredLimits, requiredFeatures })
    .catch((error: unknown) => {
      throw unavailable(`${name} refused to open (${messageOf(error)})`);
    });
  return { device, info };
}
