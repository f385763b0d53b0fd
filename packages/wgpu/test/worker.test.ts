import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { tryWebGPU } from './adapter.js';

const entry = new URL('../dist/index.js', import.meta.url).href;

/** Runs `body` in a worker, and `onMessage` outside it, in a process that must then end by itself. */
async function inWorker(body: string, onMessage = 'console.log(message)'): Promise<string> {
  const source = `import { parentPort } from 'node:worker_threads'; import { WGPU } from '${entry}';
    const device = await WGPU.open(); const say = (message) => parentPort.postMessage(message); ${body}`;
  const program = `const worker = new (require('node:worker_threads').Worker)(new URL(process.argv[1]));
    worker.on('message', async (message) => { ${onMessage} });`;
  const url = `data:text/javascript,${encodeURIComponent(source)}`;
  return (await promisify(execFile)(process.execPath, ['-e', program, url])).stdout.trim();
}

describe.runIf(tryWebGPU)('in a worker thread', () => {
  test('terminating it with a read pending leaves the process alive', async () => {
    const body = `const x = device.ones([256, 256]); x.matmul(x).read(); say(0); for (;;) x.add(1).dispose();`;
    expect(await inWorker(body, 'console.log(await worker.terminate())')).toBe('1');
  });

  test('uploads, kernels, profiles and reads give the same values', async () => {
    const body = `const x = device.from(Int32Array.from({ length: 300_000 }, (_, i) => i));
      let total = device.zeros([], { dtype: 'i32' });
      for (const pass of device.range(300)) total = total.add(x.slice(pass));
      const { kernels } = await device.profile(() => x.add(1));
      say([await total.item(), (await x.read()).every((value, i) => value === i), kernels.length].join());`;
    expect(await inWorker(body)).toBe('44850,true,1');
  });

  test('uploads in a synchronous loop go in messages of bounded size', async () => {
    const body = `const { Link } = await import('${new URL('platform/helper/link.js', entry)}');
      const { flush } = Link.prototype; let longest = 0;
      Link.prototype.flush = function () {
        longest = Math.max(longest, this.batch.filter((call) => call[1] === 'writeBuffer').length);
        flush.call(this);
      };
      const x = device.zeros([2 ** 16]);
      for (let i = 0; i < 100; i++) x.write(new Float32Array(2 ** 16).fill(i));
      say([await x.min().item(), longest <= 5].join());`;
    expect(await inWorker(body)).toBe('99,true');
  });

  test('errors name their cause, and the device goes on', async () => {
    const body = `const x = device.ones([1]), y = device.ones([1]);
      const source = '@group(0) @binding(0) var<storage, read_write> v: array<f32>; @compute @workgroup_size(1) fn f() { v[0] = w; }';
      device.kernel(source, { name: 'f' }).launch([y], { grid: [1] });
      say(await device.sync().catch(({ name }) => name));
      for (const spoiled of [y, y, y.add(1)]) say(await spoiled.item().catch(({ name }) => name));
      try { device.gpuDevice } catch ({ message }) { say(message) }
      say(await x.add(1).item());`;
    expect(await inWorker(body)).toMatch(/^(CompileError\n){4}gpuDevice: in a worker thread.*\n2$/);
  });
});
