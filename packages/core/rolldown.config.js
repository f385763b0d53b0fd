// Node spends about half a millisecond on each module that it loads, so core's are joined into three.
export default {
  input: ['build/index.js', 'build/backend.js'],
  platform: 'neutral',
  output: { dir: 'dist', chunkFileNames: 'chunk-[name].js', keepNames: true, minifyInternalExports: false },
};
