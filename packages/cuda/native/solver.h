// LAPACK's routines through cuSOLVER. Some wait for the card, so none is captured.
#pragma once

#include <memory>
#include <string>

#include "library_call.h"
#include "solver_api.h"

namespace custos {

struct Solver {
  explicit Solver(const std::string& path);
  ~Solver() { api.cusolverDnDestroy(handle); }
  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;

  solver::Api api;
  solver::Routines<float> floats;
  solver::Routines<double> doubles;
  solver::Handle handle;
};

// NativeRoutine in native.ts describes it.
struct SolverProblem {
  std::string name;
  bool doubles;
  int batch, m, n, k;
};

std::shared_ptr<LibraryCall> MakeSolverCall(std::shared_ptr<Solver> solver, const SolverProblem& problem);

}  // namespace custos
