#include "compiler.h"

#include <memory>
#include <vector>

#include "custos/shared_library.h"
#include "exports.h"
#include "nvrtc_api.h"

#define NVRTC(function, ...) Check(api, api.function(__VA_ARGS__), #function)

namespace custos {
namespace {

void Check(const nvrtc::Api& api, nvrtc::Result result, const char* call) {
  if (result == 0) return;
  const std::string code = api.nvrtcGetErrorString(result);
  throw CodedError(code, code + " from " + call);
}

// One of a program's outputs, which comes through a pair of calls.
std::string Output(const nvrtc::Api& api, nvrtc::Program program, decltype(api.nvrtcGetPTXSize) get_size,
                   decltype(api.nvrtcGetPTX) get) {
  size_t size;
  Check(api, get_size(program, &size), "reading NVRTC's output");
  std::string output(size, '\0');
  if (size > 0) Check(api, get(program, output.data()), "reading NVRTC's output");
  return output;
}

Napi::Object Compile(const nvrtc::Api& api, Call call) {
  const std::string source = ToText(call[0]), file = ToText(call[1]);
  const std::vector<std::string> options = ToVector(call[2], ToText), expressions = ToVector(call[3], ToText);

  nvrtc::Program program;
  NVRTC(nvrtcCreateProgram, &program, source.c_str(), file.c_str(), 0, nullptr, nullptr);
  const std::unique_ptr<nvrtc::Program, nvrtc::Result (*)(nvrtc::Program*)> owned(&program, api.nvrtcDestroyProgram);
  for (const std::string& expression : expressions) NVRTC(nvrtcAddNameExpression, program, expression.c_str());
  std::vector<const char*> arguments;
  for (const std::string& option : options) arguments.push_back(option.c_str());
  const nvrtc::Result status = api.nvrtcCompileProgram(program, static_cast<int>(arguments.size()), arguments.data());

  Napi::Object result = Napi::Object::New(call.Env());
  const std::string log = Output(api, program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog).c_str();
  result.Set("log", log.empty() && status != 0 ? api.nvrtcGetErrorString(status) : log);
  if (status != 0) return result;

  // There is no cubin when the target is a virtual architecture.
  std::string image = Output(api, program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN);
  if (image.empty()) image = Output(api, program, api.nvrtcGetPTXSize, api.nvrtcGetPTX);
  std::vector<std::string> names;
  for (const std::string& expression : expressions) {
    const char* name;
    NVRTC(nvrtcGetLoweredName, program, expression.c_str(), &name);
    names.emplace_back(name);
  }
  Napi::Object output = Napi::Object::New(call.Env());
  output.Set("image", Napi::Buffer<char>::Copy(call.Env(), image.data(), image.size()));
  output.Set("names", ToArray(call.Env(), names));
  result.Set("output", output);
  return result;
}

}  // namespace

Napi::Object LoadCompiler(Napi::Env env, const std::string& path) {
  const SharedLibrary library(path);
  nvrtc::Api api;
#define X(name, ...) library.Bind(api.name, #name);
  CUSTOS_NVRTC_FUNCTIONS(X)
#undef X
  library.Bind(api.nvrtcGetErrorString, "nvrtcGetErrorString");

  int major, minor, count;
  NVRTC(nvrtcVersion, &major, &minor);
  NVRTC(nvrtcGetNumSupportedArchs, &count);
  std::vector<int> architectures(count);
  NVRTC(nvrtcGetSupportedArchs, architectures.data());

  Napi::Object compiler = Napi::Object::New(env);
  compiler.Set("version", major * 1000 + minor * 10);
  compiler.Set("architectures", ToArray(env, architectures));
  Export(compiler, "compile", [api](Call call) { return Compile(api, call); });
  return compiler;
}

}  // namespace custos
