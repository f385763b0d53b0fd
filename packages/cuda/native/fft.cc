#include "fft.h"

#include "custos/arguments.h"
#include "custos/shared_library.h"

#define FFT(function, ...) Check(api_.function(__VA_ARGS__), #function)

namespace custos {
namespace {

void Check(fft::Status status, const char* call) {
  if (status == 0) return;
  const std::string code = status == fft::kOutOfMemory ? "CUFFT_ALLOC_FAILED" : "CUFFT_ERROR_" + std::to_string(status);
  throw CodedError(code, code + " from " + call);
}

}  // namespace

fft::Api BindFft(const std::string& path) {
  const SharedLibrary library(path);
  fft::Api api;
#define X(name, ...) library.Bind(api.name, #name);
  CUSTOS_FFT_FUNCTIONS(X)
#undef X
  return api;
}

FftPlan::FftPlan(const fft::Api& api, const Transform& transform)
    : api_(api), direction_(transform.inverse ? fft::kInverse : fft::kForward) {
  const auto [doubles, from_real, inverse, outer, length, inner] = transform;
  if (outer > 1 && inner > 1) throw std::invalid_argument("a plan has one axis of sequences");
  long long given = static_cast<long long>(length);
  long long found = from_real ? given / 2 + 1 : given;
  const auto stride = static_cast<long long>(inner);
  const int type = doubles     ? (from_real ? fft::kF64ToC128 : fft::kC128ToC128)
                   : from_real ? fft::kF32ToC64
                               : fft::kC64ToC64;
  size_t workspace_bytes = 0;
  FFT(cufftCreate, &handle_);
  supported_ = api_.cufftSetAutoAllocation(handle_, 0) == 0 &&
               api_.cufftMakePlanMany64(handle_, 1, &given, &given, stride, inner > 1 ? 1 : given, &found, stride,
                                        inner > 1 ? 1 : found, type, static_cast<long long>(outer * inner),
                                        &workspace_bytes) == 0;
  const uint64_t real_bytes = outer * inner * (doubles ? 8 : 4);
  bytes_ = {real_bytes * length * (from_real ? 1 : 2), real_bytes * 2 * static_cast<uint64_t>(found), workspace_bytes};
}

void FftPlan::Run(const uint64_t* addresses, cu::Stream stream) const {
  const auto pointer = [addresses](int operand) { return reinterpret_cast<void*>(addresses[operand]); };
  FFT(cufftSetStream, handle_, stream);
  if (bytes_.back() > 0) FFT(cufftSetWorkArea, handle_, pointer(2));
  FFT(cufftXtExec, handle_, pointer(0), pointer(1), direction_);
}

}  // namespace custos
