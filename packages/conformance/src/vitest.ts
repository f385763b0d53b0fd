/**
 * The suite as vitest tests.
 *
 * @packageDocumentation
 */
import { DeviceUnavailableError } from '@custos/core';
import { afterAll, beforeAll, describe, test } from 'vitest';
import type { Open } from './context.js';
import { Devices } from './devices.js';
import { runCase, selectCases, type Selection } from './run.js';

function isRequired(name: string): boolean {
  const backend = /^[\w-]*/.exec(name)![0];
  return (process.env['CUSTOS_REQUIRE'] ?? '').split(',').some((required) => required.trim() === backend);
}

/**
 * Declares one test for each case. Where the device cannot be opened, the tests are skipped with the reason, unless
 * `CUSTOS_REQUIRE` lists the first word of `name`: then they fail.
 */
export function describeConformance(name: string, open: Open, selection: Selection = {}): void {
  describe(`conformance of ${name}`, () => {
    const devices = new Devices(open);
    let available = false;

    beforeAll(async () => {
      try {
        await devices.shared();
        available = true;
      } catch (error) {
        if (!(error instanceof DeviceUnavailableError) || isRequired(name)) throw error;
        process.stderr.write(`Conformance of ${name} was not tried: ${error.message}\n`);
      }
    });
    afterAll(() => devices[Symbol.dispose]());

    for (const testCase of selectCases(selection)) {
      test(testCase.name, async ({ skip }) => {
        if (!available) return skip(`${name} is not available`);
        const { status, message } = await runCase(testCase, devices, selection.thorough ?? false);
        if (status === 'failed') throw new Error(message);
        if (status === 'skipped') skip(message);
      });
    }
  });
}
