// Choosing the engine for one of cuDNN's graphs.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "dnn.h"

namespace custos {

struct Attribute {
  int name, type;
  // A descriptor is given by its place among the earlier ones. A handle's value is ignored.
  std::vector<double> values;
};

struct DescriptorSource {
  int kind;
  std::vector<Attribute> attributes;
};

// NativeSearch in native.ts describes it.
struct Search {
  std::vector<DescriptorSource> descriptors;
  Tensors tensors;
  uint32_t refused_notes;
  uint32_t candidates;
  uint64_t max_workspace_bytes;
  bool keeps_nan;
  std::string family;
};

// For any number of threads, each with the context current.
class PlanFinder {
 public:
  explicit PlanFinder(const dnn::Api& api) : dnn(std::make_shared<Dnn>(api)) {}

  // The chosen plan as `DnnPlan::Save` gives it; empty where no engine will do.
  std::string Find(const Search& search);

  // The handle that runs the plans. Searches have others.
  const std::shared_ptr<Dnn> dnn;

 private:
  // Its searches take turns. All that time engines have the family without a name, so none disturbs another.
  struct Family {
    std::mutex mutex;
    std::shared_ptr<Dnn> dnn;
    // What has been compiled for it.
    std::optional<Descriptor> kernels;
  };

  Family& FamilyOf(const std::string& name);

  std::mutex mutex_;
  std::map<std::string, Family> families_;
};

}  // namespace custos
