// Another library in the process, as tests need one: an addon that calls the driver with no help from custos.
// It exports call(name, ...arguments), whose arguments are bigints or Buffers, and which gives the driver's result.
#include <dlfcn.h>

#include <cstddef>
#include <cstdint>

// The little of Node-API that it uses, so that it builds with no headers.
extern "C" {
int napi_get_cb_info(void* env, void* info, size_t* count, void** arguments, void** self, void** data);
int napi_get_value_string_utf8(void* env, void* value, char* text, size_t room, size_t* length);
int napi_get_value_bigint_uint64(void* env, void* value, uint64_t* number, bool* lossless);
int napi_get_buffer_info(void* env, void* value, void** data, size_t* length);
int napi_create_int32(void* env, int32_t number, void** value);
int napi_create_function(void* env, const char* name, size_t length, void* (*body)(void*, void*), void* data, void**);
}

static void* Call(void* env, void* info) {
  size_t count = 7;
  void* given[7];
  napi_get_cb_info(env, info, &count, given, nullptr, nullptr);
  char name[64];
  napi_get_value_string_utf8(env, given[0], name, sizeof name, nullptr);
  uint64_t words[6] = {};
  for (size_t i = 1; i < count; i++) {
    bool lossless;
    if (napi_get_value_bigint_uint64(env, given[i], &words[i - 1], &lossless) == 0) continue;
    void* data;
    napi_get_buffer_info(env, given[i], &data, nullptr);
    words[i - 1] = reinterpret_cast<uint64_t>(data);
  }
  // Integers and pointers travel in the same registers.
  using Function = int (*)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
  const auto function = reinterpret_cast<Function>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
  void* result;
  napi_create_int32(env, function ? function(words[0], words[1], words[2], words[3], words[4], words[5]) : -1, &result);
  return result;
}

extern "C" void* napi_register_module_v1(void* env, void*) {
  void* call;
  napi_create_function(env, "call", 4, Call, nullptr, &call);
  return call;
}
