/** Checks each package's committed report of its public API, or with `--write` refreshes it. */
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { CompilerState, Extractor, ExtractorConfig, ExtractorLogLevel } from '@microsoft/api-extractor';
import { publishedPackages, ROOT, type EntryPoint, type Package } from './workspace.js';

const { write = false } = parseArgs({ options: { write: { type: 'boolean' } } }).values;
const ignored = { logLevel: ExtractorLogLevel.None };
const entries = publishedPackages().flatMap((owner) => owner.entryPoints.map((entry) => ({ owner, entry })));

function configure({ folder }: Package, { specifier, types }: EntryPoint): ExtractorConfig {
  return ExtractorConfig.prepare({
    configObjectFullPath: undefined,
    packageJsonFullPath: join(folder, 'package.json'),
    configObject: {
      projectFolder: folder,
      mainEntryPointFilePath: types,
      newlineKind: 'lf',
      compiler: {
        overrideTsconfig: {
          compilerOptions: {
            module: 'NodeNext',
            lib: ['ESNext', 'DOM'],
            types: ['node'],
            strict: true,
            skipLibCheck: true,
          },
          files: [types],
        },
      },
      apiReport: {
        enabled: true,
        reportFileName: specifier.replace('@custos/', '').replaceAll('/', '-'),
        reportFolder: join(folder, 'api'),
        reportTempFolder: join(ROOT, 'build', 'api-reports'),
        // A type that an export mentions is part of the promise, named or not.
        includeForgottenExports: true,
      },
      messages: { extractorMessageReporting: { default: ignored }, tsdocMessageReporting: { default: ignored } },
    },
  });
}

const configs = entries.map(({ owner, entry }) => configure(owner, entry));
const compilerState = CompilerState.create(configs[0]!, {
  additionalEntryPoints: entries.map(({ entry }) => entry.types),
});

const failed = entries.filter(({ owner }, index) => {
  if (write) mkdirSync(join(owner.folder, 'api'), { recursive: true });
  const result = Extractor.invoke(configs[index]!, {
    compilerState,
    localBuild: write,
    printApiReportDiff: !write,
    messageCallback: (message) => (message.handled = /^console-(preamble|compiler-version)/.test(message.messageId)),
  });
  return !result.succeeded;
});

if (failed.length > 0) {
  const names = failed.map(({ entry }) => entry.specifier).join(', ');
  console.error(
    `The API of ${names} differs from its report. If that is meant, run \`npm run api\` and add a changeset.`,
  );
  process.exitCode = 1;
}
