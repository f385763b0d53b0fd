import { CustosError, FormatError } from '@custos/core';
import { messageOf } from '@custos/core/backend';
import { bytesOf } from '#host';
import { checkFileName, type Files, type LocalFile } from '../hub/files.js';
import { openFiles } from '../hub/open.js';
import { loadOptionsOf, type LoadOptions } from './options.js';

/** Some times the largest tokenizer's. */
const MAX_TEXT_BYTES = 2 ** 27;

const PYTHON_NUMBERS: Readonly<Record<string, string>> = { Infinity: '1e999', NaN: 'null' };

/** Python writes numbers that JSON lacks, as in `"model_max_length": Infinity`. */
function withoutPythonNumbers(text: string): string {
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"?|Infinity|NaN/g, (found) => PYTHON_NUMBERS[found] ?? found);
}

/** The files of one model, from a folder or one commit on the Hub. */
export class Source {
  private constructor(
    /** As the user gave it, for messages. */
    readonly name: string,
    readonly options: LoadOptions,
    private readonly files: Files,
  ) {}

  /** Checks the options. `operation` names the caller in errors. */
  static async open(operation: string, source: string | URL, given?: LoadOptions): Promise<Source> {
    const options = loadOptionsOf(operation, given);
    if (source === '' || (typeof source !== 'string' && !(source instanceof URL)))
      throw new CustosError(
        `${operation}: needs a name on the Hub or a folder, as in ${operation}(device, 'org/name')`,
      );
    options.signal?.throwIfAborted();
    return new Source(String(source), options, await openFiles(source, options));
  }

  /** For a model on the Hub: opens the same commit, without this load's signal and listener. */
  get reopen(): (() => Promise<Source>) | undefined {
    const [{ pinned }, { fetch }] = [this.files, this.options];
    return pinned && (() => Source.open('saveModel', pinned.name, { revision: pinned.revision, fetch }));
  }

  async optionalFile(file: string): Promise<LocalFile | undefined> {
    checkFileName(file);
    this.options.signal?.throwIfAborted();
    return this.files.get(file);
  }

  async file(file: string): Promise<LocalFile> {
    return (await this.optionalFile(file)) ?? this.missing(file);
  }

  async optionalBytes(file: string): Promise<Uint8Array | undefined> {
    const local = await this.optionalFile(file);
    if (local === undefined) return undefined;
    const bytes = await bytesOf(local, MAX_TEXT_BYTES);
    if (!bytes) throw new FormatError(`${this.name}: ${file} is over the limit of ${MAX_TEXT_BYTES} bytes`);
    return bytes;
  }

  async optionalText(file: string): Promise<string | undefined> {
    const bytes = await this.optionalBytes(file);
    if (!bytes) return undefined;
    const text = new TextDecoder().decode(bytes);
    if (text.startsWith('version https://git-lfs'))
      throw new FormatError(`${this.name}: ${file} is a Git LFS pointer, not the file: run git lfs pull`);
    // As Python reads text. A chat template that was saved on Windows would give other tokens.
    return text.replace(/\r\n?/g, '\n');
  }

  async text(file: string): Promise<string> {
    return (await this.optionalText(file)) ?? this.missing(file);
  }

  async optionalJson<T = Record<string, unknown>>(file: string): Promise<T | undefined> {
    const text = await this.optionalText(file);
    if (text === undefined) return undefined;
    try {
      const value: unknown = JSON.parse(file.endsWith('config.json') ? withoutPythonNumbers(text) : text);
      if (typeof value !== 'object' || value === null) throw new Error('it holds no object');
      return value as T;
    } catch (error) {
      throw new FormatError(`${this.name}: ${file} is not valid JSON: ${messageOf(error)}`);
    }
  }

  async json<T = Record<string, unknown>>(file: string): Promise<T> {
    return (await this.optionalJson<T>(file)) ?? this.missing(file);
  }

  /** Says that the weights are all here. */
  async settle(): Promise<void> {
    await this.files.settle?.();
  }

  missing(file: string, advice: string = ''): never {
    throw this.files.lacks?.(file) ?? new FormatError(`${this.name} has no ${file}${advice}`);
  }
}
