import { spawnSync } from 'node:child_process';

export const python = process.env.CUSTOS_PYTHON ?? 'python3';
export const requires = (name) => process.env.CUSTOS_REQUIRE?.split(',').includes(name);

const FIND = "import onnx, os; print(os.path.join(os.path.dirname(onnx.__file__), 'backend', 'test', 'data', 'node'))";

/** The folder of ONNX's node tests, or nothing where they are absent and not required. */
export function nodeTestFolder() {
  const { status, stdout, stderr } = spawnSync(python, ['-c', FIND], { encoding: 'utf8' });
  if (status === 0) return stdout.trim();
  if (requires('python')) throw new Error(`${python} lacks the package onnx: ${stderr}`);
  console.warn("Not tried: ONNX's node tests. Install them: pip install onnx==1.21.0");
}
