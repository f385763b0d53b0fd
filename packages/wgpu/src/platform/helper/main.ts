/**
 * The helper process: it makes a worker thread's WebGPU calls. One that throws ends the process, which the worker takes
 * for the loss of its devices.
 */
import { messageOf } from '@custos/core/backend';
import { dawn, destroy } from '../dawn.js';
import { AWAIT_LOSS, copyWith, FORGET, ROOT, type Call, type Facts, type Reply } from './messages.js';

type Methods = Record<string, (...args: unknown[]) => unknown>;

const objects = new Map<number, unknown>();

/** WebGPU's dictionaries have getters, which a message would not carry. */
function plain(source: object): object {
  const copy: Record<string, unknown> = {};
  for (const key in source) {
    const value: unknown = Reflect.get(source, key);
    copy[key] = Array.isArray(value) ? value.map(plain) : value;
  }
  return copy;
}

function keep(id: number, object: GPUAdapter | GPUDevice, info: GPUAdapterInfo): Facts {
  objects.set(id, object);
  return { info: plain(info), limits: plain(object.limits), features: new Set(object.features) };
}

/** The calls that are answered. Each is made at once, so that it keeps its place among the others. */
const QUESTIONS: Readonly<Record<string, (target: never, args: never, id: number) => Promise<unknown>>> = {
  async requestAdapter(_root: unknown, [options]: [GPURequestAdapterOptions], id) {
    const adapter = await (await dawn()).requestAdapter(options);
    return adapter && keep(id, adapter, adapter.info);
  },
  async requestDevice(adapter: GPUAdapter, [descriptor]: [GPUDeviceDescriptor], id) {
    const device = await adapter.requestDevice(descriptor);
    return keep(id, device, device.adapterInfo);
  },
  async createComputePipelineAsync(device: GPUDevice, [descriptor]: [GPUComputePipelineDescriptor], id) {
    objects.set(id, await device.createComputePipelineAsync(descriptor));
  },
  async popErrorScope(device: GPUDevice) {
    const error = await device.popErrorScope();
    return error && { message: error.message, constructor: { name: error.constructor.name } };
  },
  async mapAsync(buffer: GPUBuffer, [mode, offset, size]: [number, number?, number?]) {
    await buffer.mapAsync(mode, offset, size);
    return new Uint8Array(buffer.getMappedRange(offset, size).slice(0));
  },
  onSubmittedWorkDone: (device: GPUDevice) => device.queue.onSubmittedWorkDone(),
  [AWAIT_LOSS]: (device: GPUDevice) => device.lost.then(plain),
};

function answer(reply: Reply): void {
  // It fails only when the worker is gone, and then this process is about to end.
  process.send!(reply, () => undefined);
}

/** Destroying a busy device blocks, and the end of the worker would go unnoticed meanwhile. */
function destroyWhenIdle(device: GPUDevice): void {
  const end = (): void => destroy(device);
  void device.queue.onSubmittedWorkDone().then(end, end);
}

function carryOut([id, method, given, result]: Call): void {
  if (method === FORGET) return void objects.delete(id);
  const target = objects.get(id);
  const args = copyWith(given, (leaf) => (typeof leaf === 'bigint' ? objects.get(Number(leaf)) : leaf)) as unknown[];
  const question = QUESTIONS[method];
  if (question) {
    return void question(target as never, args as never, result).then(
      (value) => answer({ to: result, value }),
      (error: unknown) => answer({ to: result, error: messageOf(error) }),
    );
  }
  if (method === 'destroy' && 'queue' in (target as object)) return destroyWhenIdle(target as GPUDevice);
  const receiver = method === 'submit' || method === 'writeBuffer' ? (target as GPUDevice).queue : target;
  const made = (receiver as Methods)[method]!(...args);
  if (result !== ROOT) objects.set(result, made);
}

process.on('message', (calls) => (calls as Call[]).forEach(carryOut));
// Not `exit`: Dawn would abort over its pending promises. The driver frees what a process held.
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
// Ctrl-C reaches this process too, and the program may still have work to finish.
process.on('SIGINT', () => undefined);
