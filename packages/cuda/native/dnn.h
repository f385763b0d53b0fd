// cuDNN's graph interface. What a graph computes is described in TypeScript, as plain lists of attributes.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dnn_api.h"
#include "library_call.h"

namespace custos {

dnn::Api BindDnn(const std::string& path);

// A handle of the library, for one thread at a time.
class Dnn {
 public:
  explicit Dnn(const dnn::Api& functions);
  ~Dnn() { api.cudnnDestroy(handle); }
  Dnn(const Dnn&) = delete;
  Dnn& operator=(const Dnn&) = delete;

  void Check(dnn::Status status, const char* call) const;

  const dnn::Api api;
  dnn::Handle handle;
};

class Descriptor {
 public:
  Descriptor(const Dnn& dnn, int kind);

  dnn::Descriptor get() const { return raw_.get(); }
  void SetAll(int name, int type, size_t count, const void* values) const;
  template <typename T>
  void Set(int name, int type, T value) const {
    SetAll(name, type, 1, &value);
  }
  // Gives the number of elements that the attribute has.
  size_t Get(int name, int type, size_t room, void* values) const;
  void Finalize() const;

 private:
  const Dnn* dnn_;
  std::unique_ptr<dnn::DescriptorTag, dnn::Status (*)(dnn::Descriptor)> raw_;
};

// A graph's tensors that are not virtual. Their ids count from 1: first those in memory, then the constants.
struct Tensors {
  std::vector<uint64_t> bytes;
  // The bits of each, which has 32.
  std::vector<uint32_t> constants;
};

// An engine, made ready for one graph.
class DnnPlan : public LibraryCall {
 public:
  DnnPlan(std::shared_ptr<Dnn> dnn, Tensors tensors, const Descriptor& configuration,
          const std::optional<Descriptor>& kernels);
  // From what `Save` gave, in any process with this version of the library and this model of card.
  DnnPlan(std::shared_ptr<Dnn> dnn, Tensors tensors, const std::string& saved);

  std::string Save() const;
  void Run(const uint64_t* addresses, cu::Stream stream) const override;

 private:
  DnnPlan(std::shared_ptr<Dnn> dnn, Tensors tensors);
  void Finalize();

  std::shared_ptr<Dnn> dnn_;
  std::vector<uint32_t> constants_;
  Descriptor plan_;
};

}  // namespace custos
