/**
 * The bundles that the templates run in one launch:
 * - Small maps and scatters that leave each other's memory alone, each in groups of its own.
 * - Products of one row with several matrices, and the map or normalisation that computes the row (`vector-pass.ts`).
 */
import { partsOf, type Bundle, type BundlePart } from '../../ir/bundle.js';
import { withoutFaultWords } from '../../ir/checks.js';
import { codeSizeOf } from '../../ir/code-size.js';
import { operandSpans } from '../../ir/footprint.js';
import { kindOf, type Kernel, type MapKernel, type ScatterKernel } from '../../ir/kernel.js';
import type { Limits } from '../contract.js';
import { PassBuilder, type PlanContext } from './builder.js';
import { writeElementwise } from './elementwise.js';
import { groupSizeOf, product } from './geometry.js';
import { mapWork } from './map.js';
import type { GpuPlan, GpuTarget } from './plan.js';
import { scatterWork } from './scatter.js';
import { TUNING } from './tuning.js';
import { chooseVectorLayout } from './vector-layout.js';
import { planVectorProducts } from './vector-pass.js';
import { vectorProductsOf } from './vector-products.js';

const MOST_PARTS = 4;
/** A shorter row leaves most of a group idle. */
const SHORTEST_LONE_ROW = 256;

function isSmall(kernel: Kernel): kernel is MapKernel | ScatterKernel {
  return (
    (kernel.kind === 'map' || kernel.kind === 'scatter') &&
    product(kernel.shape) <= TUNING.bundledElements &&
    codeSizeOf(kernel.nodes) <= TUNING.unrolledCost / MOST_PARTS &&
    operandSpans(kernel).every(({ first, last }) => last - first < 2 ** 31)
  );
}

function standsSideBySide(bundle: Bundle): boolean {
  const { parts, operands, memories } = bundle;
  const owners = parts.flatMap((kernel, part) => kernel.operands.map(() => part));
  const isOwn = (operand: number): boolean =>
    memories.every((memory, other) => memory !== memories[operand] || owners[other] === owners[operand]);
  return parts.every(isSmall) && operands.every(({ written }, operand) => !written || isOwn(operand));
}

/** For `Backend.bundles`. */
export function fitsOneLaunch(bundle: Bundle, target: GpuTarget, limits: Limits): boolean {
  const { parts, buffers } = bundle;
  const bindings = new Set(buffers).size - parts.filter((kernel) => 'faults' in kernel).length;
  const scalars = parts.flatMap((kernel) => kindOf(kernel).scalarTypes(kernel)).length;
  const isWithinLimits =
    bindings <= limits.operands && buffers.length <= 2 * limits.operands && scalars <= limits.scalars;
  if (parts.length > MOST_PARTS || !isWithinLimits) return false;
  if (standsSideBySide(bundle)) return true;
  const products = vectorProductsOf(bundle);
  return products !== undefined && chooseVectorLayout(products, target) !== undefined;
}

export function planBundle(bundle: Bundle, outer: PlanContext): GpuPlan {
  const context = { ...outer, buffers: bundle.buffers };
  const products = vectorProductsOf(bundle);
  if (products)
    return planVectorProducts(bundle, products, chooseVectorLayout(products, context.target, true)!, context);
  const groupSize = groupSizeOf(context.target, TUNING.mapGroup);
  const builder = new PassBuilder(context, { name: 'bundle', groupSize, operands: bundle.operands });
  const write = (part: BundlePart<MapKernel | ScatterKernel>): void => {
    const kernel = withoutFaultWords(part.kernel);
    writeElementwise(builder, kernel, kernel.kind === 'map' ? mapWork(kernel, context) : scatterWork(kernel), 1);
  };
  builder.sideBySide(
    partsOf(bundle).map(
      (part) => () => builder.within(part, () => write(part as BundlePart<MapKernel | ScatterKernel>)),
    ),
  );
  return { passes: [builder.finish()], scratchBytes: 0 };
}

/** The same template serves a kernel by itself, where subgroups can add its sums. */
export function planLoneVectorProduct(kernel: Kernel, context: PlanContext): GpuPlan | undefined {
  const products = context.target.subgroupSize > 0 ? vectorProductsOf(kernel) : undefined;
  if (!products || products.strands[0]![0]!.k < SHORTEST_LONE_ROW) return undefined;
  const layout = chooseVectorLayout(products, context.target);
  return layout && planVectorProducts(kernel, products, layout, context);
}
