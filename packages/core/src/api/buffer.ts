import type { MemoryLocation } from '../backend/contract.js';
import { AllocFlag, type Ptr } from '../backend/ptr.js';
import type { DType } from '../ir/dtype.js';
import { CustosError } from '../ir/errors.js';
import { allAxes, type Shape } from '../ir/shape.js';
import type { Ident } from '../memory/cache.js';
import type { Storage } from '../memory/storage.js';
import type { ElementOp } from '../ops/element-rules.js';
import { FORMULAS } from '../ops/formula.js';
import type { View } from '../steps/view.js';
import { lastTwoSwapped } from '../ops/views.js';
import { ARITHMETIC_METHODS, type ArithmeticMethods } from './buffer-arithmetic.js';
import { COPY_METHODS, type CopyMethods } from './buffer-copies.js';
import { READ_METHODS, type ReadMethods } from './buffer-reads.js';
import { REDUCTION_METHODS, type ReductionMethods } from './buffer-reductions.js';
import { VIEW_METHODS, type ViewMethods } from './buffer-views.js';
import { WRITE_METHODS, type WriteMethods } from './buffer-writes.js';
import type { Device } from './device.js';
import { installMethods } from './element-methods.js';
import { refuseArrayUse, refuseAsNumber } from './misuse.js';
import { limitArguments } from './options.js';
import type { Runtime } from './runtime.js';
import { APPLY } from './scalar.js';
import { showBuffer } from './show.js';
import type { Lengths, Reversed, UnknownShape } from './types.js';

/** @internal Two live buffers of a loop can have equal idents, so each ident that is handed out knows its own. */
export const BUFFER_OF_IDENT = new WeakMap<Ident, DeviceBuffer>();

/** @internal The `epoch` of a handle that owns nothing. */
export const NOT_OWNER = -1;

function locate(op: string, buffer: DeviceBuffer): MemoryLocation {
  const { runtime } = buffer;
  const { backend } = runtime;
  runtime.refuseWhileTracing(op, 'it has no memory yet');
  const { block, form, byteOffset } = runtime.use(op, buffer);
  if (!backend.locate) throw new CustosError(`${op}: ${backend.info.name} does not tell where its memory lies`);
  return backend.locate(block.ptr!, form.size > 0 ? byteOffset : 0);
}

// The dtype parameter is not named T, since API Extractor would confuse it with the member `T`.
// eslint-disable-next-line @typescript-eslint/no-unused-vars -- a merged declaration must repeat the parameters
export interface DeviceBuffer<out D extends DType = DType, out S extends Shape = UnknownShape>
  extends ArithmeticMethods, ReductionMethods, ViewMethods, CopyMethods, WriteMethods, ReadMethods {}

/** An array on a device: a handle on strided elements, with a checked lifetime. Devices make them. */
export class DeviceBuffer<out D extends DType = DType, out S extends Shape = UnknownShape> {
  /** @internal What ended this handle, apart from its memory. */
  ended: string | null = null;

  /** @internal */
  constructor(
    /** @internal */ readonly runtime: Runtime,
    /** @internal */ readonly view: View,
    /** @internal */ readonly storage: Storage,
    /** @internal The storage's epoch when this handle became one of its owners. */ public epoch: number,
  ) {}

  get dtype(): D {
    return this.view.form.dtype as D;
  }

  get shape(): Lengths<S> {
    return this.view.form.frozenShape as Lengths<S>;
  }

  /** The number of elements. */
  get size(): number {
    return this.view.form.size;
  }

  get device(): Device {
    return this.runtime.device;
  }

  /** The backend's handle on the allocation. A view's elements may lie anywhere in it. */
  get ptr(): Ptr {
    const { runtime, storage } = this;
    runtime.refuseWhileTracing('ptr', 'it has no memory yet');
    const { block, form } = runtime.use('ptr', this);
    const flag = this.epoch === storage.epoch ? storage.flag : AllocFlag.Wrapper;
    return runtime.backend.convert(
      block.ptr!,
      form.dtype,
      flag,
      form.repeats ? form.span.last - form.span.first + 1 : form.size,
    );
  }

