import { existsSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import type { Device } from '@custos/core';
import { messageOf } from '@custos/core/backend';
import { resolve } from 'import-meta-resolve';
import { listCases, runConformance, type CaseResult, type Selection } from './run.js';

const HELP = `Usage: custos-conformance PACKAGE-OR-FILE [options]

Runs the conformance suite on a custos backend. A package is looked up from the current folder.

  --export NAME    the device class, where the module has several (default: the first with an open method)
  --options JSON   options for open, such as '{"index":1}'
  --filter TEXT    only the cases whose name contains TEXT
  --shard I/N      only part I of N, counted from 1
  --thorough       add the eager sweep of every operation and dtype, and more random programs
  --verbose        print every case with its time
  --list           print the names of the cases and run nothing
  --help           print this text

The exit status is 0 when no case fails, 1 when one does, and 2 when the suite cannot run.`;

interface DeviceClass {
  open(options: object): Promise<Device>;
}

async function loadDeviceClass(specifier: string, name: string | undefined): Promise<DeviceClass> {
  const url = existsSync(specifier) ? pathToFileURL(specifier).href : resolve(specifier, pathToFileURL('./').href);
  const exported = (await import(url)) as Record<string, Partial<DeviceClass> | undefined>;
  const names = Object.keys(exported).filter((key) => typeof exported[key]?.open === 'function');
  const chosen = name ?? names[0];
  if (chosen === undefined) throw new Error(`${specifier} exports nothing with an open method`);
  if (!names.includes(chosen))
    throw new Error(`--export: ${specifier} has no device ${chosen}; it has ${names.join(', ')}`);
  return exported[chosen] as DeviceClass;
}

function parseShard(text: string): Selection['shard'] {
  const match = /^(\d+)\/(\d+)$/.exec(text);
  if (!match) throw new Error(`--shard: expected a form like 2/4, got ${text}`);
  return { index: Number(match[1]), count: Number(match[2]) };
}

function parseOptions(text: string): object {
  try {
    const options: unknown = JSON.parse(text);
    if (typeof options !== 'object' || options === null || Array.isArray(options)) throw new Error(`got ${text}`);
    return options;
  } catch (error) {
    throw new Error(`--options: expected a JSON object: ${messageOf(error)}`, { cause: error });
  }
}

function print({ name, status, message, milliseconds }: CaseResult, verbose: boolean): void {
  if (status === 'failed') console.log(`FAILED ${name}\n${message.replace(/^/gm, '    ')}`);
  else if (verbose) console.log(`${status} ${name} (${message || `${Math.round(milliseconds)} ms`})`);
}

async function main(): Promise<number> {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      export: { type: 'string' },
      options: { type: 'string', default: '{}' },
      filter: { type: 'string' },
      shard: { type: 'string', default: '1/1' },
      thorough: { type: 'boolean' },
      verbose: { type: 'boolean', default: false },
      list: { type: 'boolean' },
      help: { type: 'boolean' },
    },
  });
  const selection = { filter: values.filter, shard: parseShard(values.shard), thorough: values.thorough };
  if (values.help || values.list) {
    console.log(values.help ? HELP : listCases(selection).join('\n'));
    return 0;
  }
  if (positionals.length !== 1) throw new Error(`name one package or file\n\n${HELP}`);

  const given = parseOptions(values.options);
  const deviceClass = await loadDeviceClass(positionals[0]!, values.export);
  const report = await runConformance((options) => deviceClass.open({ ...given, ...options }), {
    ...selection,
    onOpen: ({ backend, name, engine }) => console.log(`${backend}: ${name}${engine ? ` (${engine} engine)` : ''}`),
    onResult: (result) => print(result, values.verbose),
  });
  const reasons = report.results.filter(({ status }) => status === 'skipped').map(({ message }) => message);
  for (const reason of new Set(reasons)) {
    console.log(`${reasons.filter((other) => other === reason).length} skipped: ${reason}`);
  }
  console.log(`${report.passed} passed, ${report.failed} failed`);
  return report.failed > 0 ? 1 : 0;
}

try {
  process.exitCode = await main();
} catch (error) {
  console.error(`custos-conformance: ${messageOf(error)}`);
  process.exitCode = 2;
}
