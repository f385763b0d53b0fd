import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import { CPU } from '@custos/cpu';
import { ModelProtoSchema, TensorProtoSchema } from 'onnx-buf';
import { afterAll } from 'vitest';
import { loadOnnx } from '../dist/index.js';
import { locateTensor, upload } from '../dist/tensors.js';

export const device = await CPU.open({ threads: 1 });
afterAll(() => device.dispose());

/** From make_cases.py. */
export const CASES = JSON.parse(
  gunzipSync(readFileSync(new URL('fixtures/cases.json.gz', import.meta.url))).toString(),
);

async function buffersOf(tensors) {
  const entries = Object.entries(tensors).map(async ([name, text]) => {
    const { dtype, shape, read } = await locateTensor(fromBinary(TensorProtoSchema, Buffer.from(text, 'base64')));
    return [name, upload(device, { dtype, shape, values: await read() }, false)];
  });
  return Object.fromEntries(await Promise.all(entries));
}

export async function loadCase(name) {
  const { model, feeds, expected } = CASES[name];
  return {
    model: await loadOnnx(device, Buffer.from(model, 'base64')),
    feeds: await buffersOf(feeds),
    expected: await buffersOf(expected),
  };
}

export const [FLOAT, INT32, INT64, STRING, BOOL, DOUBLE] = [1, 6, 7, 8, 9, 11];

export function value(name, elemType = FLOAT, lengths = undefined) {
  const dim = lengths?.map((length) => ({
    value:
      typeof length === 'string' ? { case: 'dimParam', value: length } : { case: 'dimValue', value: BigInt(length) },
  }));
  return { name, type: { value: { case: 'tensorType', value: { elemType, shape: dim && { dim } } } } };
}

export const node = (opType, input, output, rest = {}) => ({ opType, input, output: [output].flat(), ...rest });

/** By default from `x` to `y`. */
export function modelOf(graph, rest = {}) {
  const opsetImport = [{ version: 17n }, { domain: 'local', version: 1n }];
  const whole = {
    irVersion: 10n,
    opsetImport,
    graph: { input: [value('x')], output: [value('y')], ...graph },
    ...rest,
  };
  return toBinary(ModelProtoSchema, create(ModelProtoSchema, whole));
}
