// Node spends about half a millisecond on each module that it loads, so core's are joined into four.
export default {
  input: Object.fromEntries(
    ['index', 'backend', 'host/node', 'host/portable'].map((name) => [name, `build/${name}.js`]),
  ),
  external: ['#host', /^node:/],
  platform: 'neutral',
  output: { dir: 'dist', chunkFileNames: 'chunk-[name].js', keepNames: true, minifyInternalExports: false },
};
