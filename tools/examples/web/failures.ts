import { DeviceLostError, DeviceUnavailableError, OutOfMemoryError } from '@custos/core';

export interface Notice {
  readonly message: string;
  /** Whether another attempt could end differently. */
  readonly mayRetry: boolean;
}

const lasting = (message: string): Notice => ({ message, mayRetry: false });
const passing = (message: string): Notice => ({ message, mayRetry: true });

/** What to tell a visitor. */
export function explain(error: unknown): Notice {
  if (!isSecureContext) return lasting('WebGPU needs a secure address.\nOpen this page over HTTPS, or from localhost.');
  if (!navigator.gpu) {
    return lasting(
      'This page needs WebGPU, which this browser does not offer.\nTry a recent Chrome, Edge, Firefox or Safari.',
    );
  }
  if (error instanceof DeviceUnavailableError) {
    return passing(
      'No graphics device could be opened.\nHardware acceleration may be turned off, or its driver too old.',
    );
  }
  if (error instanceof DeviceLostError) {
    return passing('The graphics device was lost.\nThat can happen after sleep, or when its driver restarts.');
  }
  if (error instanceof OutOfMemoryError)
    return passing('The graphics device is out of memory.\nClosing other tabs may help.');
  return passing("A fault in this page stopped it.\nThe browser's console has the details.");
}
