// A stand-in for cuBLASLt, which takes every product and computes nothing. It prints where each handle is made.
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>

#include "../../native/blas_api.h"

using namespace custos;
using namespace custos::lt;

extern "C" {
#ifdef DEFAULTS
#define X(name, ...) \
  __attribute__((weak)) Status name(__VA_ARGS__) { return 0; }
CUSTOS_BLAS_FUNCTIONS(X)
#else
const char* cublasLtGetStatusName(Status) { return ""; }
Status cublasLtCreate(Handle*) {
  std::puts(syscall(SYS_gettid) == getpid() ? "on the main thread" : "on another thread");
  return std::fflush(stdout);
}
Status cublasLtMatmulAlgoGetHeuristic(Handle, Operation, Layout, Layout, Layout, Layout, Preference, int, Heuristic*,
                                      int* found) {
  return *found = 1, 0;
}
#endif
}
