import { environment } from '../backend/globals.js';
import type { DeviceDescription } from '../backend/open.js';
import { CustosError, DeviceUnavailableError, messageOf } from '../ir/errors.js';
import type { Device, OpenOptions } from './device.js';
import { OPEN_OPTIONS, optionsOf } from '../runtime/options.js';

/** A backend's class, such as `CPU` or `CUDA`. */
export interface DeviceClass<D extends Device = Device> {
  /** The name that `CUSTOS_DEVICE` and `info.backend` use. */
  readonly backend: string;
  /** The keys that its `open` takes besides `OPEN_OPTIONS`. `openFirst` keeps them from the other backends. */
  readonly ownOptions?: readonly string[];
  open(options?: OpenOptions): Promise<D>;
  list(): Promise<readonly DeviceDescription[]>;
  /** True where it knows, without loading a driver, that it could at best emulate a GPU. */
  lacksHardware?(): boolean;
}

function forced(candidates: readonly DeviceClass[], name: string): DeviceClass {
  const chosen = candidates.find(({ backend }) => backend === name.toLowerCase());
  if (chosen) return chosen;
  const offered = candidates.map(({ backend }) => backend).join(', ');
  throw new DeviceUnavailableError(`openFirst: CUSTOS_DEVICE=${name} is none of this program's backends: ${offered}`);
}

async function onlyEmulates(candidate: DeviceClass): Promise<boolean> {
  if (candidate.lacksHardware?.()) return true;
  const devices = await candidate.list();
  return devices.length > 0 && devices.every((device) => device.software);
}

/**
 * Opens the first backend that works. One that only emulates a GPU on the CPU is tried after the others.
 * `CUSTOS_DEVICE` forces one, and a failure is then an error.
 */
export async function openFirst<const Classes extends readonly DeviceClass[]>(
  candidates: Classes,
  options: OpenOptions = {},
): Promise<Awaited<ReturnType<Classes[number]['open']>>> {
  type Opened = Awaited<ReturnType<Classes[number]['open']>>;
  if (!Array.isArray(candidates) || !candidates.every((each) => typeof each?.open === 'function')) {
    throw new CustosError('openFirst: needs an array of device classes, as in openFirst([CUDA, CPU])');
  }
  const keysOf = (classes: readonly DeviceClass[]): string[] => [
    ...OPEN_OPTIONS,
    ...classes.flatMap(({ ownOptions = [] }) => ownOptions),
  ];
  const given: Record<string, unknown> = optionsOf('openFirst', options, keysOf(candidates));
  const open = (chosen: DeviceClass): Promise<Device> =>
    chosen.open(Object.fromEntries(keysOf([chosen]).flatMap((key) => (key in given ? [[key, given[key]]] : []))));
  const name = environment('CUSTOS_DEVICE');
  if (name !== undefined) return (await open(forced(candidates, name))) as Opened;
  const failures: string[] = [];
  const queue = [...candidates];
  for (const [place, candidate] of queue.entries()) {
    try {
      if (place < candidates.length - 1 && (await onlyEmulates(candidate))) queue.push(candidate);
      else return (await open(candidate)) as Opened;
    } catch (error) {
      failures.push(`\n- ${candidate.backend}: ${messageOf(error)}`);
    }
  }
  throw new DeviceUnavailableError(`openFirst: no backend could be opened.${failures.join('')}`);
}
