/** Collectives through NCCL, in the stream's order, and inside graphs. */
import { BYTES, type CollectiveKernel, type DeviceLink, type DType } from '@custos/core/backend';
import type { CUDAProgram } from './commands.js';
import { loadLibrary, majorsFor, NCCL } from './libraries.js';
import type { LibraryHost } from './library-host.js';
import { locate, Stages } from './stages.js';

/** `ncclDataType_t`. What is only moved goes as bytes. */
const TYPES: Partial<Record<DType, number>> = { u8: 1, i32: 2, u32: 3, i64: 4, u64: 5, f32: 7, f64: 8 };

export class Nccl implements DeviceLink<CUDAProgram> {
  readonly name = 'NCCL';

  constructor(private readonly host: LibraryHost) {
    // Registering a graph's memory takes all the ranks, and each captures again whenever its own addresses change.
    process.env.NCCL_GRAPH_REGISTER ??= '0';
    loadLibrary(NCCL, majorsFor(host.driverVersion), (path) => host.connection.native.loadNccl(path));
  }

  newId(): Uint8Array {
    return this.host.connection.call((native) => native.newNcclId());
  }

  connect(id: Uint8Array, rank: number, size: number): Promise<void> {
    return this.host.connection.wait((native) => native.connectNccl(id, rank, size));
  }

  compile(kernel: CollectiveKernel): CUDAProgram {
    const { connection, generate } = this.host;
    const { action, lengths, operands } = kernel;
    const bytes = lengths.map((length) => length * BYTES[operands[0].dtype]);
    const dtype = ['sum', 'max', 'scatter'].includes(action.name) ? operands[0].dtype : 'u8';
    const peers = 'root' in action ? [action.root] : 'to' in action ? [action.to, action.from] : [];
    const collective = {
      action: action.name,
      type: TYPES[dtype]!,
      count: Math.min(...bytes) / BYTES[dtype],
      bytes,
      peers,
    };
    return Stages.program(kernel, this.name, generate, (stages) => {
      const handle = connection.call((native) => native.addCollective(collective));
      const dispose = (): void => connection.release((native) => native.removeCollective(handle));
      stages.call({ handle, workspaceBytes: 0 }, locate(kernel), dispose);
      return true;
    })!;
  }
}
