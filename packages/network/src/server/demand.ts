import { ProtocolError } from '../protocol/wire.js';

/** `rule` says what must hold. It never quotes a client's text. */
export function demand(condition: boolean, rule: string): asserts condition {
  if (!condition) throw new ProtocolError(rule);
}
