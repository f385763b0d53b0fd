/**
 * Eigenvalues and singular values by Jacobi's method in blocks. Blocks of rows meet in pairs, as in a tournament. A group
 * sweeps over a pair's small symmetric matrix, and the product of its rotations then turns the pair's rows. For
 * eigenvalues that matrix is a part of A, whose columns turn too; for singular values it holds the rows' products.
 *
 * The host never waits, so all the sweeps are launched. Those after a matrix has settled return at once.
 */
import { sweepsFor } from '../../../ir/kinds/factorize.js';
import { ceilDiv, groupSizeOf, upTo } from '../geometry.js';
import type { GpuPass } from '../plan.js';
import { BLOCK, type MatrixPass, type Place, type Planner } from './planner.js';
import type { Rotation } from './reals.js';

/** The slots of a launch's scalars. */
const [SWEEP, ROUND] = [0, 1];
/** Where there is one pair, its group sweeps until it has settled. Products lose small values, and so are taken again. */
const SWEEPS_OF_ONE_PAIR = { eigh: 2, svd: 8 };

interface Layout {
  readonly isSymmetric: boolean;
  /** The rows of a pair of blocks. */
  readonly size: number;
  readonly pairs: number;
  /** The matrix, padded with zeros, which never turn. Beside it are the vectors, if they are wanted. */
  readonly rows: Place;
  /**
   * For each pair, the product of its rotations. A row that stays in its place leaves out its 1, which keeps small angles
   * exact, and has that in a last column.
   */
  readonly turns: Place;
  /** For each pair, its small matrix after the rotations. */
  readonly squares: Place;
  /** What rounding has left out of each diagonal entry. Many small shifts go one way, and would add up. */
  readonly lost: Place;
  /** For each pair, whether it turns. */
  readonly moved: Place;
  /** How many sweeps there had been when a rotation last mattered. */
  readonly unsettled: Place;
}

/** The two players of a pair, out of `count + 1`. */
function playersOf(b: MatrixPass, count: string, round: string, pair: string): [string, string] {
  const second = b.select(`${pair} == 0u`, count, `(${round} + ${count} - ${pair}) % ${count}`);
  return [b.u32(`(${round} + ${pair}) % ${count}`), b.u32(second)];
}

/** From a row of the pair to that of the matrix. */
function rowsOfPair(b: MatrixPass, { size, pairs }: Layout, pair: string): (i: string) => string {
  const half = size / 2;
  const [first, second] = playersOf(b, b.count(2 * pairs - 1), b.scalar('u32', ROUND), pair);
  return (i) => b.u32(`${b.select(`${i} < ${half}u`, first, second)} * ${half}u + ${i} % ${half}u`);
}

type Tile = ReturnType<MatrixPass['tile']>;

/** The products of the pair's rows. `staging` is overwritten. */
function sumProducts(b: MatrixPass, layout: Layout, rowOf: (i: string) => string, square: Tile, staging: Tile): void {
  const [{ r }, { size }] = [b, layout];
  const [x, half] = [b.open(layout.rows), size / 2];
  b.spreadOver(size, size, (i, j) => b.assign(square(i, j), r.of(0)));
  b.for({ to: x.rows, step: size }, (start) => {
    b.spreadOver(size, size, (i, j) => b.assign(staging(i, j), x.get(rowOf(i), `${start} + ${j}`)));
    b.barrier();
    b.spreadOver(half, half, (i, j) => {
      const corners = [i, `${i} + ${half}u`].flatMap((p) =>
        [j, `${j} + ${half}u`].map((q) => ({ p, q, sum: r.variable(0) })),
      );
      b.for({ to: size, unroll: true }, (t) => {
        for (const { p, q, sum } of corners) b.assign(sum, r.plus(sum, r.now(staging(p, t)), r.now(staging(q, t))));
      });
      for (const { p, q, sum } of corners) b.assign(square(p, q), r.add(r.now(square(p, q)), sum));
    });
    b.barrier();
  });
}

/**
 * For each of the pair's rows, the place that it takes. Sorting the diagonal halves the sweeps that equal or widely
 * spread values need. Padding stays last.
 */
