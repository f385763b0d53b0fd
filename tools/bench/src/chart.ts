/** The main rows as an SVG: for each, how many times faster or slower than the fastest peers we are. */
import { byDevice, formatNumber, formatSeconds, isTimed, type Comparison } from './compare.js';
import type { Results } from './results.js';

const WIDTH = 820;
const ROW_HEIGHT = 28;
const BAR_HEIGHT = 10;
/** Where "as fast as the peer" lies, and the width of each doubling from there. */
const PARITY_X = 380;
const DOUBLING = 44;
const TICKS = [-3, -2, -1, 0, 1, 2, 3, 4, 5, 6];
const SERIES = [
  { peer: 'native', colour: '#1f6fb2', label: 'against the fastest native peer' },
  { peer: 'js', colour: '#d98a1f', label: 'against the fastest JS peer' },
] as const;

function text(x: number, y: number, content: string, attributes = ''): string {
  const escaped = content.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);
  return `<text x="${x.toFixed(1)}" y="${y}" ${attributes}>${escaped}</text>`;
}

const bar = (x: number, y: number, width: number, colour: string): string =>
  `<rect x="${x.toFixed(1)}" y="${y}" width="${width.toFixed(1)}" height="${BAR_HEIGHT}" fill="${colour}"/>`;

function drawRow(comparison: Comparison, y: number): string[] {
  const { row, ours } = comparison;
  const labels = [
    text(16, y + 15, row.name),
    text(190, y + 15, isTimed(ours) ? formatSeconds(ours.seconds) : 'failed', 'text-anchor="end"'),
  ];
  const bars = SERIES.flatMap(({ peer, colour }, i) => {
    const other = comparison[peer];
    if (!other || !isTimed(ours)) return [];
    const gain = other.seconds / ours.seconds;
    const length = DOUBLING * Math.min(Math.max(Math.log2(gain), TICKS[0]!), TICKS.at(-1)!);
    const top = y + i * (BAR_HEIGHT + 2);
    return [
      bar(PARITY_X + Math.min(length, 0), top, Math.max(Math.abs(length), 1), colour),
      text(PARITY_X + Math.max(length, 0) + 5, top + 9, `${formatNumber(gain)}× ${other.contender}`, 'font-size="10"'),
    ];
  });
  return [...labels, ...bars];
}

export function chart(results: Results): string {
  const parts = [
    text(
      16,
      24,
      'Speed of custos as a multiple of its peers’ (to the right of 1× is faster)',
      'font-size="15" font-weight="bold"',
    ),
    ...SERIES.flatMap(({ colour, label }, i) => [bar(16 + 250 * i, 38, 18, colour), text(40 + 250 * i, 47, label)]),
  ];
  let y = 56;
  for (const [contender, all] of byDevice(results)) {
    const comparisons = all.filter(({ row }) => row.suite === 'main' && row.name !== 'copy');
    const device = results.contenders.find(({ name }) => name === contender)?.device;
    parts.push(text(16, y + 24, `${contender}: ${device}`, 'font-weight="bold"'));
    y += 52;
    for (const tick of TICKS) {
      const x = PARITY_X + DOUBLING * tick;
      parts.push(
        `<path d="M${x} ${y - 4}v${comparisons.length * ROW_HEIGHT + 4}" stroke="${tick ? '#e4e4e4' : '#555'}"/>`,
      );
      parts.push(text(x, y - 9, tick < 0 ? `1/${2 ** -tick}` : `${2 ** tick}×`, 'font-size="10" text-anchor="middle"'));
    }
    parts.push(...comparisons.flatMap((comparison, i) => drawRow(comparison, y + i * ROW_HEIGHT)));
    y += comparisons.length * ROW_HEIGHT;
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${y + 16}" font-family="sans-serif" font-size="12" fill="#222">`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...parts,
    '</svg>\n',
  ].join('\n');
}
