import { partsOf } from '@custos/core/backend';
import { expect } from 'vitest';

/** Holds a command to what its bundle says of its memory. */
function checkClaims({ operands, buffers, places, memories, parts }, command) {
  const faults = partsOf({ kind: 'bundle', parts }).map(({ kernel, firstOperand }) => firstOperand + kernel.faults);
  operands.forEach(({ written }, own) => {
    const ptr = command.buffers[own];
    const overlaps = (other, i) => other === ptr && memories[i] !== memories[own];
    const holds =
      command.buffers[buffers[own]] === ptr &&
      command.offsets[places[own]] === command.offsets[own] &&
      !(written && !faults.includes(own) && command.buffers.some(overlaps));
    if (!holds) expect.fail(`operand ${own} of a bundle does not lie as it says`);
  });
}

/** Makes a CPU backend take two bundles in three, of any kernels, and run their parts in turn. Gives the count of those run. */
export function acceptBundles(backend) {
  const [compile, submit] = [backend.compile.bind(backend), backend.submit.bind(backend)];
  const isBundled = ({ kind }) => kind === 'map' || kind === 'reduce' || kind === 'scatter';
  const seen = { bundles: 0 };
  function unbundled(command) {
    const { bundle, programs } = command.program;
    if (!bundle) return command;
    seen.bundles++;
    checkClaims(bundle, command);
    return partsOf(bundle).map(({ kernel, firstOperand, firstScalar }, part) => ({
      program: programs[part],
      buffers: command.buffers.slice(firstOperand, firstOperand + kernel.operands.length),
      offsets: command.offsets.slice(firstOperand, firstOperand + kernel.operands.length),
      scalars: command.scalars.slice(firstScalar, firstScalar + kernel.scalars.length),
      scratch: command.scratch,
    }));
  }
  Object.assign(backend, {
    record: undefined,
    bundles: ({ parts, operands }) => parts.every(isBundled) && operands.length % 3 !== 0,
    submit: (commands) => submit(commands.flatMap(unbundled)),
    compile(bundle) {
      if (bundle.kind !== 'bundle') return compile(bundle);
      const programs = bundle.parts.map(compile);
      const scratchBytes = Math.max(...programs.map((program) => program.scratchBytes));
      return { bundle, programs, scratchBytes, dispose: () => programs.forEach((program) => program.dispose()) };
    },
  });
  return seen;
}
