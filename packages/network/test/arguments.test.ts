import { CustosError } from '@custos/core';
import { CPU } from '@custos/cpu';
import { expect, test } from 'vitest';
import { Network } from '../dist/index.js';
import { serve } from '../dist/server.js';

const good = { open: () => CPU.open(), port: 0 };

test.each([
  [() => serve(), /open must be a function/],
  [() => serve({ ...good, open: () => undefined }), /open must return a device/],
  [() => serve({ ...good, log: true }), /log must be a function/],
  [() => serve({ ...good, origins: 'https://example.com' }), /origins must be an array/],
  [() => serve({ ...good, origin: ['https://example.com'] }), /Did you mean origins/],
  [() => serve({ ...good, limits: { client: 1 } }), /Did you mean clients/],
  [() => Network.open({ URL: 'ws://127.0.0.1:0' }), /Did you mean url/],
  [() => Network.open('ws://127.0.0.1:0'), /takes an object/],
  [() => Network.open(new URL('ws://127.0.0.1:0')), /takes an object/],
])('a mistaken call says what to do: %#', async (call, advice) => {
  await expect(call()).rejects.toThrow(CustosError);
  await expect(call()).rejects.toThrow(advice);
});
