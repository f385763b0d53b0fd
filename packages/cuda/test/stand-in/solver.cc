// A stand-in for cuSOLVER, which takes every problem and computes nothing. It prints each Cholesky factorisation.
#include <cstdio>

#include "../../native/solver_api.h"

using namespace custos;
using namespace custos::solver;

extern "C" {
#ifdef DEFAULTS
#define X(name, ...) \
  __attribute__((weak)) Status name(__VA_ARGS__) { return 0; }
#define OF_FLOATS(name, ...) X(cusolverDnS##name, __VA_ARGS__)
#define OF_DOUBLES(name, ...) X(cusolverDnD##name, __VA_ARGS__)
CUSTOS_SOLVER_FUNCTIONS(X)
CUSTOS_SOLVER_ROUTINES(OF_FLOATS, float)
CUSTOS_SOLVER_ROUTINES(OF_DOUBLES, double)
#else
Status cusolverDnSpotrf(Handle, int, int n, float*, int, float*, int, int*) {
  std::printf("potrf %d\n", n);
  return std::fflush(stdout);
}
#endif
}