  /** Its memory's place in the device's count, for `getExistingBuf`. */
  get ident(): Ident {
    const { ident } = this.storage;
    BUFFER_OF_IDENT.set(ident, this as DeviceBuffer);
    return ident;
  }

  /** On a device that tells it, as CUDA does: the address of the first element. */
  get headAddress(): bigint {
    return locate('headAddress', this as DeviceBuffer).headAddress;
  }

  /** On a device that tells it: the driver's word for the kind of memory. */
  get memoryType(): MemoryLocation['memoryType'] {
    return locate('memoryType', this as DeviceBuffer).memoryType;
  }

  /** On a device that tells it: the driver's number for the allocation, which its views share. */
  get bufferId(): bigint {
    return locate('bufferId', this as DeviceBuffer).bufferId;
  }

  /** A view with all axes reversed. */
  get T(): DeviceBuffer<D, Reversed<S>> {
    return this.runtime.derive(
      'permute',
      'T',
      this as DeviceBuffer,
      allAxes(this.view.shape.length).reverse(),
    ) as DeviceBuffer<D>;
  }

  /** A view with the last two axes swapped. */
  get mT(): DeviceBuffer<D> {
    return this.runtime.derive(
      'permute',
      'mT',
      this as DeviceBuffer,
      lastTwoSwapped(this.view.shape),
    ) as DeviceBuffer<D>;
  }

  /** Takes the memory out of its pass or scope: it then lives until `dispose` or garbage collection. */
  keep(): this {
    this.runtime.keep(this as DeviceBuffer);
    return this;
  }

  /** Undoes `keep`: the memory joins the current pass, scope or task. An async function ends so with its results. */
  unkeep(): this {
    this.runtime.unkeep(this as DeviceBuffer);
    return this;
  }

  /** Frees the memory now; on a view, ends only this handle. A second call does nothing. */
  dispose(): void {
    this.runtime.dispose(this as DeviceBuffer);
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  toString(): string {
    return showBuffer(this as DeviceBuffer);
  }

  /** @internal */
  [Symbol.toPrimitive](hint: string): string {
    return hint === 'string' ? this.toString() : refuseAsNumber();
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return this.toString();
  }

  /** @internal */
  [APPLY](op: ElementOp, operands: readonly unknown[]): DeviceBuffer {
    const formula = FORMULAS[op];
    return this.runtime.evaluate(
      formula,
      operands.map((operand) => this.runtime.argument(formula.name, operand)),
    );
  }
}

refuseArrayUse(DeviceBuffer.prototype, Object.keys(Reflect.construct(DeviceBuffer, []) as object));

for (const methods of [
  ARITHMETIC_METHODS,
  REDUCTION_METHODS,
  VIEW_METHODS,
  COPY_METHODS,
  WRITE_METHODS,
  READ_METHODS,
]) {
  installMethods(DeviceBuffer.prototype, methods);
}

limitArguments(DeviceBuffer.prototype, {
  ...{ sum: 2, prod: 2, mean: 2, variance: 2, std: 2, max: 2, min: 2, argmax: 2, argmin: 2, any: 2, all: 2 },
  ...{ logSumExp: 2, softmax: 1, logSoftmax: 1, cumsum: 2, sort: 2, argsort: 2, topK: 2, matmul: 1 },
  ...{ reshape: 1, permute: 1, broadcastTo: 1, squeeze: 1, unsqueeze: 1, flip: 1, split: 2, bitcast: 1 },
  ...{ shallow: 0, detach: 0, clone: 0, contiguous: 0, cast: 1, pad: 2, roll: 2, tril: 1, triu: 1 },
  ...{ take: 2, takeAlongAxis: 2, scatterAdd: 3, oneHot: 2 },
  ...{ write: 1, fill: 1, clear: 0, assign: 1, put: 3, copyFrom: 1, copyTo: 1 },
  ...{ read: 0, toArray: 0, item: 0, to: 1, withHostView: 1 },
});
