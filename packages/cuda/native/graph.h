// A list of steps that is launched as one CUDA graph, on whatever memory and scalars each call brings.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <vector>

#include "step.h"

namespace custos {

using OwnedExecutable = Owned<cu::GraphExec, &cu::Api::cuGraphExecDestroy>;

// What `queue` puts on the stream, as a graph in place of running it.
OwnedGraph Capture(cu::Stream stream, const std::function<void()>& queue);
OwnedExecutable Instantiate(cu::Graph graph);

// In a loop, results alternate among a few allocations, so a few instances are kept, one for each set of allocations.
// Whatever else differs from an instance's last launch (a scalar, an offset) is patched into its nodes.
class Graph {
 public:
  // `after[i]` lists the earlier steps that step i waits for. A kernel that waits by itself starts while those
  // still run, if they are kernels and no more than `most_overlapped`.
  Graph(std::vector<std::vector<uint32_t>> after, size_t max_instances, size_t most_overlapped);

  void Launch(const std::vector<cu::Address>& allocations, cu::Stream stream);

  // What the next launch runs. They stay from call to call, so that only those that differ need to be sent.
  std::vector<Step> steps;

 private:
  struct Instance {
    // The driver names the nodes of an executable graph by those of its original.
    OwnedGraph original;
    OwnedExecutable executable;
    std::vector<cu::GraphNode> nodes;
    std::vector<Step> steps;
    std::vector<cu::Address> allocations;
  };

  Instance Build();
  bool StartsEarly(size_t step) const;
  // False where the driver refuses a change, and the instance is of no more use.
  bool Patch(Instance& instance);
  // The kernels that a library call launches, as a graph.
  OwnedGraph GraphOf(const Step& step);

  std::vector<std::vector<uint32_t>> after_;
  size_t max_instances_;
  size_t most_overlapped_;
  // The most recently launched first.
  std::list<Instance> instances_;
  OwnedStream capture_stream_;
};

}  // namespace custos
