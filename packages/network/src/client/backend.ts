import { AllocFlag, CustosError, DeviceError, type DeviceInfo, type DType } from '@custos/core';
import {
  CommandList,
  convertedLength,
  ownsMemory,
  type Backend,
  type Command,
  type BackendKernel,
  type Limits,
  type RecordedCommand,
  type Recording,
  type Runs,
} from '@custos/core/backend';
import { Account, checkKernelSize, weightOfKernel, weightOfRecording } from '../protocol/limits.js';
import type { Capabilities } from '../protocol/replies.js';
import { CHUNK_BYTES, encodeItem, MAX_MESSAGE_BYTES, MIB, PRIMITIVES, toWire } from '../protocol/wire.js';
import { Connection, type Endpoint } from './connection.js';
import type { NetworkProgram, NetworkPtr } from './handles.js';
import { IdleBlocks } from './idle-blocks.js';
import { ReplayState } from './recording.js';

const MAX_QUEUED_COMMAND_BYTES = 64 * MIB;
/** Queued uploads may fill all of the client's memory on the server once, and this much more. */
const SPARE_QUEUED_DATA_BYTES = 256 * MIB;
/** The most that one changed binding or scalar adds to a `replay`. */
const BYTES_PER_CHANGE = 32;
/** The most that a handle, an id or an alias adds to the item that carries a kernel. */
const BYTES_PER_NUMBER = 9;

type NetworkCommand = Command<NetworkPtr, NetworkProgram>;

function kernelToWire(kernel: BackendKernel): unknown {
  if (kernel.kind === 'raw' && kernel.parameters.some(({ kind }) => kind === 'resource')) {
    throw new CustosError("network: a kernel's arguments must be buffers and scalars; a resource cannot be sent");
  }
  if (!('nodes' in kernel)) return kernel;
  const nodes = kernel.nodes.map((node) => (node.op === 'const' ? { ...node, value: toWire(node.value) } : node));
  return { ...kernel, nodes };
}

function commandToWire({ program, buffers, offsets, scalars }: NetworkCommand): unknown[] {
  return [program.handle, buffers.map((ptr) => ptr.handle), offsets, scalars.map(toWire)];
}

/** Turns each call of the contract into an item of the protocol. Only those that give a promise get replies. */
export class NetworkBackend implements Backend<NetworkPtr, NetworkProgram> {
  readonly primitives = PRIMITIVES;
  readonly info: DeviceInfo;
  readonly limits: Limits;
  readonly runs: Runs;
  readonly #account: Account;
  readonly #idle = new IdleBlocks((handles) => this.#post('idle', handles));
  #nextHandle = 0;

  static async connect(endpoint: Endpoint): Promise<NetworkBackend> {
    const connection = new Connection(endpoint);
    return new NetworkBackend(connection, await connection.welcome, endpoint.url.host);
  }

  private constructor(
    private readonly connection: Connection,
    private readonly server: Capabilities,
    host: string,
  ) {
    const { backend, name, dtypes, maxBufferBytes, kernelLanguage } = server;
    this.info = {
      backend: 'network',
      name: `${name} (${backend} at ${host})`,
      dtypes,
      unifiedMemory: false,
      maxBufferBytes,
      kernelLanguage,
    };
    this.limits = server.limits;
    this.runs = server.runs;
    this.#account = new Account(server.quota);
  }

  get compiles(): number {
    return this.connection.compiles;
  }

  alloc(bytes: number): NetworkPtr {
    this.#checkRoom();
    this.#account.addBlock(bytes);
    const handle = this.#nextHandle++;
    this.#idle.tell();
    this.#post('alloc', handle, bytes);
    return { handle, bytes, len: bytes, dtype: 'u8', flag: AllocFlag.None };
  }

  free(ptr: NetworkPtr): void {
    if (!ownsMemory(ptr.flag)) return;
    this.#account.removeBlock(ptr.bytes);
    this.#post('free', ptr.handle);
  }

  setIdle(ptr: NetworkPtr, idle: boolean): void {
    if (idle) this.#idle.add(ptr);
    else this.#idle.remove(ptr);
  }

  convert(ptr: NetworkPtr, dtype: DType, flag: AllocFlag, len = convertedLength(ptr, dtype)): NetworkPtr {
    return { handle: ptr.handle, bytes: ptr.bytes, len, dtype, flag };
  }

