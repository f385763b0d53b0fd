// Wrapped memory on the stand-in driver, which runs no kernel but counts what it is asked for.
import assert from 'node:assert/strict';
import { allocate, free } from '../owner.js';
import { withDevice } from '../support.js';
import '../wrap-checks.js';
import { count } from './counters.js';

function counted(names, run) {
  const before = names.map(count);
  run();
  return names.map((name, i) => count(name) - before[i]);
}

withDevice('work on wrapped memory starts at the call, between two fences with the default stream', (device) => {
  const address = allocate(64);
  const [x, own] = [device.wrap(device.ptrOf(address, 16, 'f32')), device.empty([16])];
  const step = device.compile((y) => y.sub(y.max()).cumsum());
  const work = (run) => counted(['recordsOnDefault', 'launches', 'graphLaunches', 'waitsOnDefault'], run);
  assert.deepEqual(
    work(() => x.add(x)),
    [1, 1, 0, 1],
  );
  assert.deepEqual(
    work(() => step(x)),
    [1, 0, 1, 1],
  );
  assert.deepEqual(
    work(() => x.write(new Float32Array(16))),
    [1, 0, 0, 1],
  );
  assert.deepEqual(
    work(() => step(own)),
    [0, 0, 1, 0],
  );
  free(address);
});

withDevice('wrappers in one allocation alias, so a copy between them goes through a buffer', (device) => {
  const [address, apart] = [allocate(64), allocate(64)];
  const [a, b, c] = [address, address + 4n, apart].map((at) => device.wrap(device.ptrOf(at, 8, 'f32')));
  assert.deepEqual(
    counted(['launches'], () => b.assign(a)),
    [2],
  );
  assert.deepEqual(
    counted(['launches'], () => c.assign(a)),
    [1],
  );
  [address, apart].forEach(free);
});
