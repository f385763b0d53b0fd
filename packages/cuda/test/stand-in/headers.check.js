// The real NVRTC compiles users' kernels that include the toolkit's headers.
import assert from 'node:assert/strict';
import { ONE_THREAD, withDevice } from '../support.js';

const USES = {
  'cooperative_groups.h': 'x[cooperative_groups::this_thread_block().thread_rank()] = 1;',
  'cub/block/block_reduce.cuh': '*x = cub::BlockReduce<float, 1>().Sum(*x);',
  'cuda/std/limits': '*x = cuda::std::numeric_limits<float>::max();',
};

for (const [header, statement] of Object.entries(USES)) {
  withDevice(`<${header}> is found`, (device) => {
    const source = `#include <${header}>\n__global__ void f(float* x) { ${statement} }`;
    device.kernel(source, { name: 'f' }).launch([device.empty([1])], ONE_THREAD);
    assert.equal(device.stats().compiles, 1);
  });
}
