// A stand-in for cuDNN, which has one engine for every graph and computes nothing. It prints what is slow in the real
// one.
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "../../native/dnn_api.h"

using namespace custos;
using namespace custos::dnn;

extern "C" {
#ifdef DEFAULTS
#define X(name, ...) \
  __attribute__((weak)) Status name(__VA_ARGS__) { return 0; }
CUSTOS_DNN_FUNCTIONS(X)
#else
static int Setting(const char* name, int otherwise) {
  const char* value = std::getenv(name);
  return value ? std::atoi(value) : otherwise;
}

size_t cudnnGetVersion() { return Setting("STAND_IN_DNN_VERSION", 91900); }
size_t cudnnGetCudartVersion() { return 13000; }
const char* cudnnGetErrorString(Status) { return ""; }
void cudnnGetLastErrorString(char*, size_t) {}

Status cudnnBackendCreateDescriptor(int kind, Descriptor* descriptor) {
  if (kind == kHeuristic) std::puts(syscall(SYS_gettid) == getpid() ? "search" : "search on another thread");
  return *descriptor = nullptr, std::fflush(stdout);
}

Status cudnnBackendGetAttribute(Descriptor, int name, int, int64_t room, int64_t* count, void* values) {
  if (name == kEngineNotes && room > 0) *static_cast<int*>(values) = Setting("STAND_IN_DNN_NOTE", 0);
  return *count = 1, 0;
}
#endif
}
