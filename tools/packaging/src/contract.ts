/** The fingerprint of the types that `PRIMITIVES_VERSION` covers. */
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';
import type { Manifest } from './workspace.js';

const ROOTS = ['Backend', 'Kernel', 'Dialect'];

export interface Contract {
  readonly primitives: number;
  readonly fingerprint: string;
  /** Core's version when the number was taken. Once core has another, the number has been released. */
  readonly takenAt: string;
}

export const recordOf = (core: string): string => join(core, 'api', 'contract.json');

export function recordedContract(core: string): Contract {
  return JSON.parse(readFileSync(recordOf(core), 'utf8')) as Contract;
}

/** Of the roots and all that they mention, as built. Comments, private members and where a type lies do not count. */
export function builtContract(core: string): Contract {
  const entry = join(core, 'dist', 'backend.d.ts');
  const program = ts.createProgram([entry], { module: ts.ModuleKind.NodeNext, types: [], noLib: true });
  const checker = program.getTypeChecker();
  const target = (symbol: ts.Symbol): ts.Symbol =>
    symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
  const entryModule = checker.getSymbolAtLocation(program.getSourceFile(entry)!)!;
  const exported = (name: string): ts.Symbol => target(checker.tryGetMemberInModuleExports(name, entryModule)!);

  const declarations = new Set<ts.Node>(ROOTS.flatMap((name) => exported(name).declarations!));
  const follow = (node: ts.Node): void => {
    const symbol = ts.isIdentifier(node) ? checker.getSymbolAtLocation(node) : undefined;
    for (const declaration of (symbol && target(symbol).declarations) ?? []) {
      if (ts.isSourceFile(declaration.parent) || ts.isVariableDeclaration(declaration)) declarations.add(declaration);
    }
    node.forEachChild(follow);
  };
  for (const declaration of declarations) follow(declaration);

  const printer = ts.createPrinter({ removeComments: true, newLine: ts.NewLineKind.LineFeed });
  const texts = [...declarations].map((node) =>
    printer.printNode(ts.EmitHint.Unspecified, node, node.getSourceFile()).replace(/^export |^ *#?private\b.*\n/gm, ''),
  );
  return {
    primitives: (checker.getTypeOfSymbol(exported('PRIMITIVES_VERSION')) as ts.NumberLiteralType).value,
    fingerprint: createHash('sha256').update(texts.sort().join('\n')).digest('hex'),
    takenAt: (JSON.parse(readFileSync(join(core, 'package.json'), 'utf8')) as Manifest).version,
  };
}

/** What to record. A number that has been released keeps its types. */
export function refreshedContract(recorded: Contract, built: Contract): Contract {
  if (built.primitives > recorded.primitives) return built;
  if (built.primitives < recorded.primitives) throw new Error(`PRIMITIVES_VERSION was ${recorded.primitives} already.`);
  if (built.takenAt === recorded.takenAt) return built;
  if (built.fingerprint === recorded.fingerprint) return recorded;
  throw new Error(
    `The contract's types changed, and version ${built.primitives} has been released. ` +
      "Raise PRIMITIVES_VERSION and each backend's literal, and add a minor changeset for core.",
  );
}
