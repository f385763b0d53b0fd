#include "trial.h"

#include <algorithm>
#include <limits>

#include "graph.h"

namespace custos {
namespace {

constexpr int kRunsPerTiming = 4;
constexpr int kTimings = 3;
// In every float type, the card's own NaN has these bits among its top 16, and no finite number or infinity has.
constexpr uint16_t kNaNBits = 0x7ff8;

}  // namespace

Trial::Block::Block(uint64_t size) : bytes(size) {
  if (bytes) CU(cuMemAlloc_v2, &address, bytes);
}

Trial::Block::~Block() {
  if (bytes) driver.cuMemFree_v2(address);
}

Trial::Trial(const std::vector<uint64_t>& bytes)
    : stream_(NewStream()), inputs_(*std::max_element(bytes.begin(), bytes.end() - 1)), result_(bytes.back()) {
  CU(cuMemsetD8Async, inputs_.address, 0xff, inputs_.bytes, stream_.get());
}

std::vector<uint64_t> Trial::AddressesFor(const LibraryCall& call) {
  const uint64_t needed = call.bytes().back();
  if (!workspace_ || workspace_->bytes < needed) workspace_.emplace(needed);
  std::vector<uint64_t> addresses(call.bytes().size() - 2, inputs_.address);
  addresses.insert(addresses.end(), {result_.address, workspace_->address});
  return addresses;
}

float Trial::Time(const LibraryCall& call) {
  const std::vector<uint64_t> addresses = AddressesFor(call);
  cu::Stream stream = stream_.get();
  const OwnedGraph graph = Capture(stream, [&] {
    for (int run = 0; run < kRunsPerTiming; run++) call.Run(addresses.data(), stream);
  });
  const OwnedExecutable executable = Instantiate(graph.get());
  const Event start(Event::kTimed), end(Event::kTimed);
  float least = std::numeric_limits<float>::infinity();
  for (int timing = 0; timing < kTimings; timing++) {
    start.Record(stream);
    CU(cuGraphLaunch, executable.get(), stream);
    end.Record(stream);
    end.Wait();
    float milliseconds;
    CU(cuEventElapsedTime, &milliseconds, start.get(), end.get());
    least = std::min(least, milliseconds / kRunsPerTiming);
  }
  return least;
}

bool Trial::KeepsNaN(const LibraryCall& call) {
  uint16_t top;
  const cu::Address last = result_.address + result_.bytes - sizeof top;
  cu::Stream stream = stream_.get();
  CU(cuMemsetD8Async, last, 0, sizeof top, stream);
  call.Run(AddressesFor(call).data(), stream);
  CU(cuMemcpyAsync, reinterpret_cast<cu::Address>(&top), last, sizeof top, stream);
  CU(cuStreamSynchronize, stream);
  return (top & kNaNBits) == kNaNBits;
}

}  // namespace custos
