/** What differs between Node and browsers. The package's `#platform` import picks one by export condition. */
export interface Platform {
  /** Throws where there is no WebGPU at all. */
  gpu(): Promise<GPU>;
  /** Whether `uncapturederror` fires within the call that fails, and not some time later. */
  readonly errorsAreImmediate: boolean;
  /** What to do when there is no adapter. */
  readonly advice: string;
}
