/** The schemas that both directions share. */
import { DTYPES } from '@custos/core';
import * as v from 'valibot';
import { ProtocolError } from './wire.js';

export const integer = v.custom<number>(Number.isSafeInteger, 'expected a safe integer');
export const natural = v.custom<number>(
  (value) => Number.isSafeInteger(value) && (value as number) >= 0,
  'expected an integer that is not negative',
);
export const positive = v.custom<number>(
  (value) => Number.isSafeInteger(value) && (value as number) > 0,
  'expected a positive integer',
);
export const dtype = v.picklist(DTYPES, 'expected a dtype');
export const bytes: v.GenericSchema<Uint8Array> = v.instance(Uint8Array, 'expected a byte string');

type Schemas = Readonly<Record<string, v.GenericSchema>>;

/** An item is an array whose first entry names its schema. */
export function parseItem<S extends Schemas>(schemas: S, item: unknown): v.InferOutput<S[keyof S]> {
  const name: unknown = Array.isArray(item) ? item[0] : undefined;
  if (typeof name !== 'string' || !Object.hasOwn(schemas, name)) {
    throw new ProtocolError(`an item is none of: ${Object.keys(schemas).join(', ')}`);
  }
  // The default messages quote the input, which must stay out of logs.
  const result = v.safeParse(schemas[name]!, item, {
    abortEarly: true,
    message: (issue) => `expected ${issue.expected ?? issue.type}`,
  });
  if (result.success) return result.output;
  const [issue] = result.issues;
  // An unknown key is the peer's own text, so it is shown only if it looks like a name.
  const path = issue.path?.map(({ key }) => (/^\w{1,40}$/.test(String(key)) ? key : '?')).join('.');
  const problem = issue.expected === 'never' ? 'there is no such field' : issue.message;
  throw new ProtocolError(`${name}: field ${path ?? 0}: ${problem}`);
}
