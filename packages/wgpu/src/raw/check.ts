import { CustosError, DTypeError, ShapeError } from '@custos/core';
import { VALUE_TYPE, type DType, type RawKernel, type RawParameter } from '@custos/core/backend';
import type { ModuleVariable, Signature } from './signature.js';

/** The scalar types that a uniform can have. */
const UNIFORM_TYPES: readonly string[] = ['f32', 'f16', 'i32', 'u32'];

/** WGSL has no narrow integers and no `bool` in memory, so they arrive widened. */
export function uniformTypeOf(dtype: DType): string {
  if (dtype === 'f16') return dtype;
  return dtype === 'bool' ? 'u32' : VALUE_TYPE[dtype];
}

function checkGeometry(kernel: RawKernel, signature: Signature, maxGroups: number, label: string): void {
  const { grid, block } = kernel;
  if (grid.some((count) => count > maxGroups)) {
    throw new ShapeError(`${label}: the grid [${grid.join(', ')}] has over ${maxGroups} blocks along an axis`);
  }
  if (block?.some((size, axis) => size !== (signature.groupSize[axis] ?? size))) {
    const declared = signature.groupSize.map((size) => size ?? '…').join(', ');
    throw new ShapeError(`${label}: the block [${block.join(', ')}] differs from its @workgroup_size(${declared})`);
  }
  if (kernel.sharedBytes > 0) {
    throw new CustosError(`${label}: WGSL has no dynamic shared memory; declare a var<workgroup> instead`);
  }
}

function checkKind(parameter: RawParameter, resource: ModuleVariable, label: string): void {
  const argument = `${label}: argument ${resource.binding} ('${resource.name}')`;
  if (parameter.kind === 'resource' || resource.access === 'other') {
    throw new DTypeError(`${argument} is a texture or sampler, and WGSL kernels take only buffers and scalars`);
  }
  if (parameter.kind === 'buffer') {
    if (resource.access === 'uniform')
      throw new DTypeError(`${argument} is a uniform, which takes a scalar, not a buffer`);
    return;
  }
  if (resource.access !== 'uniform') throw new DTypeError(`${argument} is storage, which takes a buffer, not a scalar`);
  const given = uniformTypeOf(parameter.dtype);
  if (!UNIFORM_TYPES.includes(given)) throw new DTypeError(`${argument}: WGSL has no ${given}`);
  if (given !== resource.type && UNIFORM_TYPES.includes(resource.type)) {
    throw new DTypeError(`${argument} is ${resource.type}, but the scalar is ${parameter.dtype}`);
  }
}

/** Holds a launch against the source, and gives each argument's declaration. */
export function checkLaunch(kernel: RawKernel, signature: Signature, maxGroups: number): ModuleVariable[] {
  const label = `kernel '${kernel.name}'`;
  checkGeometry(kernel, signature, maxGroups, label);
  const used = signature.resources.filter((resource) => resource.used);
  const stray = used.find(({ group, binding }) => group !== 0 || Number.isNaN(binding));
  if (stray) throw new CustosError(`${label}: '${stray.name}' must have @group(0) and a plain number as its @binding`);

  // Entry points of one source may each have their own variable at a binding.
  const declared = [...used, ...signature.resources.filter(({ group }) => group === 0)];
  const least = Math.max(0, ...used.map(({ binding }) => binding + 1));
  const most = Math.max(0, ...declared.map(({ binding }) => binding + 1 || 0));
  const count = kernel.parameters.length;
  if (count < least || count > most) {
    throw new CustosError(`${label} takes ${count < least ? least : most} arguments, but was given ${count}`);
  }
  return kernel.parameters.map((parameter, argument) => {
    const resource = declared.find(({ binding }) => binding === argument);
    if (!resource) throw new CustosError(`${label}: argument ${argument} has no @binding(${argument}) in the source`);
    checkKind(parameter, resource, label);
    return resource;
  });
}
