#include "graph.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace custos {

OwnedGraph Capture(cu::Stream stream, const std::function<void()>& queue) {
  CU(cuStreamBeginCapture_v2, stream, cu::kCaptureRelaxed);
  cu::Graph graph = nullptr;
  try {
    queue();
  } catch (...) {
    if (driver.cuStreamEndCapture(stream, &graph) == cu::kSuccess) driver.cuGraphDestroy(graph);
    throw;
  }
  CU(cuStreamEndCapture, stream, &graph);
  return OwnedGraph(graph);
}

OwnedExecutable Instantiate(cu::Graph graph) {
  cu::GraphExec executable;
  CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
  return OwnedExecutable(executable);
}

Graph::Graph(std::vector<std::vector<uint32_t>> after, size_t max_instances, size_t most_overlapped)
    : steps(after.size()),
      after_(std::move(after)),
      max_instances_(std::max<size_t>(max_instances, 1)),
      most_overlapped_(most_overlapped) {
  for (size_t i = 0; i < after_.size(); i++) {
    for (const uint32_t earlier : after_[i]) {
      if (earlier >= i) throw std::invalid_argument("a step can wait only for an earlier one");
    }
  }
}

void Graph::Launch(const std::vector<cu::Address>& allocations, cu::Stream stream) {
  auto chosen = std::find_if(instances_.begin(), instances_.end(),
                             [&](const Instance& instance) { return instance.allocations == allocations; });
  if (chosen == instances_.end() && instances_.size() == max_instances_) --chosen;
  if (chosen != instances_.end() && Patch(*chosen)) {
    instances_.splice(instances_.begin(), instances_, chosen);
  } else {
    if (chosen != instances_.end()) instances_.erase(chosen);
    instances_.push_front(Build());
  }
  instances_.front().allocations = allocations;
  CU(cuGraphLaunch, instances_.front().executable.get(), stream);
}

Graph::Instance Graph::Build() {
  Instance instance;
  cu::Graph graph;
  CU(cuGraphCreate, &graph, 0);
  instance.original.reset(graph);
  std::vector<cu::GraphNode> waits;
  for (size_t i = 0; i < steps.size(); i++) {
    waits.clear();
    for (const uint32_t earlier : after_[i]) waits.push_back(instance.nodes[earlier]);
    cu::GraphNode node;
    if (steps[i].kind == Step::kLaunch) {
      const cu::KernelNode launch = steps[i].AsNode();
      const bool early = StartsEarly(i);
      CU(cuGraphAddKernelNode_v2, &node, graph, waits.data(), early ? 0 : waits.size(), &launch);
      static constexpr cu::Edge kEarly = {cu::kPortProgrammatic, 0, cu::kEdgeProgrammatic, {}};
      if (early) {
        for (const cu::GraphNode& earlier : waits) CU(cuGraphAddDependencies_v2, graph, &earlier, &node, &kEarly, 1);
      }
    } else {
      CU(cuGraphAddChildGraphNode, &node, graph, waits.data(), waits.size(), GraphOf(steps[i]).get());
    }
    instance.nodes.push_back(node);
  }
  instance.executable = Instantiate(graph);
  instance.steps = steps;
  return instance;
}

bool Graph::StartsEarly(size_t step) const {
  const auto is_launch = [&](uint32_t earlier) { return steps[earlier].kind == Step::kLaunch; };
  const std::vector<uint32_t>& after = after_[step];
  return driver.cuGraphAddDependencies_v2 && steps[step].kernel->starts_early && after.size() <= most_overlapped_ &&
         std::all_of(after.begin(), after.end(), is_launch);
}

bool Graph::Patch(Instance& instance) {
  cu::GraphExec executable = instance.executable.get();
  for (size_t i = 0; i < steps.size(); i++) {
    if (steps[i] == instance.steps[i]) continue;
    cu::Result result;
    if (steps[i].kind == Step::kLaunch) {
      const cu::KernelNode launch = steps[i].AsNode();
      result = driver.cuGraphExecKernelNodeSetParams_v2(executable, instance.nodes[i], &launch);
    } else {
      result = driver.cuGraphExecChildGraphNodeSetParams(executable, instance.nodes[i], GraphOf(steps[i]).get());
    }
    if (result != cu::kSuccess) return false;
    instance.steps[i] = steps[i];
  }
  return true;
}

OwnedGraph Graph::GraphOf(const Step& step) {
  if (!capture_stream_) capture_stream_ = NewStream();
  return Capture(capture_stream_.get(), [&] { step.Run(capture_stream_.get()); });
}

}  // namespace custos
