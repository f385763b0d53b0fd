// A stand-in for cuFFT, which plans every transform but those of length 96, and computes nothing.
#include "../../native/fft_api.h"

using namespace custos;
using namespace custos::fft;

extern "C" {
#ifdef DEFAULTS
#define X(name, ...) \
  __attribute__((weak)) Status name(__VA_ARGS__) { return 0; }
CUSTOS_FFT_FUNCTIONS(X)
#else
Status cufftMakePlanMany64(Handle, int, long long* length, long long*, long long, long long, long long*, long long,
                           long long, int, long long, size_t*) {
  return *length == 96;
}
#endif
}
