import { execFile, spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';

const LAUNCHERS = {
  mpich: ['mpiexec.mpich'],
  openmpi: ['mpiexec.openmpi', '--allow-run-as-root', '--oversubscribe'],
};

export function hasLauncher(kind) {
  if (!spawnSync(LAUNCHERS[kind][0], ['--version']).error) return true;
  if (process.env.CUSTOS_REQUIRE?.split(',').includes('mpi')) throw new Error(`${LAUNCHERS[kind][0]} is not installed`);
  process.stderr.write(`The tests on ${kind} were not tried: they need Debian's ${LAUNCHERS[kind][0]}\n`);
  return false;
}

/** Runs a program on some ranks, or with `kind` null, without a launcher. A path counts from this folder. */
export function launch(kind, ranks, [program, ...args], env = {}) {
  const [command, ...rest] = [
    ...(kind ? [...LAUNCHERS[kind], '-n', `${ranks}`] : []),
    process.execPath,
    fileURLToPath(new URL(program, import.meta.url)),
    ...args,
  ];
  return new Promise((resolve) => {
    execFile(command, rest, { env: { ...process.env, ...env }, timeout: 110_000 }, (error, stdout, stderr) =>
      resolve({ failed: error !== null, hung: error?.killed ?? false, output: stdout + stderr }),
    );
  });
}

export const passes = ({ failed, output }, ranks) => {
  expect(output.match(/rank \d of \d passed/g), output).toHaveLength(ranks);
  expect(failed, output).toBe(false);
};
