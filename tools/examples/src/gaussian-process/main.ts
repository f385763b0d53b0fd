/** Fits the carbon dioxide at Mauna Loa up to 1991, forecasts the next ten years, and draws both. */
import { readFile, writeFile } from 'node:fs/promises';
import { describe, openBestDevice } from '../best-device.js';
import { draw } from './picture.js';
import { fit } from './process.js';

const [MIDDLE, FORECAST_FROM, STEPS] = [1975, 1992, 150];
const path = process.argv[2] ?? 'gaussian-process.svg';

const lines = (await readFile(new URL('../../data/mauna-loa.csv', import.meta.url), 'utf8')).match(/^\d.*/gm)!;
const rows = lines.map((line) => line.split(',').map(Number) as [year: number, month: number, ppm: number]);
const [years, values] = [rows.map(([year, month]) => year + (month - 0.5) / 12), rows.map(([, , ppm]) => ppm)];
const known = years.findIndex((year) => year >= FORECAST_FROM);

using device = await openBestDevice();
const start = performance.now();
const times = device.from(years.map((year) => year - MIDDLE));
const found = await fit(times.slice([0, known]), device.from(values.slice(0, known)), times, STEPS);
const seconds = (performance.now() - start) / 1000;
await writeFile(path, draw({ years, values }, known, found));

const errors = values.map((value, i) => Math.abs(value - found.means[i]!)).slice(known);
const within = errors.filter((error, i) => error < 2 * found.deviations[known + i]!).length;
console.table(Object.fromEntries(Object.entries(found.settings).map(([name, value]) => [name, +value.toPrecision(3)])));
console.log(
  `Surprise for each month: ${found.losses[0]!.toFixed(3)} at first, ${found.losses.at(-1)!.toFixed(3)} at last`,
);
console.log(`The forecast is off by ${(errors.reduce((a, b) => a + b) / errors.length).toFixed(2)} ppm on average`);
console.log(`${within} of its ${errors.length} months lie within two deviations`);
console.log(`${seconds.toFixed(2)} seconds on ${describe(device)}. The picture is ${path}`);
