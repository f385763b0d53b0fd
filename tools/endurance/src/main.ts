import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { parseArgs, promisify } from 'node:util';
import { CPU } from '@custos/cpu';
import { serve } from '@custos/network/server';
import { markdownTable } from 'markdown-table';
import { BACKENDS } from './backends.js';
import { TRIALS } from './trials.js';

const USAGE = `Usage: node tools/endurance/dist/main.js [options]

  --device LIST      of ${Object.keys(BACKENDS).join(', ')} (default: cpu)
  --only LIST        of ${Object.keys(TRIALS).join(', ')} (default: all)
  --scale SHARE      of each trial's full count (default: 1)
  --timeout SECONDS  after which a trial counts as hung (default: 600)`;

const { values } = parseArgs({
  options: {
    device: { type: 'string', default: 'cpu' },
    only: { type: 'string', default: Object.keys(TRIALS).join() },
    scale: { type: 'string', default: '1' },
    timeout: { type: 'string', default: '600' },
    help: { type: 'boolean' },
  },
});
const [backends, trials] = [values.device.split(','), values.only.split(',')];
const unknown = [...backends.filter((name) => !(name in BACKENDS)), ...trials.filter((name) => !(name in TRIALS))];
if (values.help || unknown.length > 0) {
  console.log([...unknown.map((name) => `${name} is no device or trial.`), USAGE].join('\n'));
  process.exit(values.help ? 0 : 2);
}

const server = backends.includes('network') ? await serve({ open: () => CPU.open(), port: 0 }) : undefined;
if (server) Object.assign(process.env, { CUSTOS_NETWORK_URL: server.url, CUSTOS_NETWORK_TOKEN: server.token });

async function outcomeOf(backend: string, trial: string): Promise<string> {
  const args = ['--expose-gc', fileURLToPath(new URL('trial.js', import.meta.url)), backend, trial, values.scale];
  const start = performance.now();
  try {
    const { stdout } = await promisify(execFile)(process.execPath, args, {
      timeout: 1000 * Number(values.timeout),
      maxBuffer: 2 ** 26,
    });
    return `${stdout.trim()}; ${((performance.now() - start) / 1000).toFixed(1)} s`;
  } catch (error) {
    const { killed, signal, stderr } = error as { killed: boolean; signal: string | null; stderr: string };
    console.error(stderr.slice(-4000));
    process.exitCode = 1;
    return `FAILED: ${killed ? 'hung' : (signal ?? 'see above')}`;
  }
}

const rows = [['device', ...trials]];
for (const backend of backends) {
  using device = await BACKENDS[backend]!();
  const row = [`${backend}: ${device.info.name}`];
  device.dispose();
  for (const trial of trials) {
    row.push(await outcomeOf(backend, trial));
    console.error(`${backend}, ${trial}: ${row.at(-1)}`);
  }
  rows.push(row);
}
console.log(markdownTable(rows));
await server?.close();
