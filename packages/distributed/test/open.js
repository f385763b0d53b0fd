// The device that a rank's first argument names.
import process from 'node:process';
const [backend = 'cpu', options = '{}'] = process.argv.slice(2);

export async function open() {
  // NCCL takes ranks with different host names for different machines, and so lets them share a card.
  if (backend === 'nccl') {
    const rank = process.env.OMPI_COMM_WORLD_RANK ?? process.env.PMI_RANK;
    Object.assign(process.env, { NCCL_HOSTID: `rank-${rank}`, NCCL_SOCKET_IFNAME: 'lo', NCCL_IB_DISABLE: '1' });
  }
  const module = await import(`../../${backend === 'nccl' ? 'cuda' : backend}/dist/index.js`);
  const name = { cpu: 'CPU', opencl: 'OpenCL', wgpu: 'WGPU', network: 'Network' }[backend] ?? 'CUDA';
  return module[name].open({ ...(backend === 'cpu' && { threads: 1 }), ...JSON.parse(options) });
}
