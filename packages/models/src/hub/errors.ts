import { CustosError } from '@custos/core';

/** Why a model could not be had. `'unavailable'` and `'damaged'` may pass, and have already been retried. */
export type HubFailure = 'no-model' | 'no-revision' | 'forbidden' | 'offline' | 'unavailable' | 'damaged';

/** A model that could not be found, downloaded or cached. */
export class HubError extends CustosError {
  override name = 'HubError';

  constructor(
    readonly reason: HubFailure,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}
