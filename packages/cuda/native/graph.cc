#include "graph.h"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <utility>

namespace custos {

static std::vector<cu::GraphNode> KernelsOf(cu::Graph graph) {
  cu::GraphNode nodes[16];
  size_t count = 16;
  CU(cuGraphGetNodes, graph, nodes, &count);
  for (size_t i = 0; i < count; i++) {
    int type;
    CU(cuGraphNodeGetType, nodes[i], &type);
    if (type != 0) return {};
  }
  return {nodes, nodes + count};
}

Graph::Graph(std::vector<std::vector<uint32_t>> after, size_t max_instances)
    : after_(std::move(after)), max_instances_(std::max<size_t>(max_instances, 1)) {
  for (size_t i = 0; i < after_.size(); i++) {
    for (const uint32_t earlier : after_[i]) {
      if (earlier >= i) throw std::invalid_argument("a step can wait only for an earlier one");
    }
  }
}

void Graph::Launch(const std::vector<Step>& steps, const std::vector<cu::Address>& allocations, cu::Stream stream) {
  if (steps.size() != after_.size()) throw std::invalid_argument("the graph has another number of steps");
  auto chosen = std::find_if(instances_.begin(), instances_.end(),
                             [&](const Instance& instance) { return instance.allocations == allocations; });
  if (chosen == instances_.end() && instances_.size() == max_instances_) --chosen;
  if (chosen != instances_.end() && Patch(*chosen, steps)) {
    instances_.splice(instances_.begin(), instances_, chosen);
  } else {
    if (chosen != instances_.end()) instances_.erase(chosen);
    instances_.push_front(Build(steps));
  }
  instances_.front().allocations = allocations;
  CU(cuGraphLaunch, instances_.front().executable.get(), stream);
}

Graph::Instance Graph::Build(const std::vector<Step>& steps) {
  Instance instance;
  cu::Graph graph;
  CU(cuGraphCreate, &graph, 0);
  instance.original.reset(graph);
  instance.flat.resize(steps.size());
  std::vector<cu::GraphNode> waits;
  for (size_t i = 0; i < steps.size(); i++) {
    waits.clear();
    for (const uint32_t earlier : after_[i]) waits.push_back(instance.nodes[earlier]);
    if (std::getenv("X_SERIAL") && i > 0) waits = {instance.nodes[i - 1]};
    cu::GraphNode node;
    if (steps[i].kind == Step::kLaunch) {
      const cu::KernelNode launch = steps[i].AsNode();
      CU(cuGraphAddKernelNode_v2, &node, graph, waits.data(), waits.size(), &launch);
    } else {
      const OwnedGraph captured = Capture(steps[i]);
      if (std::getenv("X_FLAT")) {
        for (cu::GraphNode source : KernelsOf(captured.get())) {
          cu::KernelNode launch = {};
          CU(cuGraphKernelNodeGetParams_v2, source, &launch);
          CU(cuGraphAddKernelNode_v2, &node, graph, waits.data(), waits.size(), &launch);
          CU(cuGraphKernelNodeCopyAttributes, node, source);
          waits = {node};
          instance.flat[i].push_back(node);
        }
      }
      if (instance.flat[i].empty())
        CU(cuGraphAddChildGraphNode, &node, graph, waits.data(), waits.size(), captured.get());
    }
    instance.nodes.push_back(node);
  }
  cu::GraphExec executable;
  CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
  instance.executable.reset(executable);
  instance.steps = steps;
  return instance;
}

bool Graph::Patch(Instance& instance, const std::vector<Step>& steps) {
  cu::GraphExec executable = instance.executable.get();
  for (size_t i = 0; i < steps.size(); i++) {
    if (steps[i] == instance.steps[i]) continue;
    cu::Result result = 0;
    if (steps[i].kind == Step::kLaunch) {
      const cu::KernelNode launch = steps[i].AsNode();
      result = driver.cuGraphExecKernelNodeSetParams_v2(executable, instance.nodes[i], &launch);
    } else if (!instance.flat[i].empty()) {
      const OwnedGraph captured = Capture(steps[i]);
      const auto sources = KernelsOf(captured.get());
      if (sources.size() != instance.flat[i].size()) return false;
      for (size_t j = 0; j < sources.size() && !result; j++) {
        cu::KernelNode launch = {};
        CU(cuGraphKernelNodeGetParams_v2, sources[j], &launch);
        result = driver.cuGraphExecKernelNodeSetParams_v2(executable, instance.flat[i][j], &launch);
      }
    } else {
      result = driver.cuGraphExecChildGraphNodeSetParams(executable, instance.nodes[i], Capture(steps[i]).get());
    }
    if (result != cu::kSuccess) return false;
    instance.steps[i] = steps[i];
  }
  return true;
}

OwnedGraph Graph::Capture(const Step& step) {
  if (!capture_stream_) capture_stream_ = NewStream();
  cu::Stream stream = capture_stream_.get();
  CU(cuStreamBeginCapture_v2, stream, cu::kCaptureRelaxed);
  cu::Graph graph = nullptr;
  try {
    step.Run(stream);
  } catch (...) {
    if (driver.cuStreamEndCapture(stream, &graph) == cu::kSuccess) driver.cuGraphDestroy(graph);
    throw;
  }
  CU(cuStreamEndCapture, stream, &graph);
  return OwnedGraph(graph);
}

}  // namespace custos
