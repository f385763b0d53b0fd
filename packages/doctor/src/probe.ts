/** Tries one backend, in a process of its own, since a broken driver may crash or hang. Sends `Findings` to the parent. */
import type { Device, DeviceDescription } from '@custos/core';
import type { DeviceReport, Findings } from './report.js';

interface DeviceClass {
  list(): Promise<DeviceDescription[]>;
  open(options: { index?: number }): Promise<Device & { libraries?(): Record<string, string> }>;
}

const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Needs the driver, the kernel compiler and the matrix library, any of which may be missing. */
async function compute(device: Device): Promise<void> {
  const x = device.from([
    [1, 2],
    [3, 4],
  ]);
  const result = await x.matmul(x).add(1).sum().item();
  if (result !== 58) throw new Error(`a test computation gave ${result} instead of 58`);
}

async function tryDevice(Backend: DeviceClass, description: DeviceDescription): Promise<DeviceReport> {
  const { backend: _backend, index, name, ...listed } = description;
  let facts: DeviceReport['facts'] = listed;
  try {
    using device = await Backend.open({ index });
    const { backend: _opened, name: _name, ...info } = device.info;
    facts = { ...listed, ...info, ...device.libraries?.() };
    await compute(device);
    return { index, name, facts };
  } catch (error) {
    return { index, name, facts, problem: messageOf(error) };
  }
}

async function probe(url: string, exported: string): Promise<Findings> {
  const warnings: string[] = [];
  console.warn = (...parts: unknown[]) => warnings.push(parts.join(' '));
  try {
    const Backend = ((await import(url)) as Record<string, DeviceClass>)[exported]!;
    const devices: DeviceReport[] = [];
    for (const description of await Backend.list()) devices.push(await tryDevice(Backend, description));
    // Where the list is empty, it is `open` that says what to install.
    if (devices.length === 0) (await Backend.open({})).dispose();
    return { devices, warnings };
  } catch (error) {
    return { devices: [], warnings, problem: messageOf(error) };
  }
}

process.send!(await probe(process.argv[2]!, process.argv[3]!), () => process.disconnect());
