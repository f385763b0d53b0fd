#include "world.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>

#define MPI(name, ...) mpi::Check(mpi.name(__VA_ARGS__), #name)

namespace custos {
namespace {

// A reduction that is this small, over all the ranks, travels with the comparison and needs no second round.
constexpr size_t kInlineBytes = 32 << 10;
// MPI's working memory for this much stays in the cache, and is not mapped anew for each call.
constexpr size_t kReducedBytes = 2 << 20;
constexpr int kHeaderTag = 1, kExchangeTag = 2;

}  // namespace

World::World(const mpi::Api& api) : mpi(api) {
  int provided;
  MPI(MPI_Init_thread, nullptr, nullptr, mpi.thread_serialized, &provided);
  if (provided < mpi.thread_serialized) throw std::runtime_error("this build of MPI cannot be called from threads");
  MPI(MPI_Comm_rank, mpi.world, &rank);
  MPI(MPI_Comm_size, mpi.world, &size);
  mpi::Handle machine = 0;
  MPI(MPI_Comm_split_type, mpi.world, mpi.split_shared, rank, mpi.no_info, &machine);
  MPI(MPI_Comm_rank, machine, &local_rank);
  message_headers_ = 1 + kInlineBytes / sizeof(Header) / size;
  messages_.resize(message_headers_ * size);
}

std::array<size_t, 2> World::SizesOf(const Plan& plan) const {
  const size_t bytes = plan.bytes, at_root = plan.root == rank ? bytes : 0;
  if (plan.action == Plan::kGather) return {bytes, bytes * size};
  if (plan.action == Plan::kScatter) return {bytes * size, bytes};
  return {plan.action == Plan::kBroadcast ? at_root : bytes, plan.action == Plan::kReduce ? at_root : bytes};
}

void World::Run(const Plan& plan, Bytes in, Bytes out) {
  const mpi::Handle op = plan.action == Plan::kMax ? mpi.max : mpi.sum;
  const bool reduces = plan.action == Plan::kSum || plan.action == Plan::kMax;
  const bool is_inline = reduces && in.size <= (message_headers_ - 1) * sizeof(Header);
  Compare(plan, is_inline ? in : Bytes{nullptr, 0});
  if (is_inline) {
    // In the same order on every rank, so that all get the same bits.
    std::memcpy(out.data, MessageOf(0) + 1, out.size);
    for (int other = 1; other < size; other++)
      MPI(MPI_Reduce_local, MessageOf(other) + 1, out.data, plan.count, plan.type, op);
    return;
  }
  switch (plan.action) {
    case Plan::kNothing:
      return;
    case Plan::kSum:
    case Plan::kMax:
      for (size_t at = 0; at < in.size; at += kReducedBytes) {
        const int count = std::min(kReducedBytes, in.size - at) / (plan.bytes / plan.count);
        MPI(MPI_Allreduce, in.data + at, out.data + at, count, plan.type, op, mpi.world);
      }
      return;
    case Plan::kGather:
      return MPI(MPI_Allgather, in.data, plan.bytes, mpi.byte, out.data, plan.bytes, mpi.byte, mpi.world);
    case Plan::kScatter:
      return MPI(MPI_Reduce_scatter_block, in.data, out.data, plan.count, plan.type, op, mpi.world);
    case Plan::kReduce:
      return MPI(MPI_Reduce, in.data, out.data, plan.count, plan.type, op, plan.root, mpi.world);
    case Plan::kBroadcast:
      std::copy_n(in.data, in.size, out.data);
      return MPI(MPI_Bcast, out.data, plan.bytes, mpi.byte, plan.root, mpi.world);
    case Plan::kExchange:
      mpi::Handle receiving = 0, sending = 0;
      MPI(MPI_Irecv, out.data, plan.bytes, mpi.byte, plan.from, kExchangeTag, mpi.world, &receiving);
      MPI(MPI_Isend, in.data, plan.bytes, mpi.byte, plan.to, kExchangeTag, mpi.world, &sending);
      Wait(receiving);
      return Wait(sending);
  }
}

// Unlike a collective's, a message's length need not be agreed on beforehand.
void World::Compare(const Plan& plan, Bytes payload) {
  Header* const own = MessageOf(rank);
  *own = {plan.hash, plan.to, plan.from};
  std::copy_n(payload.data, payload.size, reinterpret_cast<uint8_t*>(own + 1));
  const int length = sizeof(Header) + payload.size, room = message_headers_ * sizeof(Header);
  requests_.assign(2 * (size - 1), 0);
  mpi::Handle* request = requests_.data();
  for (int distance = 1; distance < size; distance++) {
    const int to = (rank + distance) % size, from = (rank + size - distance) % size;
    MPI(MPI_Isend, own, length, mpi.byte, to, kHeaderTag, mpi.world, request++);
    MPI(MPI_Irecv, MessageOf(from), room, mpi.byte, from, kHeaderTag, mpi.world, request++);
  }
  for (mpi::Handle& each : requests_) Wait(each);
  for (int other = 1; other < size; other++) {
    if (MessageOf(other)->hash != MessageOf(0)->hash) Disagree(plan, 0, other);
  }
  for (int sender = 0; sender < size; sender++) {
    const int to = MessageOf(sender)->to;
    if (to >= 0 && MessageOf(to)->from != sender) Disagree(plan, sender, to);
  }
}

void World::Disagree(const Plan& plan, int a, int b) {
  Disagreement found = {{a, b}, {plan.text, plan.text}};
  for (int i = 0; i < 2; i++) {
    int length = plan.text.size();
    MPI(MPI_Bcast, &length, sizeof length, mpi.byte, found.ranks[i], mpi.world);
    found.texts[i].resize(length);
    MPI(MPI_Bcast, found.texts[i].data(), length, mpi.byte, found.ranks[i], mpi.world);
  }
  throw found;
}

// MPI's own wait would spin for as long as the other rank is busy, on a core that this one may need.
void World::Wait(mpi::Handle& request) const {
  using namespace std::chrono_literals;
  uint64_t status[8];
  std::chrono::steady_clock::time_point start;
  for (uint64_t tries = 0;; tries++) {
    int done;
    MPI(MPI_Test, &request, &done, status);
    if (done) return;
    if (tries == 64) start = std::chrono::steady_clock::now();
    if (tries <= 64) continue;
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited < 5ms)
      std::this_thread::yield();
    else
      std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 100, 2ms));
  }
}

}  // namespace custos
