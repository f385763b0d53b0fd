import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../../..', import.meta.url));

export interface Manifest {
  readonly name: string;
  readonly version: string;
  readonly exports: Readonly<Record<string, string | { readonly types: string }>>;
  readonly scripts: Readonly<Record<string, string>>;
  readonly dependencies?: Readonly<Record<string, string>>;
  readonly peerDependencies?: Readonly<Record<string, string>>;
}

export interface EntryPoint {
  /** What a user imports, such as `@custos/core/backend`. */
  readonly specifier: string;
  readonly types: string;
}

export interface Package {
  /** The name of its folder under packages/. */
  readonly id: string;
  readonly folder: string;
  readonly manifest: Manifest;
  readonly entryPoints: readonly EntryPoint[];
}

export function publishedPackages(root = ROOT): Package[] {
  const ids = readdirSync(join(root, 'packages')).filter((id) =>
    existsSync(join(root, 'packages', id, 'package.json')),
  );
  return ids.map((id) => {
    const folder = join(root, 'packages', id);
    const manifest = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')) as Manifest;
    const entryPoints = Object.entries(manifest.exports).flatMap(([path, target]) =>
      typeof target === 'string'
        ? []
        : [{ specifier: manifest.name + path.slice(1), types: join(folder, target.types) }],
    );
    return { id, folder, manifest, entryPoints };
  });
}
