/** A forecast as an SVG picture. */
import type { Fit } from './process.js';

export interface Series {
  readonly years: readonly number[];
  readonly values: readonly number[];
}

const [WIDTH, HEIGHT, MARGIN] = [900, 420, 48];

/** Only the first `known` of the series were fitted. */
export function draw({ years, values }: Series, known: number, { means, deviations }: Fit): string {
  const bounds = [2, -2].map((count) => means.map((mean, i) => mean + count * deviations[i]!)) as [number[], number[]];
  const axis = (
    numbers: readonly number[],
    from: number,
    to: number,
  ): { at(value: number): string; ticks: number[] } => {
    const [low, high] = [Math.min(...numbers), Math.max(...numbers)];
    const ticks = Array.from(
      { length: Math.floor(high / 10) - Math.ceil(low / 10) + 1 },
      (_, i) => 10 * (Math.ceil(low / 10) + i),
    );
    return { at: (value) => (from + ((value - low) / (high - low)) * (to - from)).toFixed(1), ticks };
  };
  const [x, y] = [axis(years, MARGIN, WIDTH - 16), axis([...values, ...bounds.flat()], HEIGHT - MARGIN + 16, 16)];
  const points = (curve: readonly number[]): string[] => curve.map((value, i) => `${x.at(years[i]!)},${y.at(value)}`);
  const dots = (own: string[], colour: string): string =>
    `<path d="${own.map((point) => `M${point}h0`).join('')}" stroke="${colour}" stroke-width="3" stroke-linecap="round"/>`;
  const legend = [
    ['#222', 'measured, and fitted to'],
    ['#d9480f', 'measured, and held back'],
    ['#1c7ed6', 'the mean, and two deviations either side'],
  ];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" font-family="sans-serif" font-size="13">`,
    `<rect width="${WIDTH}" height="${HEIGHT}" fill="#fff"/>`,
    ...x.ticks.map((year) => `<text x="${x.at(year)}" y="${HEIGHT - 10}" text-anchor="middle">${year}</text>`),
    ...y.ticks.map(
      (ppm) =>
        `<path d="M${MARGIN},${y.at(ppm)}H${WIDTH - 16}" stroke="#eee"/><text x="12" y="${y.at(ppm)}" dy="4">${ppm}</text>`,
    ),
    `<polygon points="${[...points(bounds[0]), ...points(bounds[1]).reverse()].join(' ')}" fill="#1c7ed6" opacity="0.2"/>`,
    `<polyline points="${points(means).join(' ')}" fill="none" stroke="#1c7ed6"/>`,
    dots(points(values).slice(0, known), '#222'),
    dots(points(values).slice(known), '#d9480f'),
    `<text x="${MARGIN + 12}" y="28" font-weight="bold">Carbon dioxide at Mauna Loa, in parts per million</text>`,
    ...legend.map(
      ([colour, words], i) => `<text x="${MARGIN + 12}" y="${48 + 18 * i}" fill="${colour}">${words}</text>`,
    ),
    '</svg>\n',
  ].join('\n');
}
