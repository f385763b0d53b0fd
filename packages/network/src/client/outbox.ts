import { whenYielding } from '@custos/core/backend';
import { MAX_MESSAGE_BYTES, WINDOW_BYTES, windowCost } from '../protocol/wire.js';

/** Items gather into one message for at most this long, even in a loop that never yields. */
const BATCH_MS = 0.5;

interface Waiting {
  readonly message: Uint8Array;
  readonly dataBytes: number;
  next?: Waiting;
}

function join(items: readonly Uint8Array[], length: number): Uint8Array {
  if (items.length === 1) return items[0]!;
  const message = new Uint8Array(length);
  let offset = 0;
  for (const item of items) {
    message.set(item, offset);
    offset += item.length;
  }
  return message;
}

/** Gathers encoded items into messages, and sends those as the server's credit allows. */
export class Outbox {
  /** All that has not been sent yet. */
  queuedBytes = 0;
  /** The part of it that is the contents of buffers. */
  queuedDataBytes = 0;

  #batch: Uint8Array[] = [];
  #batchBytes = 0;
  #batchDataBytes = 0;
  #batchStart = 0;
  readonly #flushSoon = whenYielding(() => this.flush());
  #first: Waiting | undefined;
  #last: Waiting | undefined;
  #credit = WINDOW_BYTES;

  constructor(private readonly send: (message: Uint8Array) => void) {}

  add(item: Uint8Array, dataBytes: number): void {
    if (this.#batchBytes + item.length > MAX_MESSAGE_BYTES) this.flush();
    const now = performance.now();
    if (this.#batch.length === 0) this.#batchStart = now;
    this.#batch.push(item);
    this.#batchBytes += item.length;
    this.#batchDataBytes += dataBytes;
    this.queuedBytes += item.length;
    this.queuedDataBytes += dataBytes;
    if (now - this.#batchStart > BATCH_MS || this.#batchBytes > MAX_MESSAGE_BYTES / 4) this.flush();
    else this.#flushSoon();
  }

  flush(): void {
    if (this.#batch.length === 0) return;
    const waiting = { message: join(this.#batch, this.#batchBytes), dataBytes: this.#batchDataBytes };
    this.#dropBatch();
    if (this.#last) this.#last.next = waiting;
    else this.#first = waiting;
    this.#last = waiting;
    this.#drain();
  }

  addCredit(bytes: number): void {
    this.#credit += bytes;
    this.#drain();
  }

  discard(): void {
    this.#dropBatch();
    this.#first = this.#last = undefined;
  }

  #dropBatch(): void {
    this.#batch = [];
    this.#batchBytes = this.#batchDataBytes = 0;
  }

  #drain(): void {
    while (this.#first && windowCost(this.#first.message) <= this.#credit) {
      const { message, dataBytes, next } = this.#first;
      this.#first = next;
      if (!next) this.#last = undefined;
      this.#credit -= windowCost(message);
      this.queuedBytes -= message.length;
      this.queuedDataBytes -= dataBytes;
      this.send(message);
    }
  }
}
