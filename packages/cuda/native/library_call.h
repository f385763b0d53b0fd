// Work that one of NVIDIA's libraries queues, with everything settled but its addresses.
#pragma once

#include <cstdint>
#include <vector>

#include "driver_api.h"

namespace custos {

class LibraryCall {
 public:
  LibraryCall() = default;
  LibraryCall(LibraryCall&&) = default;
  virtual ~LibraryCall() = default;

  // The bytes that each operand spans. The last is the workspace. One of no bytes has the address 0.
  const std::vector<uint64_t>& bytes() const { return bytes_; }
  // It allocates nothing on the card, so it may be captured.
  virtual void Run(const uint64_t* addresses, cu::Stream stream) const = 0;

 protected:
  std::vector<uint64_t> bytes_;
};

}  // namespace custos
