// Fourier transforms through cuFFT. A plan gets its workspace with each call, so it allocates nothing during a capture.
#pragma once

#include <string>

#include "fft_api.h"
#include "library_call.h"

namespace custos {

fft::Api BindFft(const std::string& path);

// NativeTransform in native.ts describes it.
struct Transform {
  bool doubles, from_real, inverse;
  uint64_t outer, length, inner;
};

class FftPlan : public LibraryCall {
 public:
  FftPlan(const fft::Api& api, const Transform& transform);
  ~FftPlan() override { api_.cufftDestroy(handle_); }

  // False where the library has no plan for the transform.
  bool supported() const { return supported_; }
  void Run(const uint64_t* addresses, cu::Stream stream) const override;

 private:
  const fft::Api api_;
  const int direction_;
  fft::Handle handle_ = 0;
  bool supported_ = false;
};

}  // namespace custos
