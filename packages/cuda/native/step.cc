#include "step.h"

#include "custos/arguments.h"

namespace custos {

Kernel::Kernel(const std::string& image, const std::string& name, bool waits, int card) {
  char log[8192] = "";
  int options[] = {cu::kJitErrorLog, cu::kJitErrorLogSize};
  void* values[] = {log, reinterpret_cast<void*>(sizeof log - 1)};
  cu::Module module;
  try {
    CU(cuModuleLoadDataEx, &module, image.c_str(), 2, options, values);
  } catch (const CodedError& error) {
    throw CodedError(error.code(), std::string(error.what()) + "\n" + log);
  }
  module_.reset(module);
  CU(cuModuleGetFunction, &function, module, name.c_str());

  int architecture;
  CU(cuFuncGetAttribute, &architecture, cu::kFunctionPtxVersion, function);
  starts_early = waits && architecture >= 90;

  int card_shared_bytes, static_shared_bytes;
  CU(cuFuncGetAttribute, &max_threads, cu::kFunctionMaxThreads, function);
  CU(cuFuncGetAttribute, &static_shared_bytes, cu::kFunctionStaticShared, function);
  CU(cuDeviceGetAttribute, &card_shared_bytes, cu::kDeviceMaxSharedOptIn, card);
  max_shared_bytes = card_shared_bytes - static_shared_bytes;
  CU(cuFuncSetAttribute, function, cu::kFunctionMaxDynamicShared, max_shared_bytes);

  if (!driver.cuFuncGetParamInfo) return;
  parameter_bytes.emplace();
  size_t offset, bytes;
  while (driver.cuFuncGetParamInfo(function, parameter_bytes->size(), &offset, &bytes) == cu::kSuccess) {
    parameter_bytes->push_back(bytes);
  }
}

cu::KernelNode Step::AsNode() const {
  thread_local std::vector<void*> pointers;
  pointers.resize(arguments);
  for (size_t i = 0; i < arguments; i++) pointers[i] = const_cast<uint64_t*>(&words[i]);
  const auto& g = geometry;
  return {kernel->function, {g[0], g[1], g[2]}, {g[3], g[4], g[5]}, g[6], arguments ? pointers.data() : nullptr, {}};
}

void Step::Run(cu::Stream stream) const {
  if (kind == kCall) return call->Run(words.data(), stream);
  if (kind == kCopy) return CU(cuMemcpyAsync, words[0], words[1], words[2], stream);
  static constexpr cu::LaunchAttribute kEarly = {cu::kLaunchEarly, 1, {}};
  const auto& g = geometry;
  const cu::LaunchConfig config = {{g[0], g[1], g[2]}, {g[3], g[4], g[5]}, g[6], stream, &kEarly, kernel->starts_early};
  CU(cuLaunchKernelEx, &config, kernel->function, AsNode().arguments, nullptr);
}

}  // namespace custos
