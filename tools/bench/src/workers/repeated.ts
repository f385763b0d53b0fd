import { concat, type Device, type DeviceBuffer } from '@custos/core';
import type { Loaded } from './serve.js';

/** A task that is one call in custos, made again and again. It owns `held`. */
export async function repeated(
  device: Device,
  call: () => DeviceBuffer | DeviceBuffer[],
  held: readonly ({ dispose(): void } | undefined)[],
): Promise<Loaded> {
  await device.sync();
  device.trim();
  return {
    run(calls) {
      device.scope(() => {
        for (const _ of device.range(calls)) call();
      });
      return device.sync();
    },
    probe: (places) =>
      device.scope(() => {
        const result = call();
        const flat = Array.isArray(result) ? concat(result, null) : result.reshape([-1]);
        return Promise.all(places.map(async (place) => Number(await flat.slice(place).item())));
      }),
    unload() {
      // The pool keeps what the loops used, so what is reserved now is their peak.
      const { reservedBytes } = device.stats();
      for (const each of held) each?.dispose();
      device.trim();
      return reservedBytes;
    },
  };
}
