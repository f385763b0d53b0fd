// What the stand-in driver has counted, in the order of its enum.
import { loadDriver } from '../../dist/driver.js';

const COUNTERS = [
  'liveBlocks',
  'instances',
  'patches',
  'graphLaunches',
  'managedBlocks',
  'launches',
  'recordsOnDefault',
  'waitsOnDefault',
];

export const count = (name) => loadDriver().attribute(0, 1000 + COUNTERS.indexOf(name));