function sortedPlaces(
  b: MatrixPass,
  size: number,
  n: number,
  rowOf: (i: string) => string,
  square: Tile,
  sorts: string,
): string {
  const [places, real] = [b.shared('u32', size), b.count(n)];
  const flip = b.u32(b.select(`${rowOf('0u')} > ${rowOf(`${size / 2}u`)}`, `${size / 2}u`, '0u'));
  b.spread(0, size, (i) => {
    const [row, own, rank] = [rowOf(i), b.r.now(square(i, i)), b.variable('u32')];
    b.for({ to: size }, (j) => {
      const [otherRow, other] = [rowOf(j), b.r.now(square(j, j))];
      const byRow = `(${row} >= ${real} || ${otherRow} >= ${real} || ${own} == ${other})`;
      b.if(b.select(byRow, `(${otherRow} < ${row})`, b.r.less(own, other)), () => b.assign(rank, `${rank} + 1u`));
    });
    b.assign(`${places}[${i}]`, b.select(sorts, `(${rank} ^ ${flip})`, i));
  });
  b.barrier();
  return places;
}

function findRotations(p: Planner, layout: Layout): GpuPass {
  const { size, pairs, isSymmetric } = layout;
  const half = size / 2;
  return p.build(`${p.kernel.routine}_pair`, pairs, half * half, (b) => {
    const { r, group: pair } = b;
    const [moved, unsettled, sweep] = [b.open(layout.moved), b.open(layout.unsettled), b.scalar('u32', SWEEP)];
    const words = b.shared('u32', 3);
    const [isActive, hasMoved, matters] = upTo(3).map((word) => `${words}[${word}]`) as [string, string, string];
    b.spread(0, 1, () => {
      b.assign(isActive, b.select(`${unsettled.get('0u', '0u')} >= ${sweep}`, '1u', '0u'));
      b.assign(hasMoved, '0u');
      moved.set('0u', pair, '0u');
    });
    b.if(`${b.agreed('u32', isActive)} == 0u`, () => b.line('return;'));

    const [square, turn, rotations] = [b.tile(size, size), b.tile(size, size), b.tile(4, half)];
    const [lost, ownLost] = [b.open(layout.lost), b.shared(r.type, size)];
    const [x, rowOf] = [b.open(layout.rows), rowsOfPair(b, layout, pair)];
    if (isSymmetric) {
      b.spreadOver(size, size, (i, j) => {
        const [row, column] = [rowOf(i), rowOf(j)];
        b.assign(square(i, j), x.get(b.op('max', 'u32', row, column), b.op('min', 'u32', row, column)));
      });
    } else sumProducts(b, layout, rowOf, square, turn);
    b.spreadOver(size, size, (i, j) => b.assign(turn(i, j), r.of(0)));
    b.spread(0, size, (i) => b.assign(`${ownLost}[${i}]`, isSymmetric ? lost.get('0u', rowOf(i)) : r.of(0)));

    const terms = isSymmetric ? undefined : b.parameter(r.type, p.kernel.n);
    const rotationOf = (i: string): Rotation => ({ sine: r.now(rotations('0u', i)), half: r.now(rotations('1u', i)) });
    const playRound = (round: string): void => {
      const players = (i: string): [string, string] => playersOf(b, `${size - 1}u`, round, i);
      b.barrier();
      b.spread(0, half, (i) => {
        const [first, second] = players(i);
        const entries = [square(first, first), square(second, second), square(first, second)].map((x) => r.now(x));
        const found = r.rotation(entries[0]!, entries[1]!, entries[2]!, terms);
        const diagonal = [first, second].map((row, n) => {
          const shift = (n === 0 ? r.sub : r.add)(r.now(`${ownLost}[${row}]`), found.shift);
          const sum = r.add(entries[n]!, shift);
          b.assign(`${ownLost}[${row}]`, r.sub(shift, r.sub(sum, entries[n]!)));
          return sum;
        });
        [found.sine, found.half, ...diagonal].forEach((value, row) => b.assign(rotations(`${row}u`, i), value));
        b.if(found.moves, () => b.assign(hasMoved, '1u'));
        b.if(found.matters, () => b.assign(matters, '1u'));
      });
      b.barrier();
      b.spreadOver(half, half, (i, j) => {
        const [[top, bottom], columns, ofRows] = [players(i), players(j), rotationOf(i)];
        const cells = [top, bottom].flatMap((row) => columns.map((column) => square(row, column)));
        const [a, c, d, e] = cells.map((cell) => r.now(cell)) as [string, string, string, string];
        const [left, right] = [r.rotated(ofRows, a, d), r.rotated(ofRows, c, e)];
        const both = upTo(2).flatMap((row) => r.rotated(rotationOf(j), left[row]!, right[row]!));
        const cleared = [rotations('2u', i), 0, 0, rotations('3u', i)];
        cells.forEach((cell, n) => b.assign(cell, r.select(`${i} == ${j}`, cleared[n]!, both[n]!)));
        for (const column of columns) {
          const own = [top, bottom].map((row) => r.now(turn(row, column))) as [string, string];
          const whole = [top, bottom].map((row, n) => r.add(own[n]!, r.select(`${row} == ${column}`, 1, 0)));
          r.rotated(ofRows, whole[0]!, whole[1]!, own).forEach((value, n) =>
            b.assign(turn([top, bottom][n]!, column), value),
          );
        }
      });
    };
    // A last sweep must have brought all the rows together, so none moves unless another is to come.
    const sorts = b.variable('bool', b.literal('bool', 0));
    b.for({ to: b.count(pairs === 1 ? sweepsFor(size, r.type) : 1) }, () => {
      b.spread(0, 1, () => b.assign(matters, '0u'));
      b.for({ to: size - 1 }, playRound);
      b.if(`${b.agreed('u32', matters)} == 0u`, () => b.line('break;'));
      b.assign(sorts, b.literal('bool', 1));
      b.spread(0, 1, () => unsettled.set('0u', '0u', `${sweep} + 1u`));
    });

    const [turns, squares] = [b.open(layout.turns), b.open(layout.squares)];
    const places = sortedPlaces(b, size, p.kernel.n, rowOf, square, sorts);
    b.spreadOver(size, size, (i, j) => {
      const place = b.u32(`${places}[${i}]`);
      const row = b.u32(`${pair} * ${size}u + ${place}`);
      turns.set(row, j, r.add(turn(i, j), r.select(`${j} == ${i} && ${place} != ${i}`, 1, 0)));
      if (isSymmetric) squares.set(row, `${places}[${j}]`, r.now(square(i, j)));
      b.if(`${j} == 0u`, () => {
        turns.set(row, `${size}u`, r.select(`${place} == ${i}`, 1, 0));
        if (isSymmetric) lost.set('0u', rowOf(place), r.now(`${ownLost}[${i}]`));
      });
    });
    b.spread(0, 1, () => moved.set('0u', pair, hasMoved));
  });
}

