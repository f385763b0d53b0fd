#include "dnn_search.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <optional>

#include "custos/arguments.h"
#include "trial.h"

namespace custos {
namespace {

// A later candidate must take less than this part of the best one's time, so that noise seldom decides.
constexpr float kClearGain = 0.97f;
// No more candidates are built after this long, since some are compiled.
constexpr std::chrono::milliseconds kSearchTime(400);
constexpr size_t kMostNotes = 32;

template <typename T>
void SetAs(const Descriptor& descriptor, const Attribute& attribute) {
  std::vector<T> values;
  for (const double value : attribute.values) values.push_back(static_cast<T>(value));
  descriptor.SetAll(attribute.name, attribute.type, values.size(), values.data());
}

std::vector<Descriptor> Build(const Dnn& dnn, const std::vector<DescriptorSource>& sources) {
  std::vector<Descriptor> built;
  for (const DescriptorSource& source : sources) {
    Descriptor descriptor(dnn, source.kind);
    for (const Attribute& attribute : source.attributes) {
      const int type = attribute.type;
      if (type == dnn::kTypeDescriptor) {
        std::vector<dnn::Descriptor> named;
        for (const double place : attribute.values) named.push_back(built.at(ToSize(place)).get());
        descriptor.SetAll(attribute.name, type, named.size(), named.data());
      } else if (type == dnn::kTypeHandle) {
        descriptor.Set(attribute.name, type, dnn.handle);
      } else {
        (type == dnn::kTypeBoolean  ? SetAs<uint8_t>
         : type == dnn::kTypeInt64  ? SetAs<int64_t>
         : type == dnn::kTypeFloat  ? SetAs<float>
         : type == dnn::kTypeDouble ? SetAs<double>
                                    : SetAs<int>)(descriptor, attribute);
      }
    }
    descriptor.Finalize();
    built.push_back(std::move(descriptor));
  }
  return built;
}

// The configurations that one of the library's heuristics proposes, best first.
std::vector<Descriptor> Propose(const Dnn& dnn, const Descriptor& graph, int mode) {
  const Descriptor heuristic(dnn, dnn::kHeuristic);
  heuristic.Set(dnn::kHeuristicGraph, dnn::kTypeDescriptor, graph.get());
  heuristic.Set(dnn::kHeuristicMode, dnn::kTypeHeuristicMode, mode);
  heuristic.Finalize();
  std::vector<Descriptor> proposed;
  std::vector<dnn::Descriptor> raw(heuristic.Get(dnn::kHeuristicResults, dnn::kTypeDescriptor, 0, nullptr));
  if (raw.empty()) return proposed;
  for (dnn::Descriptor& one : raw) one = proposed.emplace_back(dnn, dnn::kConfiguration).get();
  const size_t count = heuristic.Get(dnn::kHeuristicResults, dnn::kTypeDescriptor, raw.size(), raw.data());
  while (proposed.size() > count) proposed.pop_back();
  return proposed;
}

// One bit for each numerical note of the configuration's engine.
uint32_t NotesOf(const Dnn& dnn, const Descriptor& configuration) {
  const Descriptor engine(dnn, dnn::kEngine);
  dnn::Descriptor raw = engine.get();
  configuration.Get(dnn::kConfigurationEngine, dnn::kTypeDescriptor, 1, &raw);
  int notes[kMostNotes];
  const size_t count = engine.Get(dnn::kEngineNotes, dnn::kTypeNote, kMostNotes, notes);
  uint32_t bits = 0;
  for (size_t i = 0; i < std::min(count, kMostNotes); i++) bits |= 1u << (notes[i] % 32);
  return bits;
}

// The search goes on without what the library refuses, or a trial has no room for, or cannot be captured.
bool IsRefusal(const CodedError& error) {
  const auto begins = [&](const char* prefix) { return error.code().rfind(prefix, 0) == 0; };
  return begins("CUDNN_STATUS_") || begins("CUDA_ERROR_OUT_OF_MEMORY") || begins("CUDA_ERROR_STREAM_CAPTURE");
}

}  // namespace

PlanFinder::Family& PlanFinder::FamilyOf(const std::string& name) {
  const std::lock_guard<std::mutex> lock(mutex_);
  return families_[name];
}

std::string PlanFinder::Find(const Search& search) {
  using Clock = std::chrono::steady_clock;
  Family& family = FamilyOf(search.family);
  const std::lock_guard<std::mutex> lock(family.mutex);
  if (!family.dnn) family.dnn = std::make_shared<Dnn>(dnn->api);
  const std::shared_ptr<Dnn>& own = family.dnn;
  const std::vector<Descriptor> descriptors = Build(*own, search.descriptors);
  const Descriptor& graph = descriptors.at(descriptors.size() - 1);
  if (!search.family.empty() && !family.kernels) {
    Descriptor made(*own, dnn::kKernelCache);
    made.Set(dnn::kKernelCacheGraph, dnn::kTypeDescriptor, graph.get());
    made.Finalize();
    family.kernels = std::move(made);
  }
  std::optional<Trial> trial;
  try {
    if (search.candidates > 1 || search.keeps_nan) trial.emplace(search.tensors.bytes);
  } catch (const CodedError& error) {
    if (!IsRefusal(error)) throw;
    if (search.keeps_nan) return "";
  }
  const uint32_t candidates = trial ? search.candidates : 1;

  std::optional<DnnPlan> best;
  float best_time = std::numeric_limits<float>::infinity();
  uint32_t tried = 0;
  for (const int mode : {dnn::kModeA, dnn::kModeFallback}) {
    const std::vector<Descriptor> proposed = Propose(*own, graph, mode);
    const auto deadline = Clock::now() + kSearchTime;
    for (const Descriptor& configuration : proposed) {
      if (tried == candidates || (tried > 0 && Clock::now() > deadline)) break;
      try {
        if (NotesOf(*own, configuration) & search.refused_notes) continue;
        DnnPlan plan(own, search.tensors, configuration, family.kernels);
        if (plan.bytes().back() > search.max_workspace_bytes) continue;
        const float time = trial ? trial->Time(plan) : 0;
        tried++;
        if (time >= best_time * kClearGain || (search.keeps_nan && !trial->KeepsNaN(plan))) continue;
        best.emplace(std::move(plan));
        best_time = time;
      } catch (const CodedError& error) {
        if (!IsRefusal(error)) throw;
      }
    }
    if (tried > 0) break;
  }
  return best ? best->Save() : "";
}

}  // namespace custos
