import { execOnCpu, ShapeError, StaleBufferError } from '@custos/core';
import { backendOf } from '@custos/core/backend';
import { OpenCL } from '@custos/opencl';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { openCpu, valuesOf } from './support/cpu.js';

const hasOpenCL = (await OpenCL.list()).length > 0 || /\bopencl\b/.test(process.env.CUSTOS_REQUIRE ?? '');

async function openOpenCL() {
  const device = await OpenCL.open();
  onTestFinished(() => device.dispose());
  return device;
}

const HOMES = {
  'the JS engine': () => openCpu({ engine: 'js' }),
  'another CPU': openCpu,
  ...(hasOpenCL && { OpenCL: openOpenCL }),
};

describe.each(Object.keys(HOMES))('from %s', (name) => {
  test('results and writes come back, and the CPU keeps nothing', async () => {
    const [home, cpu] = [await HOMES[name](), await openCpu()];
    const [x, target] = [
      home.from([
        [1, 2],
        [3, 4],
      ]),
      home.zeros([4]),
    ];
    let escaped;
    const result = await execOnCpu(cpu, [x.T, target.slice([1, 3])], (a, b) => {
      expect(a.device).toBe(cpu);
      b.assign(a.sum(1));
      escaped = a;
      return { doubled: a.mul(2), same: a, label: 'kept' };
    });
    expect(result.doubled.device).toBe(home);
    expect(await Promise.all([result.doubled.add(1), result.same, target].map(valuesOf))).toEqual([
      [3, 7, 5, 9],
      [1, 3, 2, 4],
      [0, 4, 6, 0],
    ]);
    expect(result.label).toBe('kept');
    expect(() => escaped.neg()).toThrow(StaleBufferError);
    result.doubled.dispose();
    cpu.trim();
    expect(cpu.stats()).toMatchObject({ liveBytes: 0, reservedBytes: 0 });
  });

  test('an async function can work in plain JS, and a failure gives the buffers back', async () => {
    const [home, cpu] = [await HOMES[name](), await openCpu()];
    const x = home.from([3, 1, 2]);
    await expect(execOnCpu(cpu, [x], (a) => a.reshape([2]))).rejects.toThrow(ShapeError);
    const sorted = await execOnCpu(cpu, [x], async (a) => cpu.from((await a.read()).sort()));
    cpu.dispose();
    expect(await valuesOf(sorted.add(x))).toEqual([4, 3, 5]);
  });
});

test.runIf(hasOpenCL)('under unified memory nothing is copied, and the result outlives the CPU device', async () => {
  const [home, cpu] = [await openOpenCL(), await openCpu()];
  const x = home.arange(0, 1000).cast('f32');
  const copies = [home, cpu].flatMap((device) =>
    ['read', 'write'].map((member) => vi.spyOn(backendOf(device), member)),
  );
  const result = await execOnCpu(cpu, [x], (a) => a.cumsum());
  expect(copies.flatMap((spy) => spy.mock.calls).length === 0).toBe(home.info.unifiedMemory);
  cpu.dispose();
  expect(await result.slice(-1).add(1).item()).toBe(499_501);
});
