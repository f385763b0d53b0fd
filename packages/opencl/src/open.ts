import { chooseDevice } from '@custos/core/backend';
import { OpenCLBackend } from './backend.js';
import { findDevices } from './devices.js';

export function openBackend(index?: number): OpenCLBackend {
  return new OpenCLBackend(chooseDevice(findDevices(), index, 'CUSTOS_CL_DEVICE_IDX'));
}
