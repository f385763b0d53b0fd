/** Writes the API reference, as HTML, to docs/api/. */
import { join } from 'node:path';
import { Application, ReflectionKind } from 'typedoc';
import { publishedPackages, ROOT } from './workspace.js';

const packages = publishedPackages().filter(({ entryPoints }) => entryPoints.length > 0);
const application = await Application.bootstrapWithPlugins({
  name: 'custos',
  readme: 'none',
  entryPointStrategy: 'packages',
  entryPoints: packages.map(({ folder }) => folder),
  packageOptions: { excludeInternal: true, excludePrivate: true, excludeExternals: true, disableSources: true },
  logLevel: 'Warn',
});
const project = await application.convert();
if (!project) throw new Error('TypeDoc could not read the packages');
// A package's root entry point comes without a name where it has others beside it.
for (const module of project.getReflectionsByKind(ReflectionKind.Module)) module.name ||= 'index';
const folder = join(ROOT, 'docs', 'api');
await application.generateDocs(project, folder);
console.log(`The API reference is at ${join(folder, 'index.html')}`);
