import { Device, type DeviceDescription, type OpenOptions } from '@custos/core';
import { chooseDevice, optionsOf } from '@custos/core/backend';
import { openJs } from '#host';

const NAME = 'Stack';
const MAX_BUFFER_BYTES = 2 ** 20;

/** A device for buffers of up to 1 MiB. It runs on the JS engine, loads no addon, and caches and pools nothing. */
export class Stack extends Device {
  static readonly backend = 'stack';

  static async open(options: OpenOptions = {}): Promise<Stack> {
    options = optionsOf('Stack.open', options);
    chooseDevice(await Stack.list(), options.index);
    const backend = await openJs({ backend: Stack.backend, name: NAME, maxBufferBytes: MAX_BUFFER_BYTES });
    return new Stack(backend, { ...options, realloc: true });
  }

  static async list(): Promise<DeviceDescription[]> {
    return [{ backend: Stack.backend, index: 0, name: NAME }];
  }
}
