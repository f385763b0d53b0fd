import type { Device, DType, OpenOptions } from '@custos/core';
import type { OptionalKind } from '@custos/core/backend';

/** Opens the device under test. It is called several times, and must pass the options on. */
export type Open = (options: OpenOptions) => Promise<Device>;

export interface Case {
  readonly name: string;
  /** Core is told that the device does not run this kind, so that its decomposition does. */
  readonly withheld?: OptionalKind;
  readonly run: (context: Context) => void | Promise<void>;
}

/** Ends a case that needs something which `device.info` says the device lacks. */
export class MissingCapability extends Error {}

export class Context {
  readonly #opened: Device[] = [];

  constructor(
    readonly device: Device,
    readonly thorough: boolean,
    private readonly opener: Open,
  ) {}

  /** A device for this case alone, disposed of after it. */
  async open(options: OpenOptions = {}): Promise<Device> {
    const device = await this.opener(options);
    this.#opened.push(device);
    return device;
  }

  has(dtype: DType): boolean {
    return this.device.info.dtypes.includes(dtype);
  }

  needDTypes(...dtypes: DType[]): void {
    const missing = dtypes.find((dtype) => !this.has(dtype));
    if (missing) throw new MissingCapability(`the device has no ${missing}`);
  }

  needBytes(bytes: number): void {
    const { maxBufferBytes } = this.device.info;
    if (bytes > maxBufferBytes)
      throw new MissingCapability(`the device's buffers hold ${maxBufferBytes} bytes at most`);
  }

  close(): void {
    for (const device of this.#opened) device.dispose();
  }
}
