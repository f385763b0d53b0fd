import { spawn, type ChildProcess } from 'node:child_process';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { AWAIT_LOSS, FORGET, ROOT, type Call, type Reply } from './messages.js';

/** Nobody would reap the child of a thread that has ended, so a shell starts the helper and leaves it to the system. */
const ORPHANING = existsSync('/bin/sh') ? ['/bin/sh', '-c', '"$@" &', 'sh'] : [];

/** A message must stay under 2 GiB, and is copied several times on its way. */
const BATCH_BYTES = 2 ** 20;
const CALL_BYTES = 64;

interface Question {
  resolve(value: never): void;
  reject(error: Error): void;
  /** Whether the thread must stay alive for the answer. */
  readonly awaited: boolean;
}

/** A worker thread's end of the channel to its helper process. Calls go in batches, in order. */
export class Link {
  /** Why the helper is gone. */
  ended: Error | undefined;
  private readonly child: ChildProcess;
  private readonly questions = new Map<number, Question>();
  private readonly dropped = new FinalizationRegistry<number>((id) => this.forget(id));
  private batch: Call[] = [];
  private batchBytes = 0;
  private lastId = ROOT;
  private awaited = 0;

  constructor() {
    const [program, ...args] = [...ORPHANING, process.execPath, fileURLToPath(new URL('main.js', import.meta.url))];
    this.child = spawn(program!, args, {
      env: { ...process.env, ELECTRON_RUN_AS_NODE: '1' },
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    });
    this.child.on('message', (reply) => this.settle(reply as Reply));
    this.child.on('error', (error) => this.end(error.message));
    this.child.on('disconnect', () => this.end('it ended, and may have printed why'));
  }

  newId(): number {
    return ++this.lastId;
  }

  /** The helper keeps object `id` for as long as `standIn` lives. */
  tie(standIn: object, id: number): void {
    this.dropped.register(standIn, id);
  }

  forget(id: number): void {
    this.tell(id, FORGET, []);
  }

  /** `args` must not change afterwards. */
  tell(target: number, method: string, args: readonly unknown[], result: number = ROOT): void {
    if (this.batch.push([target, method, args, result]) === 1) queueMicrotask(() => this.flush());
    this.batchBytes += CALL_BYTES + ((args.at(-1) as Partial<Uint8Array> | undefined)?.byteLength ?? 0);
    if (this.batchBytes >= BATCH_BYTES) this.flush();
  }

  ask<T>(target: number, method: string, args: readonly unknown[], id: number = this.newId()): Promise<T> {
    if (this.ended) return Promise.reject(this.ended);
    const awaited = method !== AWAIT_LOSS;
    if (awaited) this.countAwaited(1);
    this.tell(target, method, args, id);
    return new Promise((resolve, reject) => this.questions.set(id, { resolve, reject, awaited }));
  }

  flush(): void {
    const { batch } = this;
    this.batch = [];
    this.batchBytes = 0;
    if (batch.length > 0 && this.child.connected) this.child.send(batch);
  }

  private countAwaited(change: number): void {
    this.awaited += change;
    for (const handle of [this.child, this.child.channel]) handle?.[this.awaited > 0 ? 'ref' : 'unref']();
  }

  private settle(reply: Reply): void {
    const question = this.questions.get(reply.to);
    if (!question) return;
    this.questions.delete(reply.to);
    if (question.awaited) this.countAwaited(-1);
    if ('error' in reply) question.reject(new Error(reply.error));
    else question.resolve(reply.value as never);
  }

  private end(cause: string): void {
    const { message } = (this.ended ??= new Error(`WebGPU's helper process failed: ${cause}`));
    for (const to of this.questions.keys()) this.settle({ to, error: message });
  }
}
