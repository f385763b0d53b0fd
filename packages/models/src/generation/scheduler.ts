/**
 * Runs all of a model's generations in shared steps. A turn reads one chunk of one prompt, and decodes a token for
 * every other row. All that a step needs is on the device, so the next is launched before the last is read.
 */
import { OutOfMemoryError, tree, type DeviceBuffer } from '@custos/core';
import type { LanguageModel } from '../architectures/language-model.js';
import { nextTurn } from '../next-turn.js';
import { Batch } from './batch.js';
import { planFor, stateAfter, type SamplerPlan, type Sampling } from './sampler.js';
import { Steps } from './steps.js';

export interface Job {
  /** The prompt, and the tokens received so far. */
  readonly sequence: readonly number[];
  /** The length at which that ends. */
  readonly maxLength: number;
  readonly sampling: Sampling;
  /** May still be called after `remove`, with tokens that were under way. */
  receive(token: number): void;
  fail(error: unknown): void;
}

interface Member {
  readonly job: Job;
  /** The job's sequence when it was admitted. */
  readonly prompt: readonly number[];
  row: number;
  /** The tokens in its cache, once all launched work has run. */
  length: number;
}

const LEAST_CAPACITY = 512;
const CHUNK = { least: 16, most: 256 };
/** With a step queued behind the one that runs, a pause of the host leaves the device busy. */
const READS_UNDER_WAY = 3;

const powerOfTwoFrom = (n: number): number => 2 ** Math.ceil(Math.log2(n));
const formOf = (...parts: unknown[]): string => JSON.stringify(parts);
const isReading = ({ prompt, length }: Member): boolean => length < prompt.length;

/** Powers of two, so that traces are few. They never grow within a prompt, so no padding passes a capacity. */
function chunkSize(left: number): number {
  const size = Math.min(Math.max(powerOfTwoFrom(left), CHUNK.least), CHUNK.most);
  return size > 4 * CHUNK.least && left <= 0.75 * size ? size / 2 : size;
}

export class Scheduler {
  readonly steps: Steps;
  readonly #waiting = new Set<Job>();
  /** Oldest first. */
  #members: Member[] = [];
  #batch: Batch | undefined;
  /** Less than `maxStreams` while the memory for more is lacking. */
  #room: number;
  /** Rows whose members have left, and that must stop moving before the next step. */
  #vacated: number[] = [];
  #delivered: Promise<void> | undefined;
  #hasEvicted = false;
  #isRunning = false;

  constructor(
    private readonly model: LanguageModel,
    private readonly maxStreams: number,
  ) {
    this.steps = new Steps(model);
    this.#room = maxStreams;
  }

