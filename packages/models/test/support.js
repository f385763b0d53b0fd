import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, URL } from 'node:url';
import { valueAndGrad } from '@custos/core';
import { load } from '@custos/io';

export const FIXTURES = fileURLToPath(new URL('fixtures', import.meta.url));

/** The checkpoints that fixtures/reference.py wrote. */
export const CHECKPOINTS = readdirSync(FIXTURES).filter((name) =>
  existsSync(join(FIXTURES, name, 'expected.safetensors')),
);

export const part = (record, prefix) =>
  Object.fromEntries(
    Object.entries(record).flatMap(([key, value]) =>
      key.startsWith(prefix) ? [[key.slice(prefix.length), value]] : [],
    ),
  );

/** The greatest difference, over the greatest expected magnitude or `least`. NaN if there is one. */
export function errorOf(actual, expected, least = 1e-30) {
  if (actual.length !== expected.length) return Infinity;
  const greatest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  return greatest(Array.from(expected, (value, i) => actual[i] - value)) / Math.max(greatest(expected), least);
}

/** A model's errors against a fixture: of the output, and with `gradients` of each of those and each running statistic. */
export function errorsOf(model, name, { compiled = false, gradients = true, dtype } = {}) {
  const { device } = model;
  return device.task(async () => {
    const expected = await load(device, join(FIXTURES, name, 'expected.safetensors'));
    const [inputs, statistics] = [part(expected, 'input.'), part(expected, 'state.')];
    const training = Object.keys(statistics).length > 0;
    const forward = () => {
      const { logits, lastHiddenState } = model.forward(inputs, { training, dtype });
      const output = (logits ?? lastHiddenState).cast('f32');
      return { value: output.mul(expected.cotangent).sum(), aux: output };
    };
    const run = () => (gradients ? valueAndGrad(forward, model.parameters()) : forward());
    const step = compiled ? device.compile(run) : run;
    await step.prepare?.();
    const { aux, grads } = step();
    step.dispose?.();

    const error = async (actual, wanted, least) =>
      String(actual?.shape) === String(wanted?.shape)
        ? errorOf(await actual.cast('f32').read(), await wanted.read(), least)
        : Infinity;
    // What a model gives for padding is its own affair.
    const counts = expected.cotangent.ne(0).cast('f32');
    const errors = { output: await error(aux.mul(counts), expected.output.mul(counts)) };
    if (!gradients) return errors;
    const [wanted, found] = [
      { ...part(expected, 'grad.'), ...statistics },
      { ...model.state(), ...grads },
    ];
    // Some gradients, such as that of the keys' bias, are zero but for the rounding of far larger terms.
    const sizes = await Promise.all(Object.values(wanted).map((values) => values.abs().max().item()));
    const least = Math.max(...sizes) / 50;
    for (const key of Object.keys({ ...wanted, ...grads })) errors[key] = await error(found[key], wanted[key], least);
    return errors;
  });
}

/** The same as `picture` in fixtures/reference.py. */
export function picture(width, height, channels = 3) {
  const data = Uint8Array.from({ length: width * height * channels }, (_, place) => {
    const [channel, x, y] = [
      place % channels,
      Math.floor(place / channels) % width,
      Math.floor(place / channels / width),
    ];
    return (Math.floor(x / 3) + Math.floor(y / 2)) % 3 > 0 ? (x * x * (channel + 2) + y * (x + 31 * channel)) % 251 : 0;
  });
  return { data, width, height };
}

/** The same as `sound` in fixtures/make_whisper.py. */
export function tone(length, seed) {
  return Float32Array.from({ length }, (_, i) => {
    const t = i / 16000;
    return Math.sin(2 * Math.PI * (900 * seed * t + 60 * Math.sin(9 * t + seed))) * Math.sin(5 * t) ** 2;
  });
}
