import { CustosError, DeviceError, DeviceLostError, OutOfMemoryError } from '@custos/core';
import { codeOf, messageOf } from '@custos/core/backend';

const NO_ROOM = ['CL_MEM_OBJECT_ALLOCATION_FAILURE', 'CL_OUT_OF_HOST_MEMORY'];
/** Our queue and context are valid while we hold them, unless a fault has made the driver drop them. */
const LOST = ['QUEUED_WORK_FAILED', 'CL_INVALID_COMMAND_QUEUE', 'CL_INVALID_CONTEXT', 'CL_DEVICE_NOT_AVAILABLE'];

/** Our own error for one that the addon threw. */
export function translate(error: unknown): CustosError {
  if (error instanceof CustosError) return error;
  const message = `OpenCL: ${messageOf(error)}`;
  if (NO_ROOM.includes(codeOf(error) ?? '')) return new OutOfMemoryError(message);
  if (LOST.includes(codeOf(error) ?? '')) return new DeviceLostError(`${message}. The device is lost`);
  return new DeviceError(message);
}
