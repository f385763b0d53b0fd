// This process among the ranks. Before each transfer, all of them compare what they are about to do.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "custos/arguments.h"
#include "mpi.h"

namespace custos {

struct Plan {
  // `kReduce` sums to the root alone.
  enum Action { kNothing, kSum, kMax, kGather, kScatter, kBroadcast, kReduce, kExchange };

  Action action;
  mpi::Handle type;
  // Of what one rank gives or gets, whichever is less.
  int count, bytes;
  int root, to, from;
  // Of all that the ranks must agree on.
  uint64_t hash;
  std::string text;
};

// Two ranks, and the text of each one's plan. Every rank throws the same.
struct Disagreement {
  std::array<int, 2> ranks;
  std::array<std::string, 2> texts;
};

// For one thread at a time.
class World {
 public:
  explicit World(const mpi::Api& mpi);

  // The bytes of the input and of the output on this rank.
  std::array<size_t, 2> SizesOf(const Plan& plan) const;
  void Run(const Plan& plan, Bytes in, Bytes out);

  const mpi::Api mpi;
  int rank, size, local_rank;

 private:
  struct Header {
    uint64_t hash;
    int32_t to, from;
  };

  // Sends each rank the header, with `payload` behind it, and gets theirs.
  void Compare(const Plan& plan, Bytes payload);
  [[noreturn]] void Disagree(const Plan& plan, int a, int b);
  void Wait(mpi::Handle& request) const;
  Header* MessageOf(int sender) { return &messages_[sender * message_headers_]; }

  // The room for each rank's message, in headers.
  size_t message_headers_;
  std::vector<Header> messages_;
  std::vector<mpi::Handle> requests_;
};

}  // namespace custos
