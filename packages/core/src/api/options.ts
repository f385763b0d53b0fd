import { CustosError } from '../ir/errors.js';

const NONE = Object.freeze({});

/** Refuses a bare value in the place of the options, as in `sum(0, true)`, which would go unnoticed. */
export function optionsOf<Options extends object>(op: string, options: Options | undefined): Partial<Options> {
  if (options === undefined || options === null) return NONE;
  if (typeof options === 'object' && !Array.isArray(options)) return options;
  const given = Array.isArray(options) ? 'an array' : String(options);
  throw new CustosError(`${op}: the options are an object, as in { name: value }, not ${given}`);
}
