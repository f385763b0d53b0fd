import type { Ptr } from '@custos/core';
import { faultOperand, hasEffects, type Command, type HostValue, type BackendKernel } from '@custos/core/backend';
import { Account, weightOfKernel, weightOfRecording } from '../protocol/limits.js';
import type { Capabilities } from '../protocol/replies.js';
import type { Step } from '../protocol/requests.js';
import { CHUNK_BYTES } from '../protocol/wire.js';
import { Block } from './block.js';
import { checkAlignment, checkKernel, checkScalars, operandRanges, type Range } from './checks.js';
import { demand } from './demand.js';
import { checkWorkingMemory, ClientProgram } from './program.js';
import { ClientRecording, type ClientCommand } from './recording.js';
import type { SharedDevice, Tenant } from './shared-device.js';

type Resource = Block | ClientProgram | ClientRecording;
type WireCommand = readonly [program: number, blocks: number[], offsets: number[], scalars: HostValue[]];

/** The most of the JS heap that each was measured to take. A spoiled range, with its error, counts as a block. */
const HEAP_BYTES = { weight: 640, block: 1280 };

/** More are not remembered for `sync`, which rejects only once anyway. */
const MAX_UNREPORTED = 64;

function checkWithin({ memory, start, end }: Range<Block>): void {
  demand(start >= 0 && end <= memory.bytes, 'an access must lie within its block');
}

/**
 * All that one client holds on the device, under handles that mean nothing to another. Its methods run in the client's
 * turn. They throw when the client breaks a rule; a failure of the device is kept for the reads of what it spoils,
 * and for the next sync unless one of those reports it.
 */
export class Workspace implements Tenant {
  readonly #resources = new Map<number, Resource>();
  readonly #account: Account;
  readonly #spoiled = { ranges: 0 };
  #scratch: Block | undefined;
  readonly #unreported = new Set<unknown>();

  constructor(
    private readonly shared: SharedDevice,
    private readonly capabilities: Capabilities,
  ) {
    this.#account = new Account(capabilities.quota);
  }

