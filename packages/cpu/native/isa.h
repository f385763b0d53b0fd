// The instruction sets that this processor and its operating system can run.
#pragma once

#include <vector>

#include "simd/primitives.h"

namespace custos {

struct InstructionSet {
  const char* name;
  Primitives primitives;
};

// Best first.
const std::vector<InstructionSet>& UsableInstructionSets();

}  // namespace custos
