import type { CustosError } from '@custos/core';
import { whenYielding, type Dim3Size } from '@custos/core/backend';
import type { Allocation } from './allocation.js';
import { Backlog } from './backlog.js';
import { failedAmong, type Doubt, type Doubts } from './doubt.js';
import { explainAs, type Failures, type Judge } from './failures.js';
import { roundUp, BufferUsage } from './flags.js';
import type { Pipeline, Pipelines } from './pipelines.js';

/** The most that one kernel's parameters may take. Every `parameters` binding is this long. */
const PARAMETER_WINDOW = 8192;
const PARAMETER_SPACE = 65536;

/** A submit costs as much as ten dispatches, so a batch goes early only when it holds enough to keep a GPU busy. */
const BATCH_DISPATCHES = 128;
const BATCH_GROUPS = 2 ** 15;

const MAX_QUEUED_DISPATCHES = 2 ** 23;
/** The memory that a submit holds until the event loop turns, counted in dispatches. */
const SUBMIT_WEIGHT = 16;

const explainSubmit = explainAs('submitting work');

/** Gathers dispatches and copies into batches. One starts when it is full, or else when the running JS yields. */
export class Queue {
  /** The parameters of the open batch. They go to the device in one write. */
  readonly parameters = new DataView(new ArrayBuffer(PARAMETER_SPACE));
  readonly parameterBuffer: GPUBuffer;
  /** While set, compute passes stamp their start and end. */
  timestamps: GPUComputePassTimestampWrites | undefined;

  readonly backlog: Backlog;

  private readonly parameterBinding: GPUBufferBinding;
  private readonly parameterAlignment: number;
  private parameterBytes = 0;
  private readonly dynamicOffset = [0];

  private batch = 0;
  private encoder: GPUCommandEncoder | undefined;
  private pass: GPUComputePassEncoder | undefined;
  private pipeline: Pipeline | undefined;
  private dispatches = 0;
  private groups = 0;
  private readonly flushSoon = whenYielding(() => this.flush());
  private usesForeign = false;

  constructor(
    private readonly device: GPUDevice,
    private readonly failures: Failures,
    private readonly pipelines: Pipelines,
  ) {
    const descriptor = { size: PARAMETER_SPACE + PARAMETER_WINDOW, usage: BufferUsage.UNIFORM | BufferUsage.COPY_DST };
    this.parameterBuffer = failures.guard(() => device.createBuffer(descriptor), explainAs('opening the device'));
    this.parameterBinding = { buffer: this.parameterBuffer, size: PARAMETER_WINDOW };
    this.backlog = new Backlog(device, MAX_QUEUED_DISPATCHES, 'kernels');
    this.parameterAlignment = device.limits.minUniformBufferOffsetAlignment;
  }

  /**
   * Begins a dispatch, and gives the place in `parameters` for `bytes` of its own. One invalid object voids a whole
   * batch, so a dispatch with `risks` gets a batch to itself. Its caller marks what it writes with them.
   */
  reserve(bytes: number, risks: Doubts): number {
    if (risks || this.parameterBytes + bytes > PARAMETER_SPACE) this.flush();
    const at = this.parameterBytes;
    this.parameterBytes += roundUp(bytes, this.parameterAlignment);
    return at;
  }

  /** Ends a dispatch whose allocations are bound whole, with its parameters at `at`. */
  dispatch(pipeline: Pipeline, bound: readonly Allocation[], at: number, groups: Dim3Size, risks: Doubts): void {
    const group = this.pipelines.bindGroup(pipeline.layout, bound, this.parameterBinding);
    this.dynamicOffset[0] = at;
    this.launch(pipeline, group, bound, groups, this.dynamicOffset);
    this.endDispatch(risks);
  }