/**
 * Each thread turns one column of a pair's rows, or one row of its columns. Where those cross, the small matrix is put
 * back: a product would leave rounding errors there, and equal eigenvalues would never settle.
 */
function turnPairs(p: Planner, layout: Layout, side: 'rows' | 'columns'): GpuPass {
  const { size, pairs, rows } = layout;
  const lines = side === 'rows' ? rows.columns : rows.rows;
  const threads = groupSizeOf(p.context.target, lines <= 64 ? 64 : 256);
  const [parts, lanes] = [ceilDiv(lines, threads), side === 'rows' ? 1 : 4];
  return p.build(`turn_${side}`, pairs * parts, threads, (b) => {
    const { r } = b;
    const [pair, part] = ['/', '%'].map((sign) => b.u32(`${b.group} ${sign} ${b.count(parts)}`)) as [string, string];
    const [x, turns, squares] = [b.open(rows), b.open(layout.turns), b.open(layout.squares)];
    const [moves, turn] = [
      b.constant('bool', `${b.open(layout.moved).get('0u', pair)} != 0u`),
      b.tile(size, size, size),
    ];
    b.if(moves, () =>
      b.spreadOver(size, size, (i, j) => b.assign(turn(i, j), turns.get(`${pair} * ${size}u + ${i}`, j))),
    );
    b.barrier();
    const [line, rowOf] = [b.u32(`${part} * ${threads}u + ${b.localId}`), rowsOfPair(b, layout, pair)];
    const at = (i: string): string => b.index(side === 'rows' ? x.at(rowOf(i), line) : x.at(line, rowOf(i)));
    b.if(`${moves} && ${line} < ${b.count(lines)}`, () => {
      const before = upTo(size / lanes).flatMap((run) => b.loadVector(x.view, at(`${run * lanes}u`), lanes));
      const [inFirst, inSecond] = [0, size / 2].map((i) => b.u32(`${line} - ${rowOf(`${i}u`)}`));
      const crossing = b.u32(
        b.select(
          `${inFirst} < ${size / 2}u`,
          inFirst!,
          b.select(`${inSecond} < ${size / 2}u`, `${inSecond} + ${size / 2}u`, `${size}u`),
        ),
      );
      b.for({ to: size, step: 4 }, (first) => {
        const runs = upTo(4 / lanes).map((run) => at(b.u32(`${first} + ${run * lanes}u`)));
        const turned = (own: string, n: number): string => {
          const weights = upTo(size).map((t) => turn(`${first} + ${n}u`, `${t}u`));
          const stays = turns.get(`${pair} * ${size}u + ${first} + ${n}u`, `${size}u`);
          return r.variable(r.plus(r.dot(before, weights), stays, own));
        };
        const after = runs.flatMap((run) => b.loadVector(x.view, run, lanes)).map(turned);
        if (side === 'columns') {
          b.if(`${crossing} < ${size}u`, () =>
            after.forEach((value, n) =>
              b.assign(value, squares.get(`${pair} * ${size}u + ${crossing}`, `${first} + ${n}u`)),
            ),
          );
        }
        runs.forEach((run, n) => b.storeVector(x.view, run, after.slice(n * lanes, (n + 1) * lanes)));
      });
    });
  });
}

