import { alignmentOf } from '../ir/form.js';
import { deriveScalar, type HostScalar } from './host-scalar.js';

/** The greatest power of two that divides a number of bytes, as far as any dtype can use it. */
function granuleOf(bytes: number): number {
  return bytes % 8 === 0 ? 8 * alignmentOf(bytes / 8) : alignmentOf(bytes);
}

/** The part of an offset that is known only as a compiled function runs. */
export class DynamicOffset {
  static readonly ZERO = new DynamicOffset(null, [], granuleOf(0));

  /** Equal for offsets that are equal in every call and pass. */
  readonly key: string;

  constructor(
    /** The bytes that a call's numbers decide. */
    readonly perCall: HostScalar | null,
    /** For each loop around it, from the outermost, the bytes that a pass adds. Those that are missing are 0. */
    readonly perPass: readonly number[],
    /** Always divides it. */
    readonly granule: number,
  ) {
    this.key = `${perCall?.slot ?? ''}:${perPass.join(':')}`;
  }

  /** Further by `index × bytes`. */
  indexed(index: HostScalar, bytes: number): DynamicOffset {
    const sum = deriveScalar('offset', (base, i, stride) => base + i * stride, [this.perCall ?? 0, index, bytes]);
    return new DynamicOffset(sum, this.perPass, Math.min(this.granule, granuleOf(bytes)));
  }

  /** Further by `bytes` with each pass of the loop that lies within `depth` others. */
  moving(depth: number, bytes: number): DynamicOffset {
    const length = Math.max(depth + 1, this.perPass.length);
    const perPass = Array.from({ length }, (_, loop) => (this.perPass[loop] ?? 0) + (loop === depth ? bytes : 0));
    return new DynamicOffset(this.perCall, perPass, Math.min(this.granule, granuleOf(bytes)));
  }
}
