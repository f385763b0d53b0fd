import { CustosError, Device, DeviceUnavailableError, type DeviceDescription, type OpenOptions } from '@custos/core';
import { chooseDevice, optionsOf, type Backend } from '@custos/core/backend';
import { openJs, openNative, processorName } from '#host';

export interface CPUOptions extends OpenOptions {
  /** How many threads the native engine computes on, the caller's included. The JS engine uses only the caller's. */
  readonly threads?: number;
  /** By default the native engine, or the JS engine where the addon cannot be loaded. */
  readonly engine?: 'native' | 'js';
}

let warned = false;

async function openEngine({ engine, threads }: CPUOptions): Promise<Backend> {
  if (engine !== undefined && engine !== 'native' && engine !== 'js') {
    throw new CustosError(`open: engine must be 'native' or 'js', not ${String(engine)}`);
  }
  if (threads !== undefined && !(Number.isInteger(threads) && threads >= 1)) {
    throw new CustosError(`open: threads must be a positive integer, not ${String(threads)}`);
  }
  if (engine === 'native' && !openNative) {
    throw new DeviceUnavailableError("open: the native CPU engine runs only in Node. Use engine: 'js' here");
  }
  if (engine !== 'js' && openNative) {
    try {
      return openNative({ threads, processor: processorName() });
    } catch (error) {
      if (engine === 'native' || !(error instanceof DeviceUnavailableError)) throw error;
      if (!warned)
        console.warn(`custos: the CPU runs on its JS engine, which is many times slower, since ${error.message}`);
      warned = true;
    }
  }
  return openJs({ name: `${processorName()} (JS engine)` });
}

/** The host's processor. Its operations end before they return. */
export class CPU extends Device {
  static readonly backend = 'cpu';

  static async open(options: CPUOptions = {}): Promise<CPU> {
    options = optionsOf('CPU.open', options);
    chooseDevice(await CPU.list(), options.index);
    return new CPU(await openEngine(options), options);
  }

  static async list(): Promise<DeviceDescription[]> {
    return [{ backend: CPU.backend, index: 0, name: processorName() }];
  }
}
