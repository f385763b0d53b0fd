/** ONNX on the GPU backends: a node test of each kind of kernel, and 32 bits standing in for 64 on WebGPU. */
import { DeviceUnavailableError, DTypeError, OverflowError } from '@custos/core';
import { CUDA } from '@custos/cuda';
import { loadOnnx } from '@custos/onnx';
import { OpenCL } from '@custos/opencl';
import { WGPU } from '@custos/wgpu';
import { expect, onTestFinished, test } from 'vitest';
import { CASES, DOUBLE, FLOAT, INT64, modelOf, node, value } from '../../../packages/onnx/test/helpers.js';
import { nodeTests } from '../../../packages/onnx/test/node-tests.js';
import { nodeTestFolder, requires } from '../../../packages/onnx/test/python.js';

const folder = nodeTestFolder();
const SAMPLE = [
  'argmax_keepdims_example',
  'attention_4d_causal',
  'conv_with_strides_padding',
  'gather_0',
  'gemm_all_attributes',
  'layer_normalization_2d_axis1',
  'loop11',
  'lstm_defaults',
  'nonzero_example',
  'scatternd',
  'slice_neg',
  'top_k',
];

async function open(Backend, skip) {
  const device = await Backend.open().catch((error) => {
    if (requires(Backend.backend) || !(error instanceof DeviceUnavailableError)) throw error;
    skip(error.message);
  });
  onTestFinished(() => device.dispose());
  return device;
}

test.runIf(folder).for([CUDA, OpenCL, WGPU])('node tests pass on $backend', async (Backend, { skip }) => {
  const results = [];
  for await (const result of nodeTests(await open(Backend, skip), folder, {
    filter: `^test_(${SAMPLE.join('|')})$`,
    narrow: true,
  }))
    results.push(result);
  expect(results).toEqual(SAMPLE.map((name) => ({ name: `test_${name}`, outcome: 'passed' })));
});

test('narrow gives 32 bits, and an error for what does not fit', async ({ skip }) => {
  const device = await open(WGPU, skip);
  const run = async (nodes, x, { from = INT64, initializer = [] } = {}) => {
    using model = await loadOnnx(
      device,
      modelOf({ node: nodes, initializer, input: [value('x', from)], output: [value('y', INT64)] }),
      { narrow: true },
    );
    return (await model.run({ x: device.from(x, { dtype: model.inputs[0].dtype }) })).y.toArray();
  };
  const square = [node('Mul', ['x', 'x'], 'y')];
  await expect(loadOnnx(device, modelOf({ node: square, input: [value('x', INT64)] }))).rejects.toThrow(
    /i64.*narrow: true/,
  );
  expect(await run(square, [3, -46_340])).toEqual([9, 46_340 ** 2]);
  await expect(run(square, [3, 46_341])).rejects.toThrow(OverflowError);
  await expect(run([node('ReduceSum', ['x'], 'y')], [2 ** 30, 2 ** 30])).rejects.toThrow(OverflowError);

  const cast = [node('Cast', ['x'], 'y', { attribute: [{ name: 'to', type: 2, i: BigInt(INT64) }] })];
  expect(await run(cast, [-2.5, -(2 ** 31)], { from: FLOAT })).toEqual([-2, -(2 ** 31)]);
  await expect(run(cast, [2 ** 31], { from: FLOAT })).rejects.toThrow(OverflowError);

  const add = [node('Add', ['x', 'w'], 'y')];
  await expect(
    run(add, [1], { initializer: [{ name: 'w', dataType: INT64, int64Data: [2n ** 31n] }] }),
  ).rejects.toThrow(DTypeError);
  await expect(
    run(add, [1], { from: DOUBLE, initializer: [{ name: 'w', dataType: DOUBLE, doubleData: [1e300] }] }),
  ).rejects.toThrow(/does not fit f32/);

  // The end of its slice is the greatest i64, and needs no option.
  using sliced = await loadOnnx(device, Buffer.from(CASES['open slice'].model, 'base64'));
  expect((await sliced.run({ x: device.ones([2, 3, 4]) })).y.shape).toEqual([2, 2, 4]);
});
