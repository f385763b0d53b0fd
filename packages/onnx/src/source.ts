/** From a path, bytes or a Blob to the parsed file and its external data. */
import { fromBinary } from '@bufbuild/protobuf';
import { CustosError, FormatError } from '@custos/core';
import { messageOf, tagOf } from '@custos/core/backend';
import { ModelProtoSchema, type ModelProto } from 'onnx-buf';
import { openBeside, openFile } from '#files';
import { quoted } from './errors.js';
import type { OnnxSource } from './types.js';

export interface Bytes {
  readonly size: number;
  read(offset: number, length: number): Promise<Uint8Array>;
}

export type OpenExternal = (location: string) => Promise<Bytes>;

const MAX_PROTOBUF = 2 ** 31;

function isPath(source: unknown): source is string | URL {
  return typeof source === 'string' || tagOf(source) === 'URL';
}

async function openBytes(source: OnnxSource): Promise<Bytes> {
  if (isPath(source)) return openFile(source);
  if (['Blob', 'File'].includes(tagOf(source))) {
    const blob = source as Blob;
    return {
      size: blob.size,
      read: async (offset, length) => new Uint8Array(await blob.slice(offset, offset + length).arrayBuffer()),
    };
  }
  if (!ArrayBuffer.isView(source) && !tagOf(source).endsWith('ArrayBuffer'))
    throw new CustosError('a source must be a path, a file: URL, a Uint8Array, an ArrayBuffer or a Blob');
  const all = ArrayBuffer.isView(source)
    ? new Uint8Array(source.buffer, source.byteOffset, source.byteLength)
    : new Uint8Array(source as ArrayBuffer);
  return { size: all.length, read: async (offset, length) => all.subarray(offset, offset + length) };
}

export async function readModel(source: OnnxSource): Promise<ModelProto> {
  const file = await openBytes(source);
  if (file.size >= MAX_PROTOBUF)
    throw new FormatError(`an ONNX file has less than 2 GiB, and this has ${file.size} bytes`);
  const bytes = await file.read(0, file.size);
  if (new TextDecoder().decode(bytes.subarray(0, 100)).includes('git-lfs.github.com'))
    throw new FormatError('this is a Git LFS pointer, and not the model. Run `git lfs pull`');
  try {
    const model = fromBinary(ModelProtoSchema, bytes, { readUnknownFields: false });
    if (!model.graph) throw new Error('it has no graph');
    return model;
  } catch (error) {
    throw new FormatError(`this is no ONNX model, or it is damaged: ${messageOf(error)}`, { cause: error });
  }
}

export function externalDataOf(source: OnnxSource, given: Readonly<Record<string, OnnxSource>>): OpenExternal {
  return async (location) => {
    if (Object.hasOwn(given, location)) return openBytes(given[location]!);
    if (isPath(source)) return openBeside(source, location);
    throw new CustosError(`it lies in another file. Pass that as { externalData: { ${quoted(location)}: bytes } }`);
  };
}
