#include "solver.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "custos/arguments.h"
#include "custos/shared_library.h"

#define CALL(function, ...) Check(routines_.function(solver_->handle, __VA_ARGS__), #function)

namespace custos {
namespace {

void Check(solver::Status status, const char* call) {
  if (status == 0) return;
  const std::string code = "CUSOLVER_STATUS_" + std::to_string(status);
  throw CodedError(code, code + " from cuSOLVER's " + call);
}

// One matrix's address in an operand, as whatever pointer the routine takes.
struct Address {
  template <class T>
  operator T*() const {
    return reinterpret_cast<T*>(value);
  }
  uint64_t value;
};

template <class T>
class SolverCall : public LibraryCall {
 public:
  SolverCall(std::shared_ptr<Solver> solver, const solver::Routines<T>& routines, const SolverProblem& problem)
      : solver_(std::move(solver)), routines_(routines), batch_(problem.batch) {
    Choose(problem.name, problem.m, problem.n, problem.k);
    for (const uint64_t step : steps_) bytes_.push_back(step * batch_);
    bytes_.push_back(uint64_t{sizeof(T)} * std::max(work_, 1));
  }

  void Run(const uint64_t* addresses, cu::Stream stream) const override {
    Check(solver_->api.cusolverDnSetStream(solver_->handle, stream), "SetStream");
    for (int matrix = 0; matrix < batch_; matrix++) {
      Address at[4] = {};
      for (size_t i = 0; i < steps_.size(); i++) at[i] = {addresses[i] + matrix * steps_[i]};
      run_(at, {addresses[steps_.size()]});
    }
  }

 private:
  void Choose(const std::string& name, int m, int n, int k) {
    using At = const Address*;
    const int size = std::min(m, n);
    const auto floats = [](uint64_t rows, uint64_t columns = 1) { return rows * columns * sizeof(T); };
    const auto ints = [](uint64_t count) { return count * sizeof(int); };
    if (name == "potrf") {
      steps_ = {floats(n, n), ints(1)};
      CALL(potrf_bufferSize, solver::kLower, n, nullptr, n, &work_);
      run_ = [=](At at, Address work) { CALL(potrf, solver::kLower, n, at[0], n, work, work_, at[1]); };
    } else if (name == "getrf") {
      steps_ = {floats(m, n), ints(size), ints(1)};
      CALL(getrf_bufferSize, m, n, nullptr, m, &work_);
      run_ = [=](At at, Address work) { CALL(getrf, m, n, at[0], m, work, at[1], at[2]); };
    } else if (name == "getrs") {
      steps_ = {floats(n, n), ints(n), floats(n, k)};
      run_ = [=](At at, Address work) { CALL(getrs, solver::kNotTransposed, n, k, at[0], n, at[1], at[2], n, work); };
    } else if (name == "laswp") {
      steps_ = {floats(m), ints(size)};
      run_ = [=](At at, Address) { CALL(laswp, 1, at[0], m, 1, size, at[1], 1); };
    } else if (name == "geqrf") {
      steps_ = {floats(m, std::max(n, k)), floats(size), ints(1)};
      CALL(geqrf_bufferSize, m, n, nullptr, m, &work_);
      run_ = [=](At at, Address work) { CALL(geqrf, m, n, at[0], m, at[1], work, work_, at[2]); };
    } else if (name == "orgqr") {
      steps_ = {floats(m, std::max(n, k)), floats(size), ints(1)};
      CALL(orgqr_bufferSize, m, k, size, nullptr, m, nullptr, &work_);
      run_ = [=](At at, Address work) { CALL(orgqr, m, k, size, at[0], m, at[1], work, work_, at[2]); };
    } else if (name == "syevd") {
      const int job = k > 0 ? solver::kVectors : solver::kNoVectors;
      steps_ = {floats(n, n), floats(n), ints(1)};
      CALL(syevd_bufferSize, job, solver::kLower, n, nullptr, n, nullptr, &work_);
      run_ = [=](At at, Address work) { CALL(syevd, job, solver::kLower, n, at[0], n, at[1], work, work_, at[2]); };
    } else if (name == "gesvd") {
      steps_ = {floats(n, n), floats(n), ints(1)};
      if (k > 0) steps_.push_back(floats(n, n));
      CALL(gesvd_bufferSize, n, n, &work_);
      run_ = [=](At at, Address work) {
        CALL(gesvd, k > 0 ? 'A' : 'N', 'N', n, n, at[0], n, at[1], at[3], n, nullptr, n, work, work_, nullptr, at[2]);
      };
    } else {
      throw std::invalid_argument("unknown routine of cuSOLVER");
    }
  }

  std::shared_ptr<Solver> solver_;
  const solver::Routines<T>& routines_;
  int batch_;
  // In elements.
  int work_ = 0;
  // The bytes of one matrix's part of each operand.
  std::vector<uint64_t> steps_;
  std::function<void(const Address* operands, Address workspace)> run_;
};

}  // namespace

Solver::Solver(const std::string& path) {
  const SharedLibrary library(path);
#define X(name, ...) library.Bind(api.name, #name);
  CUSTOS_SOLVER_FUNCTIONS(X)
#undef X
#define X(name, ...)                              \
  library.Bind(floats.name, "cusolverDnS" #name); \
  library.Bind(doubles.name, "cusolverDnD" #name);
  CUSTOS_SOLVER_ROUTINES(X, void)
#undef X
  Check(api.cusolverDnCreate(&handle), "Create");
}

std::shared_ptr<LibraryCall> MakeSolverCall(std::shared_ptr<Solver> solver, const SolverProblem& problem) {
  if (std::min({problem.batch, problem.m, problem.n}) < 1 || problem.k < 0) {
    throw std::invalid_argument("a routine's sizes must be positive");
  }
  if (problem.doubles) return std::make_shared<SolverCall<double>>(solver, solver->doubles, problem);
  return std::make_shared<SolverCall<float>>(solver, solver->floats, problem);
}

}  // namespace custos
