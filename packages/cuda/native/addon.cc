// The addon's entry. Addon in native.ts describes what it exports.
#include <napi.h>

#include "compiler.h"
#include "custos/exports.h"
#include "custos/shared_library.h"
#include "device.h"

namespace custos {
namespace {

int CardOf(const Napi::Value& index) {
  int card;
  CU(cuDeviceGet, &card, static_cast<int>(ToUint32(index)));
  return card;
}

Napi::Object ExportDriver(Napi::Env env) {
  int version, count;
  CU(cuDriverGetVersion, &version);
  CU(cuDeviceGetCount, &count);
  Napi::Object target = Napi::Object::New(env);
  target.Set("version", version);
  target.Set("count", count);
  Export(target, "name", [](Call call) {
    char name[256] = "";
    CU(cuDeviceGetName, name, sizeof name - 1, CardOf(call[0]));
    return std::string(name);
  });
  Export(target, "totalBytes", [](Call call) {
    size_t bytes;
    CU(cuDeviceTotalMem_v2, &bytes, CardOf(call[0]));
    return bytes;
  });
  Export(target, "attribute", [](Call call) {
    int value;
    CU(cuDeviceGetAttribute, &value, static_cast<int>(ToUint32(call[1])), CardOf(call[0]));
    return value;
  });
  Export(target, "open", [](Call call) { return OpenDevice(call.Env(), CardOf(call[0])); });
  return target;
}

Napi::Object Init(Napi::Env, Napi::Object exports) {
  Export(exports, "loadDriver", [](Call call) {
    LoadDriver(ToText(call[0]));
    return ExportDriver(call.Env());
  });
  Export(exports, "loadCompiler", [](Call call) { return LoadCompiler(call.Env(), ToText(call[0])); });
  Export(exports, "dnnVersions", [](Call call) {
    const dnn::Api api = BindDnn(ToText(call[0]));
    return ToArray(call.Env(), std::vector{api.cudnnGetVersion(), api.cudnnGetCudartVersion()});
  });
  Export(exports, "preload", [](Call call) { SharedLibrary{ToText(call[0])}; });
  return exports;
}

}  // namespace
}  // namespace custos

Napi::Object InitCustosCuda(Napi::Env env, Napi::Object exports) { return custos::Init(env, exports); }

NODE_API_MODULE(custos_cuda, InitCustosCuda)
