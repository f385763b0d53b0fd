// Faults, exits and worker threads, each in a process of its own.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import process from 'node:process';
import { describe, test } from 'node:test';
import { URL } from 'node:url';
import { promisify } from 'node:util';

const OPEN = `import { CUDA } from '${new URL('../../dist/index.js', import.meta.url)}';
  const device = await CUDA.open();`;

/** Rejects unless the process ends by itself with status 0. */
async function outputOf(program) {
  const run = promisify(execFile)(process.execPath, ['--input-type=module', '-e', OPEN + program], { timeout: 60_000 });
  return (await run).stdout.trim();
}

describe('a process', { concurrency: true }, () => {
  test('whose kernel faults gets DeviceLostError from then on, and exits cleanly', async () => {
    const output = await outputOf(`
      const x = device.ones([4, 4]);
      device.kernel('__global__ void wild() { *(volatile int*)8 = 1; }', { name: 'wild' }).launch([], { grid: [1], block: [1] });
      for (const use of [() => x.read(), () => device.sync(), () => x.add(1), () => x.matmul(x), () => device.memoryInfo()]) {
        try { await use(); } catch (error) { console.log(error.name, /ILLEGAL_ADDRESS/.test(error.message)); }
      }
      x.dispose();
      device.dispose();`);
    assert.equal(output, Array(5).fill('DeviceLostError true').join('\n'));
  });

  for (const ending of ['device.dispose();', 'process.exit(0);', '']) {
    test(`ends cleanly with work and a read pending: ${ending || 'by itself'}`, async () => {
      const output = await outputOf(`
        device.from(new Float32Array(1 << 25)).add(1).read().then((values) => console.log(values.at(-1)));
        ${ending}`);
      assert.equal(output, ending.includes('exit') ? '' : '1');
    });
  }

  test('keeps the status of an uncaught exception, with work and a read pending', async () => {
    const program = `device.from(new Float32Array(1 << 25)).add(1).read(); throw new Error('its own');`;
    await assert.rejects(outputOf(program), { code: 1, signal: null, stderr: /its own/ });
  });

  test('runs four workers at once, and goes on when one is terminated in mid-operation', async () => {
    const worker = `${OPEN}
      import { parentPort, workerData } from 'node:worker_threads';
      const x = device.full([64, 64], workerData);
      const step = device.compile(() => x.matmul(x).sum());
      for (const i of device.range(workerData === 0 ? 1e9 : 200)) {
        const sum = await step().item();
        if (i === 199) parentPort.postMessage(sum);
      }`;
    const output = await outputOf(`
      import { once } from 'node:events';
      import { Worker } from 'node:worker_threads';
      const url = new URL(${JSON.stringify(`data:text/javascript,${encodeURIComponent(worker)}`)});
      const workers = [0, 1, 2, 3].map((workerData) => new Worker(url, { workerData, execArgv: [] }));
      const sums = await Promise.all(workers.map((worker) => once(worker, 'message')));
      await workers[0].terminate();
      console.log(sums.join(), await device.ones([3]).sum().item());`);
    assert.equal(output, `${[0, 1, 4, 9].map((square) => square * 64 ** 3)} 3`);
  });
});
