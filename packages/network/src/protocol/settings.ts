/** Checks of the options that the client and the server both take. */
import { CustosError } from '@custos/core';

const MAX_TOKEN_LENGTH = 1024;
export const MIN_TIMEOUT_MS = 100;
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

export function checkToken(caller: string, token: unknown): void {
  if (typeof token !== 'string' || token.length === 0 || token.length > MAX_TOKEN_LENGTH) {
    throw new CustosError(`${caller}: the token must be a string of 1 to ${MAX_TOKEN_LENGTH} characters`);
  }
}

export function checkInteger(name: string, value: number, least: number, most = Number.MAX_SAFE_INTEGER): void {
  if (!Number.isInteger(value) || value < least || value > most) {
    const range = most === Number.MAX_SAFE_INTEGER ? `of at least ${least}` : `from ${least} to ${most}`;
    throw new CustosError(`${name} must be an integer ${range}, not ${String(value)}`);
  }
}

export function checkTimeout(name: string, value: number): void {
  checkInteger(name, value, MIN_TIMEOUT_MS, MAX_TIMEOUT_MS);
}