  add(job: Job): void {
    this.#waiting.add(job);
    if (!this.#isRunning) void this.#run();
  }

  /** With the last job, the cache goes at once. */
  remove(job: Job): void {
    this.#waiting.delete(job);
    const member = this.#members.find((other) => other.job === job);
    if (!member) return;
    this.#members = this.#members.filter((other) => other !== member);
    this.#room = this.maxStreams;
    if (this.#members.length === 0) this.#dropBatch();
    else if (member.row >= 0) this.#vacated.push(member.row);
  }

  /** Fails every job. */
  dispose(error: unknown): void {
    for (const job of [...this.#waiting, ...this.#members.map(({ job }) => job)]) job.fail(error);
    this.steps.dispose();
  }

  async #run(): Promise<void> {
    this.#isRunning = true;
    const reads: Promise<void>[] = [];
    for (await nextTurn(); this.#members.length + this.#waiting.size > 0; await nextTurn()) {
      try {
        this.#arrange();
        const compiling = this.#prepare();
        if (compiling.length > 0) await Promise.all(compiling);
        else reads.push(...this.model.device.scope(() => [...this.#decode(), ...this.#readPrompt()]));
      } catch (error) {
        // Without members, the fault is the model's, and would come again at every turn.
        const jobs = this.#members.length > 0 ? this.#members.splice(0).map(({ job }) => job) : [...this.#waiting];
        this.#dropBatch();
        for (const job of jobs) job.fail(error);
      }
      // An evicted job needs its tokens to come back. So does a first token, which tracing the next step would hold up.
      const mustCatchUp = this.#hasEvicted || this.steps.decode.forms.size === 0;
      while (reads.length >= (mustCatchUp ? 1 : READS_UNDER_WAY)) await reads.shift();
      this.#hasEvicted = false;
    }
    this.#isRunning = false;
  }

  /** Admits waiting jobs, and gives every member a row that is long enough. */
  #arrange(): void {
    if (this.#waiting.size > 0 && this.#members.length < this.#room) this.steps.followModel();
    for (const job of this.#waiting) {
      if (this.#members.length >= this.#room) break;
      this.#waiting.delete(job);
      this.#members.push({ job, prompt: [...job.sequence], row: -1, length: 0 });
    }
    while (this.#members.length > 0) {
      try {
        return this.#fitBatch();
      } catch (error) {
        if (!(error instanceof OutOfMemoryError)) throw error;
        this.#evictNewest(error);
      }
    }
  }

  /** It waits for another to end, and then reads its sequence anew. It fails only if it had all the memory to itself. */
  #evictNewest(error: OutOfMemoryError): void {
    const { job } = this.#members.at(-1)!;
    if (this.#members.length === 1 && !this.#batch) return job.fail(error);
    this.remove(job);
    this.#room = Math.max(this.#members.length, 1);
    this.#hasEvicted = true;
    const others = [...this.#waiting];
    this.#waiting.clear();
    for (const waiting of [job, ...others]) this.#waiting.add(waiting);
  }

  #fitBatch(): void {
    const [members, old] = [this.#members, this.#batch];
    const rows = Math.min(powerOfTwoFrom(members.length), this.maxStreams);
    const least = Math.min(LEAST_CAPACITY, Math.max(this.model.sizes.maxLength, CHUNK.least));
    const capacity = powerOfTwoFrom(
      Math.max(least, ...members.map(({ prompt, length }) => Math.max(prompt.length, length + 1))),
    );
    const isEnough = old !== undefined && old.rows >= rows && old.capacity >= capacity;
    if (!isEnough || (old.mayShrink && old.rows * old.capacity > rows * capacity)) {
      try {
        this.#moveTo(new Batch(this.model, rows, capacity));
      } catch (error) {
        if (!(error instanceof OutOfMemoryError && isEnough)) throw error;
        old.mayShrink = false;
      }
    }
    for (const row of this.#vacated.splice(0)) this.#batch!.park(row, 0);
    let row = 0;
    for (const member of members) {
      if (member.row >= 0) continue;
      while (members.some((other) => other.row === row)) row++;
      member.row = row;
    }
  }

  #moveTo(batch: Batch): void {
    const seated = this.#members.filter(({ row }) => row >= 0);
    try {
      if (seated.length > 0)
        batch.adopt(
          this.#batch!,
          seated.map(({ row }) => row),
        );
    } catch (error) {
      batch.dispose();
      throw error;
    }
    seated.forEach((member, row) => (member.row = row));
    this.#dropBatch();
    this.#batch = batch;
  }

  #dropBatch(): void {
    this.#batch?.dispose();
    this.#batch = undefined;
    this.#vacated = [];
  }

  #planFor(members: readonly Member[]): SamplerPlan {
    return planFor(
      members.map(({ job }) => job.sampling),
      this.model.sizes.vocabulary,
    );
  }

  /** Begins to compile what this turn needs for the first time. */
  #prepare(): Promise<void>[] {
    if (!this.#batch) return [];
    const { steps, model } = this;
    const { rows, capacity, cache, state } = this.#batch;
    const { device, dtype } = model;
    const sampler = (count: number, plan: SamplerPlan): Promise<void>[] =>
      steps.sample.prepare(formOf(count, plan), () => [
        device.empty([count, model.sizes.vocabulary], { dtype }),
        tree.map((x) => x.slice([0, count]), state),
        plan,
      ]);
    const compiling: Promise<void>[] = [];
    const reader = this.#members.find(isReading);
    if (reader) {
      const size = chunkSize(reader.prompt.length - reader.length);
      const counts = (shape: number[]): DeviceBuffer => device.empty(shape, { dtype: 'i32' });
      compiling.push(
        ...steps.read.prepare(formOf(capacity, size), () => [
          this.#batch!.cacheOf(0),
          counts([1, size]),
          counts([1]),
          1,
        ]),
        ...sampler(1, this.#planFor([reader])),
      );
    }
    const decoding = this.#members.filter((member) => !isReading(member));
    if (decoding.length > 0)
      compiling.push(
        ...steps.decode.prepare(formOf(capacity, rows), () => [cache, state.tokens, state.positions]),
        ...sampler(rows, this.#planFor(decoding)),
      );
    return compiling;
  }

  #decode(): Promise<void>[] {
    const decoding = this.#members.filter((member) => !isReading(member));
    if (decoding.length === 0) return [];
    const [{ rows, capacity, cache, state }, plan] = [this.#batch!, this.#planFor(decoding)];
    const logits = this.steps.decode.at(formOf(capacity, rows))(cache, state.tokens, state.positions);
    this.steps.sample.at(formOf(rows, plan))(logits, state, plan);
    for (const member of decoding) member.length++;
    return [
      this.#deliver(
        state.tokens,
        decoding,
        decoding.map(({ row }) => row),
      ),
    ];
  }

  #readPrompt(): Promise<void>[] {
    const member = this.#members.find(isReading);
    if (!member) return [];
    const [{ device, sizes }, batch, { job, prompt, row, length }] = [this.model, this.#batch!, member];
    const tokens = new Int32Array(chunkSize(prompt.length - length));
    const chunk = prompt.slice(length, length + tokens.length);
    tokens.set(chunk);
    const [inputIds, start] = [device.from(tokens).unsqueeze(0), device.from(Int32Array.of(length))];
    const logits = this.steps.read.at(formOf(batch.capacity, tokens.length))(
      batch.cacheOf(row),
      inputIds,
      start,
      chunk.length,
    );
    member.length += chunk.length;
    if (isReading(member)) {
      batch.park(row, member.length);
      return [this.#paced(logits)];
    }
    const state = stateAfter(device, prompt, job.sampling, sizes.vocabulary);
    const plan = this.#planFor([member]);
    this.steps.sample.at(formOf(1, plan))(logits, state, plan);
    batch.start(row, state);
    return [this.#deliver(state.tokens, [member], [0])];
  }

  /** Keeps a long prompt's chunks from all being queued at once, where an abort could not stop them. */
  #paced(logits: DeviceBuffer): Promise<void> {
    const ignore = (): void => {};
    // A failure stays with the cache, and comes with the first token.
    return logits.slice(0, 0).item().then(ignore, ignore);
  }

  /** A member whose last token is under way needs its row no more. */
  #deliver(tokens: DeviceBuffer, members: readonly Member[], rows: readonly number[]): Promise<void> {
    const read = tokens.read();
    for (const { job, length } of members) if (length + 1 >= job.maxLength) this.remove(job);
    // Reads need not settle in the order of their calls.
    return (this.#delivered = Promise.allSettled([read, this.#delivered])
      .then(() => read)
      .then((values) => members.forEach(({ job }, i) => job.receive(Number(values[rows[i]!]))))
      .catch((error: unknown) => members.forEach(({ job }) => job.fail(error))));
  }
}
