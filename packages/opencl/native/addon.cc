// What JS sees: the list of devices, and the class of an opened one.
#include <napi.h>

#include "context.h"
#include "custos/teardown.h"

namespace custos::opencl {
namespace {

// Gives a driver's error its `code` on the way to JS.
template <typename Action>
auto Guarded(Napi::Env env, Action action) {
  try {
    return action();
  } catch (const CodedError&) {
    throw ToJsError(env, std::current_exception());
  }
}

Napi::Object Describe(Napi::Env env, Device device) {
  const auto text = [&](uint32_t name) { return QueryText(api.clGetDeviceInfo, device.id, name); };
  const auto word = [&](uint32_t name) { return Query<uint32_t>(api.clGetDeviceInfo, device.id, name); };
  const auto wide = [&](uint32_t name) { return Query<uint64_t>(api.clGetDeviceInfo, device.id, name); };
  const auto size = [&](uint32_t name) { return Query<size_t>(api.clGetDeviceInfo, device.id, name); };
  const auto extents = QueryList<size_t>(api.clGetDeviceInfo, device.id, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  auto block = Napi::Array::New(env);
  for (uint32_t axis = 0; axis < 3; axis++)
    block[axis] = static_cast<double>(axis < extents.size() ? extents[axis] : 1);
  const uint64_t type = wide(CL_DEVICE_TYPE);

  auto facts = Napi::Object::New(env);
  facts["name"] = text(CL_DEVICE_NAME);
  facts["platform"] = QueryText(api.clGetPlatformInfo, device.platform, CL_PLATFORM_NAME);
  facts["platformVersion"] = QueryText(api.clGetPlatformInfo, device.platform, CL_PLATFORM_VERSION);
  facts["version"] = text(CL_DEVICE_VERSION);
  facts["driverVersion"] = text(CL_DRIVER_VERSION);
  facts["extensions"] = text(CL_DEVICE_EXTENSIONS);
  facts["type"] = type & CL_DEVICE_TYPE_GPU ? "gpu" : type & CL_DEVICE_TYPE_CPU ? "cpu" : "accelerator";
  facts["usable"] = word(CL_DEVICE_AVAILABLE) && word(CL_DEVICE_COMPILER_AVAILABLE) && word(CL_DEVICE_ENDIAN_LITTLE);
  facts["unifiedMemory"] = word(CL_DEVICE_HOST_UNIFIED_MEMORY) != 0;
  facts["exactDivision"] = (wide(CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  facts["computeUnits"] = word(CL_DEVICE_MAX_COMPUTE_UNITS);
  const bool nvidia = text(CL_DEVICE_EXTENSIONS).find("cl_nv_device_attribute_query") != std::string::npos;
  facts["nvidiaGeneration"] = nvidia ? word(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) : 0;
  facts["memoryBytes"] = static_cast<double>(wide(CL_DEVICE_GLOBAL_MEM_SIZE));
  facts["maxBufferBytes"] = static_cast<double>(wide(CL_DEVICE_MAX_MEM_ALLOC_SIZE));
  facts["localBytes"] = static_cast<double>(wide(CL_DEVICE_LOCAL_MEM_SIZE));
  facts["parameterBytes"] = static_cast<double>(size(CL_DEVICE_MAX_PARAMETER_SIZE));
  facts["maxGroupSize"] = static_cast<double>(size(CL_DEVICE_MAX_WORK_GROUP_SIZE));
  facts["maxBlock"] = block;
  return facts;
}

Napi::Value Devices(const Napi::CallbackInfo& call) {
  return Guarded(call.Env(), [&] {
    auto list = Napi::Array::New(call.Env());
    const std::vector<Device> devices = LoadDevices(call[0].As<Napi::String>());
    for (size_t id = 0; id < devices.size(); id++) {
      try {
        Napi::Object facts = Describe(call.Env(), devices[id]);
        facts["id"] = static_cast<double>(id);
        list[list.Length()] = facts;
      } catch (const CodedError&) {
        // A device that cannot describe itself must not hide the others.
      }
    }
    return list;
  });
}

class JsContext : public Napi::ObjectWrap<JsContext> {
 public:
  explicit JsContext(const Napi::CallbackInfo& call) : ObjectWrap(call) {
    context_ = Guarded(call.Env(), [&] {
      return std::make_unique<Context>(call.Env(), LoadDevices(call[0].As<Napi::String>()).at(ToUint32(call[1])));
    });
    teardown_ = std::make_unique<TeardownHook>(call.Env(), [this] { context_.reset(); });
  }

  static Napi::Function Define(Napi::Env env) {
    return DefineClass(env, "Context",
                       {
                           Method<&Context::Alloc>("alloc"),
                           Method<&Context::IsAligned>("isAligned"),
                           Method<&Context::UseHostMemory>("useHostMemory"),
                           Method<&Context::Free>("free"),
                           Method<&Context::Write>("write"),
                           Method<&Context::Read>("read"),
                           Method<&Context::Map>("map"),
                           Method<&Context::Unmap>("unmap"),
                           Method<&Context::Build>("build"),
                           Method<&Context::BuildAsync>("buildAsync"),
                           Method<&Context::Binary>("binary"),
                           Method<&Context::KernelNames>("kernelNames"),
                           Method<&Context::CreateKernel>("createKernel"),
                           Method<&Context::DropProgram>("dropProgram"),
                           Method<&Context::DropKernel>("dropKernel"),
                           Method<&Context::GroupLimit>("groupLimit"),
                           Method<&Context::Signature>("signature"),
                           Method<&Context::SetLaunches>("setLaunches"),
                           Method<&Context::Run>("run"),
                           Method<&Context::RunTimed>("runTimed"),
                           Method<&Context::Sync>("sync"),
                           Method<&Context::Finish>("finish"),
                           InstanceMethod<&JsContext::Close>("close"),
                       });
  }

 private:
  using Member = Napi::Value (Context::*)(const Napi::CallbackInfo&);

  template <Member member>
  static PropertyDescriptor Method(const char* name) {
    return InstanceMethod<&JsContext::Forward<member>>(name);
  }

  template <Member member>
  Napi::Value Forward(const Napi::CallbackInfo& call) {
    if (!context_) throw std::logic_error("the device is closed");
    return Guarded(call.Env(), [&] { return (*context_.*member)(call); });
  }

  void Close(const Napi::CallbackInfo&) {
    if (const std::unique_ptr<Context> closing = std::move(context_)) closing->Close();
  }

  std::unique_ptr<Context> context_;
  std::unique_ptr<TeardownHook> teardown_;
};

Napi::Object Init(Napi::Env env, Napi::Object exports) {
  exports["devices"] = Napi::Function::New(env, Devices);
  exports["Context"] = JsContext::Define(env);
  return exports;
}

}  // namespace

NODE_API_MODULE(custos_opencl, Init)

}  // namespace custos::opencl
