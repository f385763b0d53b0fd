#include "isa.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace custos {

std::vector<InstructionSet> UsableInstructionSets() {
  std::vector<InstructionSet> sets = {{"baseline", &baseline::kPrimitives}};
#if defined(__x86_64__)
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned a = 0, b = 0, c = 0, d = 0;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return sets;
  // Which registers the operating system saves.
  constexpr unsigned kYmm = 0x06;
  constexpr unsigned kZmm = 0xe6;
  unsigned saved = 0;
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has(b, bit_AVX2) || !has(saved, kYmm)) return sets;
  sets.insert(sets.begin(), {"avx2", &avx2::kPrimitives});
  if (has(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL) && has(saved, kZmm)) {
    sets.insert(sets.begin(), {"avx512", &avx512::kPrimitives});
  }
#endif
  return sets;
}

}  // namespace custos
