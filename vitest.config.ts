import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** These compile hundreds of kernels on software drivers. Started last, one would run on alone for minutes. */
const LONGEST = /((opencl|wgpu).test.|browser-)conformance\./;

class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => (LONGEST.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    include: ['{packages,tools}/*/test/**/*.test.ts'],
    // Tests run the built packages as Node loads them, not a transformed copy.
    server: { deps: { external: [/\/dist\//] } },
    execArgv: ['--expose-gc'],
    // The default leaves a core free, which on a machine with two halves the speed.
    maxWorkers: '100%',
    sequence: { sequencer: LongestFirst },
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
