/** Subgroup matrices, by which Dawn reaches a GPU's tensor cores. They are experimental, so their syntax is tried first. */
import type { Dialect } from '@custos/core/backend';
import { compiles } from '../language-probe.js';

export const MATRIX_FEATURE = 'chromium-experimental-subgroup-matrix' as GPUFeatureName;

/** One instruction adds the product of `M × K` and `K × N` halves to `M × N` sums in `f32`. */
export interface MatrixUnit {
  readonly M: number;
  readonly N: number;
  readonly K: number;
}

interface MatrixConfig extends MatrixUnit {
  readonly componentType: string;
  readonly resultComponentType: string;
}

const DIRECTIVES = `enable f16;
enable chromium_experimental_subgroup_matrix;
diagnostic(off, chromium.subgroup_matrix_uniformity);
`;

export function matrixTypes({ M, N, K }: MatrixUnit): Record<'left' | 'right' | 'result', string> {
  return {
    left: `subgroup_matrix_left<f16, ${K}, ${M}>`,
    right: `subgroup_matrix_right<f16, ${N}, ${K}>`,
    result: `subgroup_matrix_result<f32, ${N}, ${M}>`,
  };
}

/** Its kernels have the thread's `subgroup`, a `u32`. */
export function withMatrices(dialect: Dialect): Dialect {
  return { ...dialect, module: (parts) => DIRECTIVES + dialect.module({ ...parts, usesSubgroups: true }) };
}

/** The largest unit whose sides are 8 or 16. */
export async function findMatrixUnit(device: GPUDevice, info: object): Promise<MatrixUnit | undefined> {
  if (!device.features.has(MATRIX_FEATURE) || !device.features.has('shader-f16')) return undefined;
  const { subgroupMatrixConfigs = [] } = info as { subgroupMatrixConfigs?: Iterable<MatrixConfig> };
  const [unit] = [...subgroupMatrixConfigs]
    .filter(({ componentType, resultComponentType }) => componentType === 'f16' && resultComponentType === 'f32')
    .filter(({ M, N, K }) => [M, N, K].every((side) => side === 8 || side === 16))
    .sort((a, b) => b.M * b.N * b.K - a.M * a.N * a.K);
  if (!unit) return undefined;
  const source = `${DIRECTIVES}var<workgroup> s: array<vec4u, 64>;
fn probe() { _ = subgroupMatrixLoad<${matrixTypes(unit).left}, row_major>(&s, 0u, 3u); }`;
  return (await compiles(device, source)) ? { M: unit.M, N: unit.N, K: unit.K } : undefined;
}
