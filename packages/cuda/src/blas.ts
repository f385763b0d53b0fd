/** Matrix products through cuBLAS, which is large and so is loaded at the first of them. */
import { DeviceUnavailableError } from '@custos/core';
import { BYTES, gemmLayout, type GemmKernel, type KernelOperand, type Precompiler } from '@custos/core/backend';
import type { CommandWriter, CUDACommand, CUDAProgram } from './commands.js';
import type { Connection } from './connection.js';
import { CUBLAS, loadLibrary } from './libraries.js';
import type { NativeMatrix, NativeProduct } from './native.js';

/** Values of `cudaDataType`. */
export const GEMM_TYPES = { f32: 0, f64: 1, f16: 2, bf16: 14 } as const;

const MAX_WORKSPACE_BYTES = 32 * 2 ** 20;
const MAX_SIZE = 2 ** 31 - 1;

/** Below this many multiplications, a product's time is mostly latency. */
const SMALL_PRODUCT = 2 ** 25;

/**
 * Whether the generated kernel is the faster one. cuBLAS splits a small product over two launches, and takes half a
 * second to load. The other dtypes have matrix units, which only cuBLAS uses.
 */
export function isSmallProduct({ batch, m, n, k, operands }: GemmKernel): boolean {
  return operands[0].dtype === 'f32' && batch * m * n * k < SMALL_PRODUCT;
}

/** cuBLAS is column-major, so it sees a row-major matrix as its transpose. */
function transposeOf(operand: KernelOperand, rows: number, columns: number): NativeMatrix {
  const { transposed, leading, batchStride } = gemmLayout(operand);
  const [length, count] = transposed ? [rows, columns] : [columns, rows];
  return {
    rows: length,
    columns: count,
    leading: count === 1 ? length : leading,
    batchStride,
    transposed,
    alignment: operand.align * BYTES[operand.dtype],
  };
}

class GemmProgram implements CUDAProgram {
  readonly steps = 1;
  readonly #elementBytes: number;

  constructor(
    private readonly connection: Connection,
    private readonly handle: number,
    readonly scratchBytes: number,
    readonly operands: readonly KernelOperand[],
  ) {
    this.#elementBytes = BYTES[operands[0]!.dtype];
  }

  encode(out: CommandWriter, { buffers, offsets, scratch }: CUDACommand): void {
    const size = this.#elementBytes;
    out.gemm(this.handle);
    out.address(buffers[1]!, offsets[1]! * size);
    out.address(buffers[0]!, offsets[0]! * size);
    out.address(buffers[2]!, offsets[2]! * size);
    if (this.scratchBytes > 0) out.address(scratch!, 0);
  }

  dispose(): void {
    this.connection.release((native) => native.removeGemm(this.handle));
  }
}

export class Blas {
  #available: boolean | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly precompiler: Precompiler,
    private readonly driverVersion: number,
  ) {}

  /** `undefined` where cuBLAS is missing, or cannot compute this product. */
  gemm({ batch, m, n, k, operands: [a, b, c] }: GemmKernel): CUDAProgram | undefined {
    if (Math.max(batch, m, n, k) > MAX_SIZE) return undefined;
    const wanted: NativeProduct = {
      type: GEMM_TYPES[c.dtype as keyof typeof GEMM_TYPES],
      batch,
      // Cᵀ = Bᵀ × Aᵀ
      a: transposeOf(b, k, n),
      b: transposeOf(a, m, k),
      c: transposeOf(c, m, n),
      maxWorkspaceBytes: MAX_WORKSPACE_BYTES,
    };
    if (!(this.#available ??= this.#load(wanted))) return undefined;
    const product = this.connection.call((native) => native.addGemm(wanted));
    return product && new GemmProgram(this.connection, product.handle, product.workspaceBytes, [a, b, c]);
  }

  #load(first: NativeProduct): boolean {
    const { native } = this.connection;
    try {
      loadLibrary(CUBLAS, this.driverVersion, (path) =>
        this.precompiler.step(path, {
          now: () => native.loadBlas(path),
          later: () => native.loadBlasAsync(path, first),
        }),
      );
      return true;
    } catch (error) {
      if (!(error instanceof DeviceUnavailableError)) throw error;
      this.connection.call(() => native.checkHealth());
      process.emitWarning(`${error.message}. Until then, matmul runs slower kernels of its own`, 'CustosWarning');
      return false;
    }
  }
}
