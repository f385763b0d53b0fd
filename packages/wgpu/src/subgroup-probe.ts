const SOURCE = `
enable subgroups;
requires subgroup_id;
@compute @workgroup_size(1) fn probe(@builtin(subgroup_id) id: u32) {}`;

/**
 * WGSL promises no relation between a thread's `local_invocation_index` and its place in a subgroup, so kernels that
 * shuffle number their threads by `subgroup_id`. A device does not tell whether its compiler has that.
 */
export async function numbersSubgroups(device: GPUDevice): Promise<boolean> {
  if (!device.features.has('subgroups')) return false;
  device.pushErrorScope('validation');
  device.createShaderModule({ code: SOURCE });
  return device.popErrorScope().then(
    (error) => !error,
    // The device is lost, which its first use reports.
    () => false,
  );
}
