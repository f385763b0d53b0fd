import { optionsOf } from '@custos/core/backend';

/** Each call takes those of the others, so that one object can serve them all. */
const FILE_OPTIONS = ['format', 'keys', 'dtype', 'compress', 'metadata', 'snapshot'];

export function fileOptionsOf<Options extends object>(
  operation: string,
  options: Options | undefined,
): Partial<Options> {
  return optionsOf(operation, options, FILE_OPTIONS);
}
