import { DeviceUnavailableError } from '../ir/errors.js';
import { PRIMITIVES_VERSION, type Backend } from './contract.js';
import { environment } from './globals.js';

/** One piece of hardware, as `list()` describes it. */
export interface DeviceDescription {
  readonly backend: string;
  /** What `open({ index })` takes. */
  readonly index: number;
  readonly name: string;
  /** The driver and its version, for people to read. Absent where there is none, or the platform hides it. */
  readonly driver?: string;
  /** True where a GPU interface is served by the CPU, as by PoCL or SwiftShader. */
  readonly software?: boolean;
}

/** For `list()`: what `find` gives, and nothing where the backend is unavailable. */
export async function listOrNone<D extends DeviceDescription>(find: () => D[] | Promise<D[]>): Promise<D[]> {
  try {
    return await find();
  } catch (error) {
    if (error instanceof DeviceUnavailableError) return [];
    throw error;
  }
}

/** The device that `index` names, or else the environment variable, or else the first. */
export function chooseDevice<D extends DeviceDescription>(
  devices: readonly D[],
  index: number | undefined,
  variable?: string,
): D {
  const setting = variable === undefined ? undefined : environment(variable);
  const wanted = index ?? (setting === undefined ? 0 : /^\d+$/.test(setting) ? Number(setting) : NaN);
  const chosen = devices.find((device) => device.index === wanted);
  if (chosen) return chosen;
  const source = index === undefined && setting !== undefined ? `${variable}=${setting}` : `index ${String(wanted)}`;
  const listing = devices.map((device) => `${device.index}: ${device.name}`).join(', ');
  throw new DeviceUnavailableError(`open: ${source} names no device. The devices are ${listing || 'none'}`);
}

/** Refuses code that was written for another `PRIMITIVES_VERSION`, and says which side is behind. */
export function checkPrimitives(op: string, what: string, primitives: number): void {
  if (primitives === PRIMITIVES_VERSION) return;
  throw new DeviceUnavailableError(
    `${op}: ${what} is written for version ${primitives} of the primitives, and this @custos/core has version ` +
      `${PRIMITIVES_VERSION}. Update ${primitives > PRIMITIVES_VERSION ? '@custos/core' : what}`,
  );
}

export function checkContract(backend: Backend): void {
  const what = `the ${backend.info.backend} backend`;
  checkPrimitives('open', what, backend.primitives);
  if (backend.runs?.gemm?.length && !backend.gemm)
    throw new DeviceUnavailableError(`open: ${what} lists gemm in runs, and has no such method`);
}
