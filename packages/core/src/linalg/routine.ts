/** One routine of the `factorize` kind: as a kernel where the backend runs that, and else as plain operations. */
import { denseForm } from '../ir/form.js';
import { runsKind } from '../ir/kernel.js';
import { matrixShapesOf, type FactorizeKernel, type FactorizeSizes, type Routine } from '../ir/kinds/factorize.js';
import { allAxes, sizeOf } from '../ir/shape.js';
import { apply, defineOperation, Direct, memoFor, type Operation } from '../ops/operation.js';
import { PERMUTE, reshaped } from '../ops/views.js';
import { Step, type Sink } from '../steps/sink.js';
import { operandOf } from '../steps/step-builder.js';
import { firstRow, type View } from '../steps/view.js';
import { BY_OPERATIONS } from './by-operations.js';
import { batchOf, columnsOf, rowsOf, type Matrix } from './matrices.js';

/** Up to here, a matrix is factorised again sooner than its right sides are moved. */
const SMALL = 8;

const dtypeOfResult = ({ routine }: FactorizeSizes, place: number, a: View | Matrix): View['dtype'] =>
  routine === 'lu' && place === 1 ? 'i32' : a.dtype;

/** Where all the right sides have one matrix, they become its columns. */
function solveShared(sink: Sink, a: View, b: View, sizes: FactorizeSizes): View {
  const context = new Direct(sink);
  const [batch, n, k] = b.shape as [number, number, number];
  const swapped = (x: View): View => apply(context, PERMUTE, [x], [1, 0, 2]);
  const args = [reshaped(context, firstRow(a), [1, n, n]), reshaped(context, swapped(b), [1, n, batch * k])];
  return swapped(reshaped(context, lower(sink, args, { ...sizes, k: batch * k })[0]!, [n, batch, k]));
}

function lower(sink: Sink, args: readonly View[], sizes: FactorizeSizes): View[] {
  const [a, b] = args as [View, View?];
  const batch = a.shape[0]!;
  if (b && batch > 1 && a.form.strides[0] === 0 && sizes.n > SMALL) return [solveShared(sink, a, b, sizes)];
  const forms = matrixShapesOf(sizes)
    .slice(args.length)
    .map((shape, place) => denseForm(dtypeOfResult(sizes, place, a), [batch, ...shape]));
  const step = memoFor(sink.memo.path('factorize', sizes.routine, sizes.k), args).remember(() => {
    const operands = [...args.map(({ form }) => operandOf(form, false)), ...forms.map((form) => operandOf(form, true))];
    const kernel: FactorizeKernel = { kind: 'factorize', ...sizes, batch, operands };
    return new Step(sizes.routine, batch > 0 ? kernel : null, allAxes(operands.length), [], forms[0]!);
  });
  const results = forms.map((form) => sink.allocate(form));
  sink.run(step, [...args, ...results]);
  return results;
}

/** Its arguments have three axes. The functions that use it give the gradients, which need all of their results. */
const FACTORIZE: Operation<FactorizeSizes, readonly View[]> = defineOperation({
  name: 'factorize',
  lower: (sink, args, sizes) => lower(sink, args as readonly View[], sizes),
  gradient: null,
  batch({ context, args, size, forms, spread, again }, sizes) {
    const batch = size * forms[0]!.shape[0]!;
    const folded = args.map((_, place) => reshaped(context, spread(place), [batch, ...forms[place]!.shape.slice(1)]));
    return again(sizes, folded);
  },
});

/** The results that `FactorizeKernel` lists, for inputs with one batch shape, of any rank. They may be empty. */
export function runRoutine(routine: Routine, inputs: readonly Matrix[], k = 0): Matrix[] {
  const a = inputs[0]!;
  const { runtime, device } = a;
  const sizes = { routine, m: rowsOf(a), n: columnsOf(a), k };
  const [batch, shapes] = [batchOf(a), matrixShapesOf(sizes).slice(inputs.length)];
  if (inputs.some(({ size }) => size === 0)) {
    // What is not empty then is a Q or an order.
    return shapes.map(([rows, columns], place) => {
      const dtype = dtypeOfResult(sizes, place, a);
      const one = dtype === 'i32' ? device.arange(rows).unsqueeze(-1) : device.eye(rows, { columns, dtype });
      return one.broadcastTo([...batch, rows, columns]).clone() as Matrix;
    });
  }
  const flat = inputs.map((x) => x.reshape([sizeOf(batch), rowsOf(x), columnsOf(x)]));
  const results = runsKind(runtime.backend, 'factorize', a.dtype)
    ? runtime.settling((context) => {
        const views = flat.map((x) => runtime.use(routine, x));
        return apply(context, FACTORIZE, views, sizes).map((view) => runtime.own<Matrix>(view));
      })
    : BY_OPERATIONS[routine](flat as [Matrix, Matrix], k);
  return shapes.map((shape, place) => results[place]!.reshape([...batch, ...shape]));
}
