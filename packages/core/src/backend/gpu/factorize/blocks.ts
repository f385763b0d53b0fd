/** The products and triangular solves that the blocked factorisations are made of. They work in place. */
import { ceilDiv, floorPowerOfTwo, groupSizeOf, upTo } from '../geometry.js';
import { BLOCK, type Place, type Planner } from './planner.js';

/** The side of a thread's square of sums, and how much of the inner axis is in shared memory. */
const OWN = 4;
const DEPTH = 16;
/** The least of the inner axis that is worth a group of its own. */
export const PART = 128;

type Update = 'set' | 'subtract' | 'subtract below';

/**
 * `c = a × b`, or `c -= a × b`. With `'subtract below'`, what lies above the diagonal may be left as it is. With several
 * `parts` of the inner axis, each one's product is set below the last's.
 */
export function multiply(p: Planner, c: Place, a: Place, b: Place, how: Update, parts = 1): void {
  if (!c.liesInRows && how === 'subtract') [c, a, b] = [c.transposed, b.transposed, a.transposed];
  const side = floorPowerOfTwo(Math.sqrt(groupSizeOf(p.context.target)));
  const size = OWN * side;
  const across = ceilDiv(c.columns, size);
  const [isBelow, sets] = [how === 'subtract below', how === 'set'];
  const args = {
    to: c,
    ofA: a.transposed,
    ofB: b,
    tiles: across,
    parts,
    depth: ceilDiv(a.columns, parts * DEPTH) * DEPTH,
    isBelow,
    sets,
  };
  p.pass('block_product', ceilDiv(c.rows, size) * across * parts, side * side, args, (pass, given) => {
    const [{ r, localId }, { to, tiles, depth }] = [pass, given];
    const [group, part] = ['/', '%'].map((sign) => pass.u32(`${pass.group} ${sign} ${given.parts}`));
    const [top, left] = [pass.u32(`${group} / ${tiles} * ${size}u`), pass.u32(`${group} % ${tiles} * ${size}u`)];
    pass.if(`${given.isBelow} && ${left} > ${top}`, () => pass.line('return;'));
    const factors = [given.ofA, given.ofB].map((from, i) => ({
      from,
      first: i === 0 ? top : left,
      tile: pass.tile(DEPTH, size),
      own: upTo(OWN).map((n) => pass.u32(`${localId} ${i === 0 ? '/' : '%'} ${side}u + ${n * side}u`)),
    }));
    const sums = upTo(OWN).map(() => upTo(OWN).map(() => r.variable(0)));
    const end = pass.u32(pass.op('min', 'u32', pass.u32(`(${part} + 1u) * ${depth}`), factors[0]!.from.rows));
    pass.for({ from: `${part} * ${depth}`, to: end, step: DEPTH }, (start) => {
      for (const { from, first, tile } of factors) {
        const load = (t: string, x: string): void =>
          pass.assign(tile(t, x), from.padded(pass.u32(`${start} + ${t}`), pass.u32(`${first} + ${x}`)));
        pass.spreadOver(DEPTH, size, load, from.inRows);
      }
      pass.barrier();
      pass.for({ to: DEPTH, unroll: true }, (t) => {
        const [ofA, ofB] = factors.map(({ tile, own }) => own.map((x) => r.now(tile(t, x))));
        sums.forEach((row, i) => row.forEach((sum, j) => pass.assign(sum, r.plus(sum, ofA![i]!, ofB![j]!))));
      });
      pass.barrier();
    });
    const [rows, columns] = factors.map(({ first, own }) => own.map((x) => pass.u32(`${first} + ${x}`)));
    rows!.forEach((i, row) => {
      const before = columns!.map((j) => to.padded(i, j));
      columns!.forEach((j, column) => {
        const value = r.select(given.sets, sums[row]![column]!, r.sub(before[column]!, sums[row]![column]!));
        pass.if(`${i} < ${to.rows} && ${j} < ${to.columns}`, () => to.set(`${part} * ${to.rows} + ${i}`, j, value));
      });
    });
  });
}

