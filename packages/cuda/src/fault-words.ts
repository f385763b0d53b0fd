/**
 * A replay's fault words lie elsewhere in each call, which would patch every node that has a check. So the graph gets words
 * of its own, and one small launch after it moves them to their place, and clears them.
 */
import type { KernelOperand, MapKernel } from '@custos/core/backend';
import type { CUDABackend } from './backend.js';
import type { CUDAProgram } from './commands.js';
import type { CUDAPtr } from './ptr.js';

function handOver(count: number): MapKernel {
  const words = (written: boolean): KernelOperand => ({ dtype: 'u32', strides: [1], align: 1, written });
  return {
    kind: 'map',
    shape: [count],
    operands: [words(false), words(true), words(true)],
    scalars: [],
    nodes: [
      { op: 'load', type: 'u32', args: [], operand: 0 },
      { op: 'const', type: 'u32', args: [], value: 0 },
    ],
    stores: [
      { operand: 1, node: 0 },
      { operand: 2, node: 1 },
    ],
  };
}

export class OwnFaultWords {
  readonly ptr: CUDAPtr;
  readonly #program: CUDAProgram;

  constructor(
    private readonly backend: CUDABackend,
    readonly binding: number,
    count: number,
  ) {
    this.#program = backend.compile(handOver(count));
    try {
      this.ptr = backend.alloc(16 * Math.ceil(count / 4));
    } catch (error) {
      this.#program.dispose();
      throw error;
    }
  }

  moveTo(table: CUDAPtr, byteOffset: number): void {
    const [program, buffers] = [this.#program, [this.ptr, table, this.ptr]];
    this.backend.submit([{ program, buffers, offsets: [0, byteOffset / 4, 0], scalars: [], scratch: null }]);
  }

  dispose(): void {
    this.#program.dispose();
    this.backend.free(this.ptr);
  }
}
