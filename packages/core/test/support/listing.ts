import { Device } from '@custos/core';
import { backendOf, OPTIONAL_KINDS, validateKernel } from '@custos/core/backend';
import { CPU } from '@custos/cpu';
import { onTestFinished } from 'vitest';

const EVERY_KIND = Object.fromEntries(OPTIONAL_KINDS.map((kind) => [kind, ['f32', 'f16', 'bf16']]));

/**
 * A device that claims every optional kind, and validates and lists the kernels that it launches. It runs none,
 * unless `runnerOf` gives a program for it, from the kernel and the JS engine.
 */
export async function openListing(limits = {}, runs = {}, runnerOf = () => null) {
  const inner = backendOf(await CPU.open({ engine: 'js' }));
  const launched = [];
  const own = {
    limits: { ...inner.limits, ...limits },
    runs: { ...EVERY_KIND, ...runs },
    compile(kernel) {
      validateKernel(kernel, { ...inner.info, limits: own.limits, runs: own.runs });
      return { run() {}, scratchBytes: 0, dispose() {}, ...runnerOf(kernel, inner), kernel };
    },
    gemm: (kernel) => own.compile(kernel),
    submit(commands) {
      launched.push(...commands.map(({ program }) => program.kernel));
      inner.submit(commands);
    },
  };
  const member = (_, name) => own[name] ?? (typeof inner[name] === 'function' ? inner[name].bind(inner) : inner[name]);
  const device = new Device(new Proxy({}, { get: member }));
  onTestFinished(() => device.dispose());
  const kernelsOf = (run) => {
    launched.length = 0;
    run();
    return [...launched];
  };
  const kindsOf = (run) => kernelsOf(run).map(({ kind }) => kind);
  return { device, kernelsOf, kindsOf: (run) => kindsOf(run).join(' ') };
}
