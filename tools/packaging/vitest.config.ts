import { defineConfig } from 'vitest/config';

// These tests need the package registry, so `npm test` leaves them to `npm run test:install`.
export default defineConfig({
  test: { include: ['install/*.test.ts'], testTimeout: 900_000, hookTimeout: 300_000 },
});
