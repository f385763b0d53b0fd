/** What differs between Node and browsers. The package's `#platform` import picks one by export condition. */
export interface Platform {
  /** Throws where there is no WebGPU at all. */
  gpu(): Promise<GPU>;
  /** Ends a device that `gpu` gave. */
  readonly destroy: (device: GPUDevice) => void;
  /** Whether `uncapturederror` fires within the call that fails, and not some time later. */
  readonly errorsAreImmediate: boolean;
  /** Whether the GPUDevice that it gives only stands in for one in another process. */
  readonly remote: boolean;
  /** What to do when there is no adapter. */
  readonly advice: string;
}
