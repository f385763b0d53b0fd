/** What differs between Node and hosts with their own WebGPU. The package's `#platform` import picks one by export condition. */
export interface Platform {
  /** Throws where there is no WebGPU at all. */
  gpu(): Promise<GPU>;
  /** True where the machine surely has no GPU. It loads no driver. */
  readonly lacksGPU: () => boolean;
  /** Lets the process end safely while the device has work. */
  readonly guardExit: (device: GPUDevice) => void;
  /** Ends a device that `gpu` gave. */
  readonly destroy: (device: GPUDevice) => void;
  /** Whether `uncapturederror` fires within the call that fails, and not some time later. */
  readonly errorsAreImmediate: boolean;
  /** Whether the GPUDevice that it gives only stands in for one in another process. */
  readonly remote: boolean;
  /** What to do when there is no adapter. */
  readonly advice: string;
}
