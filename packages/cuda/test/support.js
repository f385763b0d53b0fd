// For the *.check.js files, which need nothing but Node, so that they also run on a bare GPU host.
import { test } from 'node:test';
import { CUDA } from '../dist/index.js';

export function withDevice(name, body, options = {}) {
  test(name, async () => {
    const device = await CUDA.open(options);
    try {
      await body(device);
    } finally {
      device.dispose();
    }
  });
}

export const values = async (buffer) => [...(await buffer.read())];

export const ramp = (length, start = 0) => Float32Array.from({ length }, (_, i) => start + i);

export const ONE_THREAD = { grid: [1], block: [1] };

/** Runs until the host sets the first element of a registered array, or for some seconds. */
export function blockQueue(device) {
  const source = `__global__ void spin(volatile int* go) {
    for (long long start = clock64(); !*go && clock64() - start < 10000000000ll;) {}
  }`;
  const go = new Int32Array(1024);
  const flag = device.register(go);
  device.kernel(source, { name: 'spin' }).launch([flag], ONE_THREAD);
  return () => {
    go.fill(1);
    flag.dispose();
  };
}