/** `c = a × b`, where the inner axis is long. `partials` has room for some multiple of the rows of `c`. */
export function multiplyInParts(p: Planner, c: Place, a: Place, b: Place, partials: Place): void {
  const parts = Math.min(Math.floor(partials.rows / c.rows), ceilDiv(a.columns, PART));
  if (parts < 2) return multiply(p, c, a, b, 'set');
  multiply(p, partials.part(0, 0, c.rows, c.columns), a, b, 'set', parts);
  p.fill('add_parts', c, (pass) => {
    const [from, rows, count] = [pass.open(partials), pass.count(c.rows), pass.count(parts)];
    return (i, j) => {
      const sum = pass.r.variable(0);
      pass.for({ to: count }, (part) => pass.assign(sum, pass.r.add(sum, from.get(`${part} * ${rows} + ${i}`, j))));
      return sum;
    };
  });
}

/** Each group takes some columns of `x`. A row is divided as it is read, which leaves one barrier for each. */
function solveBlock(p: Planner, lower: Place, x: Place, isUnit: boolean): void {
  const width = groupSizeOf(p.context.target, BLOCK);
  p.pass(
    'block_solve',
    ceilDiv(x.columns, width),
    256,
    { factor: lower, sides: x, unit: isUnit },
    (b, { factor, sides, unit }) => {
      const [{ r, localId }, { inRows }] = [b, sides];
      const [t, own, left] = [b.tile(BLOCK, BLOCK), b.tile(BLOCK, width), b.u32(`${b.group} * ${width}u`)];
      const loadFactor = (i: string, j: string): void =>
        b.assign(t(i, j), r.select(`${unit} && ${i} == ${j}`, 1, factor.padded(i, j)));
      b.spreadOver(BLOCK, BLOCK, loadFactor, factor.inRows);
      b.spreadOver(BLOCK, width, (i, j) => b.assign(own(i, j), sides.padded(i, b.u32(`${left} + ${j}`))), inRows);
      const column = b.u32(`${localId} % ${width}u`);
      b.for({ to: sides.rows }, (j) => {
        b.barrier();
        const known = r.div(r.now(own(j, column)), r.now(t(j, j)));
        b.for({ from: `${j} + 1u + ${localId} / ${width}u`, to: sides.rows, step: b.groupSize / width }, (i) =>
          b.assign(own(i, column), r.minus(r.now(own(i, column)), r.now(t(i, j)), known)),
        );
      });
      b.barrier();
      const store = (i: string, j: string): void =>
        b.if(`${i} < ${sides.rows} && ${left} + ${j} < ${sides.columns}`, () =>
          sides.set(i, `${left} + ${j}`, r.div(r.now(own(i, j)), r.now(t(i, i)))),
        );
      b.spreadOver(BLOCK, width, store, inRows);
    },
  );
}

/** About half, in whole blocks. */
export const halfOf = (size: number): number => Math.ceil(size / 2 / BLOCK) * BLOCK;

/** `x = lower⁻¹ × x`. With `isUnit`, the diagonal counts as ones. */
export function solveLower(p: Planner, lower: Place, x: Place, isUnit = false): void {
  if (lower.rows <= BLOCK) return solveBlock(p, lower, x, isUnit);
  const half = halfOf(lower.rows);
  const [top, bottom] = [x.part(0, 0, half), x.part(half, 0)];
  solveLower(p, lower.part(0, 0, half, half), top, isUnit);
  multiply(p, bottom, lower.part(half, 0, bottom.rows, half), top, 'subtract');
  solveLower(p, lower.part(half, half), bottom, isUnit);
}

export function solveUpper(p: Planner, upper: Place, x: Place, isUnit = false): void {
  solveLower(p, upper.turned, x.upsideDown, isUnit);
}

/** A panel has one group, which is as large as its rows can use. */
export const threadsForPanel = (rows: number): number => (rows <= 64 ? 64 : rows <= 512 ? 256 : 1024);
