import { CustosError, DTYPES } from '@custos/core';
import { checkLaunch, VALUE_TYPE, type DeclaredParameter, type DType, type RawKernel } from '@custos/core/backend';
import type { ModuleVariable, Signature } from './signature.js';

/** The dtypes that a uniform can take. The first four are its own types. */
const UNIFORM_DTYPES: readonly DType[] = ['f32', 'f16', 'i32', 'u32', 'bf16', 'i16', 'u16', 'i8', 'u8', 'bool'];

/** WGSL has no narrow integers and no `bool` in memory, so they arrive widened. */
export function uniformTypeOf(dtype: DType): DType {
  if (dtype === 'f16') return dtype;
  return dtype === 'bool' ? 'u32' : VALUE_TYPE[dtype];
}

function declared(variable: ModuleVariable | undefined, binding: number): DeclaredParameter {
  if (!variable) return { text: `no @binding(${binding})`, advice: 'number the bindings from 0, with no gap' };
  const { name, type, access } = variable;
  const text = `${name}: ${type}`;
  if (access === 'other') return { text };
  if (access !== 'uniform') return { text, buffers: DTYPES };
  const exact = UNIFORM_DTYPES.filter((dtype) => uniformTypeOf(dtype) === type);
  return { text, scalars: exact.length > 0 ? exact : UNIFORM_DTYPES };
}

/** Holds a launch against the source, and gives each argument's variable. */
export function variablesOf(kernel: RawKernel, signature: Signature, limits: GPUSupportedLimits): ModuleVariable[] {
  const used = signature.resources.filter((resource) => resource.used);
  const stray = used.find(({ group, binding }) => group !== 0 || !(binding < limits.maxBindingsPerBindGroup));
  if (stray) {
    throw new CustosError(
      `kernel ${kernel.name}: '${stray.name}' must have @group(0), and its argument's place as a plain number in @binding`,
    );
  }
  // Entry points of one source may each have their own variable at a binding.
  const all = [
    ...used,
    ...signature.resources.filter(({ group, binding }) => group === 0 && binding < limits.maxBindingsPerBindGroup),
  ];
  const countOf = (list: readonly ModuleVariable[]): number => Math.max(0, ...list.map(({ binding }) => binding + 1));
  const variables = Array.from({ length: countOf(all) }, (_, place) => all.find(({ binding }) => binding === place));
  checkLaunch(kernel, {
    parameters: variables.map(declared),
    leastArguments: countOf(used),
    fixedBlock: signature.groupSize,
    maxBlock: [limits.maxComputeWorkgroupSizeX, limits.maxComputeWorkgroupSizeY, limits.maxComputeWorkgroupSizeZ],
    maxThreads: limits.maxComputeInvocationsPerWorkgroup,
    maxGrid: (block) => block.map(() => limits.maxComputeWorkgroupsPerDimension),
    sharedBytes: [0, 0, 'WGSL has no dynamic shared memory; declare a var<workgroup> instead'],
  });
  return variables.slice(0, kernel.parameters.length) as ModuleVariable[];
}
