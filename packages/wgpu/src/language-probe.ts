/** A device does not tell which parts of WGSL its compiler has, so it is given a kernel that needs each. */
export async function compiles(device: GPUDevice, code: string): Promise<boolean> {
  device.pushErrorScope('validation');
  device.createShaderModule({ code });
  return device.popErrorScope().then(
    (error) => !error,
    // The device is lost, which its first use reports.
    () => false,
  );
}

const SUBGROUP_ID = `
enable subgroups;
requires subgroup_id;
@compute @workgroup_size(1) fn probe(@builtin(subgroup_id) id: u32) {}`;

/**
 * WGSL promises no relation between a thread's `local_invocation_index` and its place in a subgroup, so kernels that
 * shuffle number their threads by `subgroup_id`.
 */
export async function numbersSubgroups(device: GPUDevice): Promise<boolean> {
  return device.features.has('subgroups') && compiles(device, SUBGROUP_ID);
}

export function hasPackedDot(device: GPUDevice): Promise<boolean> {
  return compiles(device, 'fn probe(a: u32) -> i32 { return dot4I8Packed(a, a); }');
}
