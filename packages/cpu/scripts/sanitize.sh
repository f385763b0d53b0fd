#!/usr/bin/env bash
# Builds the addon with AddressSanitizer, and runs the conformance suite on it with each instruction set that this
# processor has. For Linux and GCC, after `npm run build`. Arguments go to the suite.
set -euo pipefail
cd "$(dirname "$0")/.."

# A copy of the package, so that the ordinary addon stays as it is.
copy=$PWD/build/sanitized
platform=$(node -p "process.platform + '-' + process.arch")
npx cmake-js build --log-level warn --out "$copy/cmake" --CDCUSTOS_ASAN=ON --CDCUSTOS_OUTPUT_DIR="$copy/prebuilds/$platform"
rm -rf "$copy/dist"
cp -r package.json dist "$copy"

sets=$(node -p "require('./prebuilds/$platform/custos_cpu.node').instructionSets.join(' ')")
# Node is not built with the sanitizer, and leaves its own memory to the system at exit.
LD_PRELOAD="$("${CXX:-g++}" -print-file-name=libasan.so) $("${CXX:-g++}" -print-file-name=libstdc++.so)"
export LD_PRELOAD ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1
for set in $sets; do
  CUSTOS_CPU_ISA=$set node ../conformance/dist/cli.js "$copy/dist/index.js" --export CPU --options '{"engine":"native"}' "$@"
done
