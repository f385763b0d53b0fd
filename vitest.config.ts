import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['{packages,tools}/*/test/**/*.test.ts'],
    // Tests run the built packages as Node loads them, not a transformed copy.
    server: { deps: { external: [/\/dist\//] } },
    execArgv: ['--expose-gc'],
    // The default leaves a core free, which on a machine with two halves the speed.
    maxWorkers: '100%',
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
