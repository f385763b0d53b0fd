/** Clusters the MNIST test digits by their pixels alone, and shows which digit each cluster gathered. */
import { describe, openBestDevice } from '../best-device.js';
import { CLASSES, loadDigits } from '../mnist/data.js';
import { kMeans } from './kmeans.js';

const CLUSTERS = 16;

using device = await openBestDevice();
const digits = await loadDigits(device, 'test');

const start = performance.now();
const { labels, inertia } = kMeans(digits.images.div(255), CLUSTERS, 30);
const error = await inertia.item();
const seconds = (performance.now() - start) / 1000;

const tally = labels.oneHot(CLUSTERS).T.matmul(digits.labels.oneHot(CLASSES));
const [sizes, commonest, hits] = await Promise.all([tally.sum(1).read(), tally.argmax(1).read(), tally.max(1).read()]);
console.table(
  Array.from(sizes, (size, i) => ({ size, digit: commonest[i], 'its share, %': Math.round((100 * hits[i]!) / size) })),
);
console.log(`mean squared distance ${error.toFixed(2)}, in ${seconds.toFixed(2)} seconds on ${describe(device)}`);