  /** For a dispatch that brings its own bind group. `endDispatch` or `endTrial` must follow. */
  launch(pipeline: Pipeline, group: GPUBindGroup, bound: readonly Allocation[], groups: Dim3Size, at?: number[]): void {
    const pass = this.pass ?? this.beginPass();
    if (this.pipeline !== pipeline) pass.setPipeline(pipeline.handle);
    this.pipeline = pipeline;
    if (at) pass.setBindGroup(0, group, at);
    else pass.setBindGroup(0, group);
    pass.dispatchWorkgroups(groups[0], groups[1], groups[2]);
    for (const allocation of bound) {
      allocation.batch = this.batch;
      if (allocation.foreign) this.usesForeign = true;
    }
    this.groups += groups[0] * groups[1] * groups[2];
    this.dispatches++;
  }

  endDispatch(risks: Doubts): void {
    if (risks) this.submit((verdict) => this.failures.loseUnless(risks, verdict));
    else if (this.dispatches >= BATCH_DISPATCHES || this.groups >= BATCH_GROUPS) this.flush();
  }

  /** Ends a dispatch that may itself be invalid, and was begun after a flush. Gives that doubt. */
  endTrial(risks: Doubts): Doubt | undefined {
    let trial: Doubt | undefined;
    this.submit((verdict) => {
      trial = this.failures.doubt(failedAmong(risks).then((failed) => (failed.length > 0 ? undefined : verdict)));
    });
    return trial;
  }

  /** The encoder of the open batch, for copies. The caller flushes. */
  copier(): GPUCommandEncoder {
    this.endPass();
    return (this.encoder ??= this.device.createCommandEncoder());
  }

  /** Before anything that reaches an allocation without passing through the batch. */
  flushIfUsing(allocation: Allocation): void {
    if (allocation.batch === this.batch) this.flush();
  }

  /** Before the application runs again, since what it submits or writes would overtake the open batch. */
  flushIfUsingForeign(): void {
    if (this.usesForeign) this.flush();
  }

  /** Encodes a use of `buffer` that changes nothing in use. */
  touch(encoder: GPUCommandEncoder, buffer: GPUBuffer): void {
    encoder.copyBufferToBuffer(buffer, 0, this.parameterBuffer, PARAMETER_SPACE, 4);
  }

  /** Submits the open batch with a command that changes nothing in use, since an empty submit may be dropped. */
  submitNothing(): void {
    this.copier().clearBuffer(this.parameterBuffer, PARAMETER_SPACE, 4);
    this.flush();
  }

  /** Never throws. A batch with no dispatch serves a read, which gets its failure. */
  flush(): void {
    const { failures } = this;
    if (this.dispatches > 0) this.submit((verdict) => failures.loseUnless(undefined, verdict));
    else this.submit((verdict) => failures.defer(verdict));
  }

  /** `judge` is not called where the batch is known to be good. */
  private submit(judge: Judge): void {
    const { encoder, parameterBytes } = this;
    this.parameterBytes = 0;
    if (!encoder) return;
    try {
      this.failures.guard(
        () => {
          this.endPass();
          const { queue } = this.device;
          if (parameterBytes > 0)
            queue.writeBuffer(this.parameterBuffer, 0, new Uint8Array(this.parameters.buffer, 0, parameterBytes));
          queue.submit([encoder.finish()]);
        },
        explainSubmit,
        judge,
      );
    } catch (error) {
      judge(Promise.resolve(error as CustosError));
    }
    this.backlog.add(this.dispatches + SUBMIT_WEIGHT);
    this.encoder = undefined;
    this.dispatches = this.groups = 0;
    this.usesForeign = false;
    this.batch++;
  }

  private beginPass(): GPUComputePassEncoder {
    const { timestamps } = this;
    this.pass = this.copier().beginComputePass(timestamps && { timestampWrites: timestamps });
    // Should the timed command need another pass, that one moves only the end.
    if (timestamps) this.timestamps = { querySet: timestamps.querySet, endOfPassWriteIndex: 1 };
    this.flushSoon();
    return this.pass;
  }

  private endPass(): void {
    this.pass?.end();
    this.pass = this.pipeline = undefined;
  }
}
