// Running a library's call on memory of its own, to learn what the library does not tell.
#pragma once

#include <optional>
#include <vector>

#include "driver.h"
#include "library_call.h"

namespace custos {

// For calls that write only their last operand before the workspace. All that they read is NaN, and lies in one block.
class Trial {
 public:
  // `bytes` are those of the operands, without the workspace.
  explicit Trial(const std::vector<uint64_t>& bytes);

  // In milliseconds. The runs form a graph, which hides the host's share and shows that they can be captured.
  float Time(const LibraryCall& call);
  // Whether the result ends in NaN. Some engines' ReLU makes 0 of it.
  bool KeepsNaN(const LibraryCall& call);

 private:
  class Block {
   public:
    explicit Block(uint64_t size);
    ~Block();
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;

    const uint64_t bytes;
    cu::Address address = 0;
  };

  std::vector<uint64_t> AddressesFor(const LibraryCall& call);

  const OwnedStream stream_;
  const Block inputs_, result_;
  std::optional<Block> workspace_;
};

}  // namespace custos
