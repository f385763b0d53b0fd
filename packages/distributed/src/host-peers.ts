/** Collectives through the host's memory, for any backend. */
import {
  BYTES,
  deferralOf,
  type Backend,
  type CollectiveKernel,
  type Command,
  type HostLoan,
  type HostPeers,
  type Program,
} from '@custos/core/backend';
import { piecesOf, type Piece } from './pieces.js';
import type { World } from './world.js';

/** Up to here, two copies cost less than a loan of the memory, or than waking a thread. */
const SMALL_BYTES = 2 ** 15;

type Arrays = readonly [input: Uint8Array<ArrayBuffer>, output: Uint8Array<ArrayBuffer>];

const arraysFor = ({ input, output }: Piece): Arrays => [new Uint8Array(input.length), new Uint8Array(output.length)];

interface Transfer extends Program {
  readonly phase: CollectiveKernel['phase'];
  readonly elementBytes: number;
  readonly pieces: readonly Piece[];
  /** For a small one. */
  readonly staging: Arrays | undefined;
}

/** Where a piece lies in one command. */
interface Place {
  readonly source: Command['buffers'][number];
  readonly from: number;
  readonly target: Command['buffers'][number];
  readonly to: number;
}

function placeOf({ buffers, offsets }: Command, { elementBytes }: Transfer, { input, output }: Piece): Place {
  const [from, to] = [offsets[0]! * elementBytes + input.start, offsets[1]! * elementBytes + output.start];
  return { source: buffers[0]!, from, target: buffers[1]!, to };
}

export class MpiPeers implements HostPeers {
  readonly rank: number;
  readonly size: number;
  readonly #defer: ReturnType<typeof deferralOf> | undefined;
  #started: (Place & { readonly finish: () => void })[] = [];

  constructor(
    private readonly world: World,
    private readonly backend: Backend,
  ) {
    ({ rank: this.rank, size: this.size } = world);
    if (!backend.readNow) this.#defer = deferralOf(backend);
  }

  compile(kernel: CollectiveKernel): Transfer {
    const elementBytes = BYTES[kernel.operands[0].dtype];
    const pieces = piecesOf(this.world, kernel);
    const staging = Math.max(...kernel.lengths) * elementBytes <= SMALL_BYTES ? arraysFor(pieces[0]!) : undefined;
    return { phase: kernel.phase, elementBytes, pieces, staging, runner: 'MPI', scratchBytes: 0, dispose() {} };
  }

  run(command: Command): void {
    const transfer = command.program as Transfer;
    const { phase, pieces, staging } = transfer;
    if (phase === 'finish') return this.#finish(placeOf(command, transfer, pieces.at(-1)!));
    for (const piece of pieces) {
      const place = placeOf(command, transfer, piece);
      if (this.#defer) this.#runLater(piece, place);
      else if (phase === 'start' && piece === pieces.at(-1)) this.#start(piece, place);
      else {
        const [arrays, close] = this.#open(piece, place, staging);
        try {
          this.world.run(piece.plan, arrays[0], arrays[1]);
        } finally {
          close();
        }
      }
    }
  }

  abandon(): void {
    for (const { finish } of this.#started.splice(0)) {
      try {
        finish();
      } catch {
        // The next collective throws it.
      }
    }
  }

  /** Gives a piece's arrays on the host, and what puts its output in place. */
  #open(piece: Piece, { source, from, target, to }: Place, staging?: Arrays): [Arrays, () => void] {
    const { backend } = this;
    if (backend.info.engine === 'native' && piece.input.length + piece.output.length > 2 * SMALL_BYTES) {
      const loans = [backend.lend!(source, from, piece.input.length)!, backend.lend!(target, to, piece.output.length)!];
      const over = ({ buffer, byteOffset }: HostLoan, length: number): Arrays[0] =>
        new Uint8Array(buffer, byteOffset, length);
      return [
        [over(loans[0]!, piece.input.length), over(loans[1]!, piece.output.length)],
        () => loans.forEach((loan) => loan.end()),
      ];
    }
    const arrays = staging ?? arraysFor(piece);
    if (arrays[0].length > 0) backend.readNow!(source, from, arrays[0].buffer);
    return [arrays, () => arrays[1].length > 0 && backend.write(target, to, arrays[1])];
  }

  #start(piece: Piece, place: Place): void {
    const [arrays, close] = this.#open(piece, place);
    const wait = this.world.start(piece.plan, ...arrays);
    const finish = (): void => {
      try {
        wait();
      } finally {
        close();
      }
    };
    this.#started.push({ ...place, finish });
  }

  #finish({ target, to }: Place): void {
    const place = this.#started.findIndex((started) => started.target === target && started.to === to);
    if (place >= 0) this.#started.splice(place, 1)[0]!.finish();
  }

  #runLater({ plan, input, output }: Piece, { source, from, target, to }: Place): void {
    this.#defer!(async ({ read, write }) => {
      const given = new Uint8Array(input.length > 0 ? await read(source, from, input.length) : new ArrayBuffer(0));
      const result = new Uint8Array(output.length);
      this.world.run(plan, given, result);
      if (result.length > 0) write(target, to, result);
    });
  }
}