  write(ptr: NetworkPtr, byteOffset: number, data: Uint8Array): void {
    this.#checkRoom();
    if (this.connection.outbox.queuedDataBytes > this.#account.bytes + SPARE_QUEUED_DATA_BYTES) throw queueFull('data');
    for (let start = 0; start < data.length; start += CHUNK_BYTES) {
      const chunk = data.subarray(start, start + CHUNK_BYTES);
      this.connection.post(encodeItem(['write', ptr.handle, byteOffset + start, chunk]), chunk.length);
    }
  }

  async read(ptr: NetworkPtr, byteOffset: number, byteLength: number): Promise<ArrayBuffer> {
    const result = new Uint8Array(byteLength);
    const readChunk = async (start: number): Promise<void> => {
      const length = Math.min(CHUNK_BYTES, byteLength - start);
      const chunk = await this.#heed(this.connection.request('read', ptr.handle, byteOffset + start, length));
      if (!(chunk instanceof Uint8Array) || chunk.length !== length) {
        throw new DeviceError(`network: the server did not answer a read with the ${length} bytes asked for`);
      }
      result.set(chunk, start);
    };
    // Every chunk is asked for now, so that all have the values as of this call. The server paces its replies.
    const chunks = Math.ceil(byteLength / CHUNK_BYTES);
    await Promise.all(Array.from({ length: chunks }, (_, chunk) => readChunk(chunk * CHUNK_BYTES)));
    return result.buffer;
  }

  compile(kernel: BackendKernel): NetworkProgram {
    const program = this.#newProgram(kernel);
    this.#post('compile', program.handle, kernelToWire(kernel));
    return program;
  }

  gemm(kernel: BackendKernel): NetworkProgram {
    return this.compile(kernel);
  }

  async precompile(kernel: BackendKernel, aliases: readonly number[]): Promise<NetworkProgram> {
    const program = this.#newProgram(kernel);
    try {
      await this.connection.request('precompile', program.handle, kernelToWire(kernel), aliases);
      return program;
    } catch (error) {
      program.dispose();
      throw error;
    }
  }

  submit(commands: readonly NetworkCommand[]): void {
    this.#checkRoom();
    for (const command of commands) this.#post('run', ...commandToWire(command));
  }

  record(commands: readonly RecordedCommand<NetworkProgram>[]): Recording<NetworkPtr> {
    this.#checkRoom();
    const state = new ReplayState(commands);
    const handle = this.#nextHandle++;
    const item = encodeItem(['record', handle, state.steps]);
    if (Math.max(item.length, (state.places + 1) * BYTES_PER_CHANGE) > MAX_MESSAGE_BYTES) {
      const list = new CommandList<NetworkPtr, NetworkProgram>(commands, ({ operands }) => operands);
      return {
        replay: (bindings, byteOffsets, scalars) => this.submit(list.bind(bindings, byteOffsets, scalars)),
        dispose: () => undefined,
      };
    }
    const dispose = this.#register(handle, weightOfRecording(commands));
    this.connection.post(item);
    return {
      dispose,
      replay: (bindings, byteOffsets, scalars) => {
        this.#checkRoom();
        this.#post('replay', handle, state.bindingChanges(bindings, byteOffsets), state.scalarChanges(scalars));
      },
    };
  }

  async timed(command: NetworkCommand): Promise<number> {
    return Number(await this.connection.request('timed', ...commandToWire(command)));
  }

  async sync(): Promise<void> {
    this.#idle.tell();
    await this.#heed(this.connection.request('sync'));
  }

  dispose(): void {
    this.connection.close();
  }

  #heed<T>(reply: Promise<T>): Promise<T> {
    return reply.catch((error: unknown) => {
      this.#idle.tellPromptly();
      throw error;
    });
  }

  #post(...item: unknown[]): void {
    this.connection.post(encodeItem(item));
  }

  /** Checks the kernel against the server's limits. The caller sends it. */
  #newProgram(kernel: BackendKernel): NetworkProgram {
    this.#checkRoom();
    checkKernelSize(kernel, this.server.quota);
    const bytes = encodeItem([kernelToWire(kernel)]).length + BYTES_PER_NUMBER * (kernel.operands.length + 4);
    if (bytes > MAX_MESSAGE_BYTES) {
      throw new CustosError(`network: a kernel takes ${bytes} bytes; the server allows ${MAX_MESSAGE_BYTES}`);
    }
    const handle = this.#nextHandle++;
    // Working memory is the server's affair.
    return {
      handle,
      operands: kernel.operands,
      scratchBytes: 0,
      dispose: this.#register(handle, weightOfKernel(kernel)),
    };
  }

  /** Accounts for a program or recording, and gives the function that frees it. */
  #register(handle: number, weight: number): () => void {
    this.#account.addWeight(weight);
    let live = true;
    return () => {
      if (!live) return;
      live = false;
      this.#account.removeWeight(weight);
      this.#post('free', handle);
    };
  }

  #checkRoom(): void {
    this.connection.checkAlive();
    const { queuedBytes, queuedDataBytes } = this.connection.outbox;
    if (queuedBytes - queuedDataBytes > MAX_QUEUED_COMMAND_BYTES) throw queueFull('work');
  }
}

function queueFull(what: string): CustosError {
  return new CustosError(
    `network: too much ${what} is waiting to be sent. Call \`await device.sync()\` now and then in a long loop`,
  );
}
