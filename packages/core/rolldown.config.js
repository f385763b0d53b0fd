// Node spends about half a millisecond on each module that it loads, so core's are joined into four.
export default {
  input: Object.fromEntries(
    ['index', 'backend', 'host/node', 'host/portable'].map((name) => [name, `build/${name}.js`]),
  ),
  external: ['#host', /^node:/],
  platform: 'neutral',
  // Rolldown declares classes with `var`, which keeps V8 from folding each `new` and `instanceof` of them.
  plugins: [{ name: 'constant-classes', renderChunk: (code) => code.replace(/^var (\w+ = class\b)/gm, 'const $1') }],
  output: { dir: 'dist', chunkFileNames: 'shared.js', keepNames: true, minifyInternalExports: false },
};
