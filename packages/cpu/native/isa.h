// The instruction sets that this processor and its operating system can run.
#pragma once

#include <vector>

#include "simd/primitives.h"

namespace custos {

struct InstructionSet {
  const char* name;
  const Primitives* primitives;
};

// Best first.
std::vector<InstructionSet> UsableInstructionSets();

}  // namespace custos
