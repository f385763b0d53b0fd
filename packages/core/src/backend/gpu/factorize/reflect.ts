/** QR by reflections I − v × vᵀ. A panel's are applied together: their weights solve a triangle of the products of the vs. */
import { ceilDiv, ceilPowerOfTwo, upTo } from '../geometry.js';
import { multiply, multiplyInParts, PART, solveLower, solveUpper, threadsForPanel } from './blocks.js';
import { BLOCK, type Place, type Planner } from './planner.js';

/** The partial sums in shared memory, and the rows that a thread loads before it stores any. */
const SUMS = 1024;
const IN_FLIGHT = 4;

/** Each column has some lanes, which share its rows. One sum over them gives the norm and all the products. */
function qrPanel(p: Planner, panel: Place, reflections: Place): void {
  const laneCount = Math.min(SUMS / ceilPowerOfTwo(panel.columns), ceilPowerOfTwo(panel.rows / IN_FLIGHT));
  const args = { a: panel, v: reflections, lanes: laneCount };
  p.pass('qr_panel', 1, threadsForPanel(panel.rows), args, (b, { a, v, lanes }) => {
    const { r } = b;
    const [sums, dots, heads] = [SUMS, BLOCK, BLOCK].map((length) => b.shared(r.type, length));
    b.for({ to: a.columns }, (j) => {
      const eachLane = (body: (c: string, lane: string, place: string) => void): void =>
        b.spread(`${j} * ${lanes}`, `${a.columns} * ${lanes}`, (place) =>
          body(b.u32(`${place} / ${lanes}`), b.u32(`${place} % ${lanes}`), place),
        );
      const eachRun = (c: string, lane: string, body: (i: string, ofJ: string, ofC: string) => void): void =>
        b.for({ from: `${j} + 1u + ${lane}`, to: a.rows, step: `${IN_FLIGHT}u * ${lanes}` }, (first) => {
          const rows = upTo(IN_FLIGHT).map((n) => b.u32(`${first} + ${n}u * ${lanes}`));
          for (const loaded of rows.map((i) => [i, a.padded(i, j), a.padded(i, c)] as const)) body(...loaded);
        });
      eachLane((c, lane, place) => {
        const sum = r.variable(0);
        eachRun(c, lane, (_, x, y) => b.assign(sum, r.plus(sum, x, y)));
        b.assign(`${sums}[${place}]`, sum);
      });
      b.barrier();
      b.spread(j, a.columns, (c) => {
        const sum = r.variable(0);
        b.for({ to: lanes }, (lane) => b.assign(sum, r.add(sum, r.now(`${sums}[${c} * ${lanes} + ${lane}]`))));
        b.assign(`${dots}[${c}]`, sum);
        b.assign(`${heads}[${c}]`, a.get(j, c));
      });
      b.fence();
      const { pivot, first, scale } = r.reflection(r.now(`${heads}[${j}]`), r.now(`${dots}[${j}]`));
      eachLane((c, lane) => {
        const head = r.now(`${heads}[${c}]`);
        const weight = r.mul(r.mul(r.plus(r.now(`${dots}[${c}]`), first, head), scale), scale);
        b.if(`${lane} == 0u`, () => a.set(j, c, r.select(`${c} == ${j}`, pivot, r.minus(head, weight, first))));
        b.if(`${c} > ${j}`, () =>
          eachRun(c, lane, (i, x, y) => b.if(`${i} < ${a.rows}`, () => a.set(i, c, r.minus(y, weight, x)))),
        );
      });
      b.spread(0, a.rows, (i) => {
        const below = r.variable(r.select(`${i} == ${j}`, first, 0));
        b.if(`${i} > ${j}`, () => b.assign(below, a.get(i, j)));
        v.set(i, j, r.mul(below, scale));
      });
      b.fence();
    });
  });
}

export function planQr(p: Planner): void {
  const { m, n, k } = p.kernel;
  const [a, triangle, q] = p.places as [Place, Place, Place];
  const size = Math.min(m, n);
  const inColumns = (rows: number, columns: number): Place => p.reserve(columns, rows).transposed;
  const [work, vs, basis] = [inColumns(m, n), inColumns(m, size), inColumns(m, k)];
  const widest = Math.min(BLOCK, size);
  const [products, weights] = [p.reserve(size, widest), p.reserve(widest, Math.max(n, k))];
  // A product with the vs has few tiles, so its parts fill the device.
  const tiles = p.kernel.batch * ceilDiv(weights.columns, 2 * BLOCK);
  const parts = Math.min(Math.floor(m / PART), Math.floor((4 * p.context.target.computeUnits) / tiles));
  const partials = p.reserve(parts * widest, weights.columns);
  const panels = upTo(Math.ceil(size / BLOCK)).map((panel) => {
    const [j, width] = [panel * BLOCK, Math.min(BLOCK, size - panel * BLOCK)];
    return { j, v: vs.part(j, j, m - j, width), gram: products.part(j, 0, width, width) };
  });
  const reflect = ({ v, gram }: (typeof panels)[number], x: Place, solve: typeof solveLower): void => {
    const y = weights.part(0, 0, v.columns, x.columns);
    multiplyInParts(p, y, v.transposed, x, partials);
    solve(p, gram, y, true);
    multiply(p, x, v, y, 'subtract');
  };

  p.copy(work, a);
  for (const panel of panels) {
    const { j, v, gram } = panel;
    const rest = work.part(j, j + v.columns);
    qrPanel(p, work.part(j, j, m - j, v.columns), v);
    if (k > 0 || rest.columns > 0) multiplyInParts(p, gram, v.transposed, v, partials);
    reflect(panel, rest, solveLower);
  }
  p.fill('upper_triangle', triangle, (b) => {
    const from = b.open(work);
    return (i, j) => b.r.select(`${j} < ${i}`, 0, from.get(i, j));
  });
  if (k === 0) return;
  p.identity(basis);
  for (const panel of panels.toReversed()) reflect(panel, basis.part(panel.j, panel.j), solveUpper);
  p.copy(q, basis);
}
