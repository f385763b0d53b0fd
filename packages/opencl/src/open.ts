import { DeviceUnavailableError } from '@custos/core';
import { chooseDevice } from '@custos/core/backend';
import { OpenCLBackend } from './backend.js';
import { isPocl } from './capabilities.js';
import { findDevices } from './devices.js';
import { poclCacheFault } from './pocl.js';

export function openBackend(index?: number): OpenCLBackend {
  const device = chooseDevice(findDevices(), index, 'CUSTOS_CL_DEVICE_IDX');
  const fault = isPocl(device.facts) && poclCacheFault();
  if (fault) throw new DeviceUnavailableError(`OpenCL: ${fault}`);
  return new OpenCLBackend(device);
}
