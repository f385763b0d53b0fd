import { describeConformance } from '@custos/conformance/vitest';
import { CPU } from '@custos/cpu';
import { afterAll } from 'vitest';
import { Network } from '../dist/index.js';
import { serve } from '../dist/server.js';

const server = await serve({ open: () => CPU.open(), port: 0 });
afterAll(() => server.close());

const open = (options) => Network.open({ ...options, url: server.url, token: server.token });
// Only random programs bring the server's checks the descriptions and offsets that nobody thought of.
describeConformance('network, thoroughly', open, { thorough: true, filter: 'random programs' });
