/** Second derivatives, `vmap` and control flow, against PyTorch's values; and the degenerate points. */
import { concat, jvp, stack, valueAndGrad, vmap, whileLoop } from '@custos/core';
import type { Device, DeviceBuffer, DType } from '@custos/core';
import { BOTH, fusedUnlessThorough, type Mode } from '../agree.js';
import { holds, Mismatch, same, show } from '../assert.js';
import type { Case } from '../context.js';
import { isFloat } from '../oracle/dtypes.js';
import { PYTORCH } from '../oracle/pytorch.js';
import { COMPLEX_OPERATIONS } from './complex-table.js';
import { FLOATS, group, test } from './define.js';
import { POINTS, slopesHold } from './degenerate-points.js';
import { buffersFor, OPERATIONS, PROGRAMS, type Row } from './operation-table.js';

export const TABLE = { ...OPERATIONS, ...PROGRAMS, ...COMPLEX_OPERATIONS };

/** `others` are the second lane, and the direction of the derivatives. The loss is a weighted sum of squares. */
function measured(
  [, run]: Row,
  inputs: DeviceBuffer[],
  others: DeviceBuffer[],
  isDifferentiable: boolean,
): Record<string, DeviceBuffer> {
  const batch = vmap(run)(...inputs.map((x, place) => stack([x, others[place]!])));
  if (!isDifferentiable) return { vmap: batch };
  const [at, direction] = [inputs, others].map((lane) => lane.filter((x) => isFloat(x.dtype))) as [
    DeviceBuffer[],
    DeviceBuffer[],
  ];
  const loss = (): DeviceBuffer => {
    const y = run(...inputs);
    return y.device
      .arange(1, y.size + 1, { dtype: y.dtype })
      .reshape(y.shape)
      .mul(y)
      .mul(y)
      .sum();
  };
  const { value, tangent } = jvp(() => valueAndGrad(loss, at).grads, at, direction);
  return {
    vmap: batch,
    gradient: concat(value, null),
    hessianTimes: concat(tangent, null),
    jvp: jvp(() => run(...inputs), at, direction).tangent,
  };
}

export async function agreesWithPyTorch(device: Device, name: string, dtype: DType, mode: Mode): Promise<void> {
  const [row, expected] = [TABLE[name]!, PYTORCH[name]!];
  const measure = (): Record<string, DeviceBuffer> => measured(row, inputs!, others!, 'gradient' in expected);
  const [inputs, others] = [0, 1].map((lane) => buffersFor(device, row, dtype, lane));
  using compiled = device.compile(measure);
  const found = (mode === 'eager' ? measure : compiled)();
  same(found.vmap!.shape, [2, ...expected.shape!], 'the shape');
  const tolerance = !isFloat(found.vmap!.dtype) ? 0 : dtype === 'f64' ? 1e-9 : 1e-5;
  for (const [what, buffer] of Object.entries(found)) {
    const [actual, values] = [Array.from((await buffer.read()) as Float32Array), expected[what]!];
    const allowed = tolerance * Math.max(1, ...values.map(Math.abs));
    if (actual.length !== values.length || !actual.every((value, i) => Math.abs(value - values[i]!) <= allowed))
      throw new Mismatch(`${dtype}, ${mode}, ${what}: got ${show(actual)}, expected ${show(values)}`);
  }
}

/** Software drivers take long over each kernel, so a plain run has these alone. */
const SOME_ROWS = [
  'take',
  'a recurrent network by scan',
  'a checkpointed block',
  'cond, with NaN in the branch not taken',
];
const SOME_POINTS = ['sigmoid', 'tanh', 'relu', 'gelu', 'pow', 'atan2', 'std, of equal values', 'logSumExp', 'softmax'];

export function transformationCases(thorough: boolean): Case[] {
  const points = Object.entries(POINTS).filter(([name]) => thorough || SOME_POINTS.includes(name));
  return group('transformations', [
    (thorough ? Object.keys(TABLE) : SOME_ROWS).map((name) =>
      test(`second derivatives and vmap of ${name}`, async (context) => {
        for (const mode of name === 'take' ? BOTH : fusedUnlessThorough(context))
          await agreesWithPyTorch(context.device, name, 'f32', mode);
      }),
    ),
    (thorough ? FLOATS : (['f32'] as const)).map((dtype) =>
      test(`gradients of ${dtype} at degenerate points`, async (context) => {
        context.needDTypes(dtype);
        for (const mode of fusedUnlessThorough(context)) await slopesHold(context.device, points, dtype, mode);
      }),
    ),
    test('whileLoop stops where a plain loop does, and reads nothing past that', async ({ device }) => {
      const next = device.from([2, 9, 3, 4, 1], { dtype: 'i32' });
      const step = (at: DeviceBuffer): DeviceBuffer => next.take(at);
      using compiled = device.compile(step);
      for (const body of [step, compiled]) {
        const { state, steps } = await whileLoop<DeviceBuffer>(
          (at) => at.lt(5),
          body,
          device.zeros([], { dtype: 'i32' }),
        );
        same(steps, 5, 'the steps');
        await holds(state, [9]);
      }
    }),
  ]);
}