  fail(error: unknown): void {
    this.shared.notice(error);
    if (this.#unreported.size < MAX_UNREPORTED) this.#unreported.add(error);
  }

  get heapBytes(): number {
    const { weight, blocks } = this.#account;
    return weight * HEAP_BYTES.weight + (blocks + this.#spoiled.ranges) * HEAP_BYTES.block;
  }

  /** Waits for the client's work, and throws its first failure that was not yet reported. */
  async sync(): Promise<void> {
    await this.shared.drain();
    const failures = [...this.#unreported];
    this.#unreported.clear();
    if (failures.length > 0) throw failures[0];
  }

  alloc(handle: number, bytes: number): void {
    this.#checkUnused(handle);
    demand(bytes % 16 === 0, 'an allocation must be a multiple of 16 bytes');
    this.#account.addBlock(bytes);
    const block = new Block(this.shared, bytes, this.#spoiled);
    this.#resources.set(handle, block);
    this.#attempt(() => block.ptr());
  }

  compile(handle: number, kernel: BackendKernel): void {
    const program = this.#addProgram(handle, kernel);
    this.#attempt(() => program.compiled());
  }

  /** It goes on past the client's turn, and its failure is the promise's alone. */
  precompile(handle: number, kernel: BackendKernel, aliases: readonly number[]): Promise<void> {
    demand(
      aliases.length === kernel.operands.length && aliases.every((first) => aliases.indexOf(first) === first),
      'aliases must name, for each operand, the first that has its memory',
    );
    return this.#addProgram(handle, kernel).precompile(aliases);
  }

  record(handle: number, steps: readonly Step[]): void {
    this.#checkUnused(handle);
    this.#account.addWeight(weightOfRecording(steps));
    const programs = steps.map(({ program }) => this.#lookUp(program, ClientProgram));
    this.#resources.set(handle, new ClientRecording(this.shared.backend, steps, programs));
    for (const program of programs) program.recordings++;
  }

  free(handle: number): void {
    const resource = this.#resources.get(handle);
    demand(resource !== undefined, 'a handle must be in use to be freed');
    if (resource instanceof Block) {
      this.#account.removeBlock(resource.bytes);
    } else if (resource instanceof ClientProgram) {
      demand(resource.recordings === 0, 'a program must outlive its recordings');
      this.#account.removeWeight(weightOfKernel(resource.checked.kernel));
    } else {
      for (const program of resource.programs) program.recordings--;
      this.#account.removeWeight(weightOfRecording(resource.steps));
    }
    this.#resources.delete(handle);
    resource.free();
  }

  idle(handles: readonly number[]): void {
    for (const handle of handles) this.#lookUp(handle, Block).rest();
  }

  /** Working memory holds nothing between requests. */
  restScratch(): void {
    this.#scratch?.rest();
  }

  freeAll(): void {
    // Latest first, so that recordings go before their programs.
    for (const resource of [...this.#resources.values()].reverse()) resource.free();
    this.#resources.clear();
    this.#scratch?.free();
  }

  write(handle: number, byteOffset: number, data: Uint8Array): void {
    const { memory, start, end } = this.#chunk(handle, byteOffset, data.length);
    try {
      this.shared.backend.write(memory.ptr(), start, data);
      this.shared.countQueued(1, data.length);
      memory.mend(start, end);
    } catch (error) {
      this.fail(error);
      memory.spoil(start, end, error);
    }
  }

  /** Checks the request, and gives the function that carries it out. */
  prepareRead(handle: number, byteOffset: number, byteLength: number): () => Promise<Uint8Array> {
    const { memory, start, end } = this.#chunk(handle, byteOffset, byteLength);
    return async () => {
      try {
        const failure = memory.failureIn(start, end);
        if (failure !== undefined) throw failure;
        return await this.shared.read(memory.ptr(), start, byteLength);
      } catch (error) {
        this.#unreported.delete(error);
        throw error;
      }
    };
  }

  /** Checks the request, and gives the function that carries it out. */
  prepareTimed(wire: WireCommand): () => Promise<number> {
    const command = this.#resolve(wire);
    const ranges = this.#check(command);
    return async () => {
      try {
        const inherited = this.#inheritedFailure(command, ranges);
        if (inherited !== undefined) throw inherited;
        const milliseconds = await this.shared.backend.timed(this.#toBackend(command));
        this.#mend(command, ranges);
        return milliseconds;
      } catch (error) {
        this.#spoil(command, ranges, error);
        throw error;
      }
    };
  }

  run(wire: WireCommand): void {
    this.#run(this.#resolve(wire));
  }

  replay(handle: number, bindings: [number, number, number][], scalars: [number, HostValue][]): void {
    const recording = this.#lookUp(handle, ClientRecording);
    for (const [place, block, byteOffset] of bindings) recording.rebind(place, block, byteOffset);
    for (const [place, value] of scalars) recording.setScalar(place, value);
    const blocks = recording.blocks((block) => this.#lookUp(block, Block));
    const whole = this.shared.backend.record && recording.steps.length > 0;
    if (!whole || !blocks.every((block) => block.sound) || !recording.areApart(blocks)) {
      for (const command of recording.commands(blocks)) this.#run(command);
      return;
    }
    try {
      recording.replay(blocks, (bytes) => this.#scratchOf(bytes));
      this.shared.countQueued(recording.steps.length, 0);
    } catch (error) {
      this.fail(error);
      for (const command of recording.commands(blocks)) this.#spoil(command, this.#check(command), error);
    }
  }

  #addProgram(handle: number, kernel: BackendKernel): ClientProgram {
    this.#checkUnused(handle);
    const checked = checkKernel(kernel, this.capabilities);
    const program = new ClientProgram(this.shared.backend, checked, this.capabilities.quota.memoryBytes);
    this.#account.addWeight(weightOfKernel(kernel));
    this.#resources.set(handle, program);
    return program;
  }

  #run(command: ClientCommand): void {
    const ranges = this.#check(command);
    const inherited = this.#inheritedFailure(command, ranges);
    if (inherited !== undefined) return this.#spoil(command, ranges, inherited);
    try {
      this.shared.backend.submit([this.#toBackend(command)]);
      this.shared.countQueued(1, 0);
      this.#mend(command, ranges);
    } catch (error) {
      this.fail(error);
      this.#spoil(command, ranges, error);
    }
  }

  #resolve([program, blocks, offsets, scalars]: WireCommand): ClientCommand {
    return {
      program: this.#lookUp(program, ClientProgram),
      blocks: blocks.map((block) => this.#lookUp(block, Block)),
      offsets,
      scalars,
    };
  }

  #check({ program: { checked }, blocks, offsets, scalars }: ClientCommand): Range<Block>[] {
    const ranges = operandRanges(checked, blocks, offsets);
    ranges.forEach(checkWithin);
    checkAlignment(checked, offsets);
    checkScalars(checked, scalars);
    return ranges;
  }

  /** What an earlier failure left in an input. A kernel with effects may read all of its operands. */
  #inheritedFailure({ program }: ClientCommand, ranges: readonly Range<Block>[]): Error | undefined {
    const { kernel } = program.checked;
    for (let operand = 0; operand < ranges.length; operand++) {
      const { memory, start, end } = ranges[operand]!;
      const failure =
        hasEffects(kernel) || !kernel.operands[operand]!.written ? memory.failureIn(start, end) : undefined;
      if (failure !== undefined) return failure;
    }
    return undefined;
  }

  /** Throws if the command cannot run. */
  #toBackend({ program, blocks, offsets, scalars }: ClientCommand): Command {
    const compiled = program.compiled();
    const scratch = compiled.scratchBytes > 0 ? this.#scratchOf(compiled.scratchBytes) : null;
    return { program: compiled, buffers: blocks.map((block) => block.ptr()), offsets, scalars, scratch };
  }

  #mend({ program }: ClientCommand, ranges: readonly Range<Block>[]): void {
    ranges.forEach(({ memory, start, end }, operand) => {
      if (!memory.sound && program.overwrites(operand)) memory.mend(start, end);
    });
  }

  #spoil({ program }: ClientCommand, ranges: readonly Range<Block>[], cause: unknown): void {
    const { kernel } = program.checked;
    ranges.forEach(({ memory, start, end }, operand) => {
      // The fault words are read together with those of other commands, which did run.
      if (kernel.operands[operand]!.written && operand !== faultOperand(kernel)) memory.spoil(start, end, cause);
    });
  }

  /** Working memory is the client's own, and zeroed like any other, so no kernel can find another's data there. */
  #scratchOf(bytes: number): Ptr {
    checkWorkingMemory(bytes, this.capabilities.quota.memoryBytes);
    if (!this.#scratch || this.#scratch.bytes < bytes) {
      this.#scratch?.free();
      this.#scratch = undefined;
      const larger = new Block(this.shared, Math.ceil(bytes / 16) * 16, this.#spoiled);
      larger.ptr();
      this.#scratch = larger;
    }
    return this.#scratch.ptr();
  }

  #chunk(handle: number, start: number, length: number): Range<Block> {
    demand(length > 0 && length <= CHUNK_BYTES, `a transfer must have 1 to ${CHUNK_BYTES} bytes`);
    const range = { memory: this.#lookUp(handle, Block), start, end: start + length };
    checkWithin(range);
    return range;
  }

  #lookUp<R extends Resource>(handle: number, kind: new (...args: never[]) => R): R {
    const resource = this.#resources.get(handle);
    demand(resource instanceof kind, "a handle must name one of this client's resources, of the right kind");
    return resource;
  }

  #checkUnused(handle: number): void {
    demand(!this.#resources.has(handle), 'a new handle must not be in use');
  }

  #attempt(action: () => unknown): void {
    try {
      action();
    } catch (error) {
      this.fail(error);
    }
  }
}
