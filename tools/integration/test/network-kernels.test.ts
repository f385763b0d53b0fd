/** Users' own kernels through a server that allows them. The CPU runs none, so the network package cannot test this. */
import { describeConformance } from '@custos/conformance/vitest';
import { Network } from '@custos/network';
import { serve } from '@custos/network/server';
import { OpenCL } from '@custos/opencl';
import { afterAll } from 'vitest';

let server;
afterAll(() => server?.close());

describeConformance(
  'opencl through the network',
  async (options) => {
    server ??= await serve({ open: () => OpenCL.open(), port: 0, allowKernels: true });
    return Network.open({ ...options, url: server.url, token: server.token });
  },
  { filter: /own kernels|preparing/ },
);