export function planJacobi(p: Planner): void {
  const { n, k } = p.kernel;
  const routine = p.kernel.routine as 'eigh' | 'svd';
  const [a, values, vectors] = p.places as [Place, Place, Place];
  const [isSymmetric, size] = [routine === 'eigh', n <= BLOCK / 2 ? BLOCK / 2 : BLOCK];
  const pairs = ceilDiv(n, size);
  const padded = pairs * size;
  const rows = p.reserve(padded, k > 0 ? 2 * padded : padded);
  const [turns, squares] = [p.reserve(padded, size + 1), p.reserve(isSymmetric ? padded : 0, size)];
  const lost = p.reserve(1, isSymmetric ? padded : 0);
  const [moved, unsettled] = [p.reserve(1, pairs, 'u32'), p.reserve(1, 1, 'u32')];
  const layout = { isSymmetric, size, pairs, rows, turns, squares, lost, moved, unsettled };

  p.copy(rows.part(0, 0, padded, padded), a.transposed);
  p.identity(rows.part(0, padded));
  p.fill('clear', lost, () => () => 0);
  p.fill('clear', unsettled, () => () => '0u');
  const passes = [findRotations(p, layout), turnPairs(p, layout, 'rows')];
  if (isSymmetric) passes.push(turnPairs(p, layout, 'columns'));
  const sweeps = pairs === 1 ? SWEEPS_OF_ONE_PAIR[routine] : sweepsFor(n, a.dtype);
  for (const sweep of upTo(sweeps)) {
    for (const round of upTo(2 * pairs - 1)) {
      const scalars = [sweep, round];
      for (const pass of passes)
        p.passes.push({
          ...pass,
          writeParameters: (into, at, offsets) => pass.writeParameters(into, at, offsets, scalars),
        });
    }
  }

  p.fill(`${routine}_values`, values, (b) => {
    const [{ r }, x] = [b, b.open(rows)];
    const hasFailed = b.constant('bool', `${b.open(unsettled).get('0u', '0u')} == ${b.count(sweeps)}`);
    return (_, i) => {
      if (isSymmetric) return r.select(hasFailed, NaN, x.get(i, i));
      const sum = r.variable(0);
      b.for({ to: x.rows }, (j) => b.assign(sum, r.plus(sum, x.get(i, j), x.get(i, j))));
      return r.select(hasFailed, NaN, r.sqrt(sum));
    };
  });
  if (k > 0) p.copy(vectors, rows.part(0, padded));
}
