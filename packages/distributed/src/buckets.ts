/** Many small buffers travel as one. */
import { concat, type DeviceBuffer } from '@custos/core';
import { BYTES } from '@custos/core/backend';

/** From here on, a message of its own costs less than two copies. */
const ALONE_BYTES = 2 ** 20;
const BUCKET_BYTES = 2 ** 22;

/** The places of the buffers in each message. The last buffers go first, since a backward pass has their gradients first. */
function bucketsOf(buffers: readonly DeviceBuffer[]): number[][] {
  const buckets: number[][] = [];
  const open = new Map<string, { places: number[]; bytes: number }>();
  for (let place = buffers.length - 1; place >= 0; place--) {
    const { dtype, size } = buffers[place]!;
    const bytes = size * BYTES[dtype];
    if (bytes >= ALONE_BYTES) {
      buckets.push([place]);
      continue;
    }
    const bucket = open.get(dtype) ?? open.set(dtype, { places: [], bytes: 0 }).get(dtype)!;
    bucket.places.push(place);
    if ((bucket.bytes += bytes) >= BUCKET_BYTES && open.delete(dtype)) buckets.push(bucket.places);
  }
  return [...buckets, ...[...open.values()].map(({ places }) => places)];
}

/** What `send`, which works element by element, makes of each buffer. */
export function inBuckets(
  buffers: readonly DeviceBuffer[],
  send: (x: DeviceBuffer, message: number) => DeviceBuffer,
): DeviceBuffer[] {
  const results: DeviceBuffer[] = [];
  const buckets = bucketsOf(buffers);
  const received = buckets.map((places, message) =>
    send(
      places.length === 1 ? buffers[places[0]!]! : concat(places.map((place) => buffers[place]!.reshape([-1]))),
      message,
    ),
  );
  buckets.forEach((places, message) => {
    let start = 0;
    for (const place of places) {
      const { shape, size } = buffers[place]!;
      // A view would share its lifetime with the others.
      results[place] =
        places.length === 1
          ? received[message]!
          : received[message]!.slice([start, (start += size)])
              .reshape(shape)
              .clone();
    }
  });
  return results;
}
