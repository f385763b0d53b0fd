#include "dnn.h"

#include <numeric>
#include <utility>

#include "custos/arguments.h"
#include "custos/shared_library.h"

#define DNN(function, ...) dnn_->Check(dnn_->api.function(__VA_ARGS__), #function)

namespace custos {

dnn::Api BindDnn(const std::string& path) {
  const SharedLibrary library(path);
  dnn::Api api;
#define X(name, ...) library.Bind(api.name, #name);
  CUSTOS_DNN_FUNCTIONS(X)
  X(cudnnGetVersion, )
  X(cudnnGetCudartVersion, )
  X(cudnnGetErrorString, )
  X(cudnnGetLastErrorString, )
#undef X
  return api;
}

Dnn::Dnn(const dnn::Api& functions) : api(functions) { Check(api.cudnnCreate(&handle), "cudnnCreate"); }

void Dnn::Check(dnn::Status status, const char* call) const {
  if (status == 0) return;
  const std::string code = api.cudnnGetErrorString(status);
  char reason[512] = "";
  api.cudnnGetLastErrorString(reason, sizeof reason);
  throw CodedError(code, code + " from " + call + (*reason ? ": " : "") + reason);
}

Descriptor::Descriptor(const Dnn& dnn, int kind) : dnn_(&dnn), raw_(nullptr, dnn.api.cudnnBackendDestroyDescriptor) {
  dnn::Descriptor raw;
  DNN(cudnnBackendCreateDescriptor, kind, &raw);
  raw_.reset(raw);
}

void Descriptor::SetAll(int name, int type, size_t count, const void* values) const {
  DNN(cudnnBackendSetAttribute, get(), name, type, static_cast<int64_t>(count), values);
}

size_t Descriptor::Get(int name, int type, size_t room, void* values) const {
  int64_t count = 0;
  DNN(cudnnBackendGetAttribute, get(), name, type, static_cast<int64_t>(room), &count, values);
  return static_cast<size_t>(count);
}

void Descriptor::Finalize() const { DNN(cudnnBackendFinalize, get()); }

DnnPlan::DnnPlan(std::shared_ptr<Dnn> dnn, Tensors tensors)
    : dnn_(std::move(dnn)), constants_(std::move(tensors.constants)), plan_(*dnn_, dnn::kPlan) {
  bytes_ = std::move(tensors.bytes);
  plan_.Set(dnn::kPlanHandle, dnn::kTypeHandle, dnn_->handle);
}

DnnPlan::DnnPlan(std::shared_ptr<Dnn> dnn, Tensors tensors, const Descriptor& configuration,
                 const std::optional<Descriptor>& kernels)
    : DnnPlan(std::move(dnn), std::move(tensors)) {
  plan_.Set(dnn::kPlanConfiguration, dnn::kTypeDescriptor, configuration.get());
  if (kernels) plan_.Set(dnn::kPlanKernelCache, dnn::kTypeDescriptor, kernels->get());
  Finalize();
}

DnnPlan::DnnPlan(std::shared_ptr<Dnn> dnn, Tensors tensors, const std::string& saved)
    : DnnPlan(std::move(dnn), std::move(tensors)) {
  plan_.SetAll(dnn::kPlanJson, dnn::kTypeChar, saved.size(), saved.c_str());
  Finalize();
}

void DnnPlan::Finalize() {
  plan_.Finalize();
  plan_.Get(dnn::kPlanWorkspace, dnn::kTypeInt64, 1, &bytes_.emplace_back());
}

std::string DnnPlan::Save() const {
  std::string saved(plan_.Get(dnn::kPlanJson, dnn::kTypeChar, 0, nullptr), '\0');
  plan_.Get(dnn::kPlanJson, dnn::kTypeChar, saved.size(), saved.data());
  return saved;
}

void DnnPlan::Run(const uint64_t* addresses, cu::Stream stream) const {
  const size_t in_memory = bytes_.size() - 1;
  std::vector<uint64_t> pointers(addresses, addresses + in_memory);
  for (const uint32_t& constant : constants_) pointers.push_back(reinterpret_cast<uint64_t>(&constant));
  std::vector<int64_t> ids(pointers.size());
  std::iota(ids.begin(), ids.end(), 1);

  const Descriptor pack(*dnn_, dnn::kVariantPack);
  pack.SetAll(dnn::kPackIds, dnn::kTypeInt64, ids.size(), ids.data());
  pack.SetAll(dnn::kPackPointers, dnn::kTypePointer, pointers.size(), pointers.data());
  pack.Set(dnn::kPackWorkspace, dnn::kTypePointer, addresses[in_memory]);
  pack.Finalize();
  DNN(cudnnSetStream, dnn_->handle, stream);
  DNN(cudnnBackendExecute, dnn_->handle, plan_.get(), pack.get());
}

}  // namespace custos
