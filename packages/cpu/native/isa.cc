#include "isa.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

namespace custos {
namespace {

// Worst first.
std::vector<InstructionSet> FindInstructionSets() {
  std::vector<InstructionSet> sets = {{"baseline", baseline::kPrimitives}};
  [[maybe_unused]] const auto has = [](uint64_t bits, uint64_t wanted) { return (bits & wanted) == wanted; };
  // A set with a dot product is the one before it, but for that.
  [[maybe_unused]] const auto extend = [&](const char* name) -> Primitives& {
    sets.push_back({name, sets.back().primitives});
    return sets.back().primitives;
  };
#if defined(__x86_64__)
  unsigned a = 0, b = 0, c = 0, d = 0;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return sets;
  // Which registers the operating system saves.
  constexpr unsigned kYmm = 0x06;
  constexpr unsigned kZmm = 0xe6;
  unsigned saved = 0;
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has(b, bit_AVX2) || !has(saved, kYmm)) return sets;
  sets.push_back({"avx2", avx2::kPrimitives});
  if (!has(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL) || !has(saved, kZmm)) return sets;
  sets.push_back({"avx512", avx512::kPrimitives});
#if defined(CUSTOS_HAS_AVX512VNNI)
  if (!has(c, bit_AVX512VNNI)) return sets;
  extend("avx512vnni").quantized = avx512vnni::FindQuantized;
#endif
#if defined(CUSTOS_HAS_AVX512BF16)
  if (a < 1 || !__get_cpuid_count(7, 1, &a, &b, &c, &d) || !has(a, bit_AVX512BF16)) return sets;
  // Intel's processors take longer for this dot product than for the two multiplications in f32 that it stands for.
  if (__get_cpuid(0, &a, &b, &c, &d) && b == signature_INTEL_ebx) return sets;
  extend("avx512bf16").bf16_pairs = &avx512bf16::kBF16Pairs;
#endif
#endif
#if defined(CUSTOS_HAS_NEONDOT)
  // Old C libraries lack the names of these bits.
  constexpr uint64_t kDotProduct = 1 << 20;
  if (!has(getauxval(AT_HWCAP), kDotProduct)) return sets;
  extend("neondot").quantized = neondot::FindQuantized;
#endif
#if defined(CUSTOS_HAS_NEONBF16)
  constexpr uint64_t kBF16 = 1 << 14;
  if (has(getauxval(AT_HWCAP2), kBF16)) extend("neonbf16").bf16_pairs = &neonbf16::kBF16Pairs;
#endif
  return sets;
}

}  // namespace

const std::vector<InstructionSet>& UsableInstructionSets() {
  // Never destroyed, since a worker's engine may still run while the process exits.
  static const auto* const sets = [] {
    const std::vector<InstructionSet> found = FindInstructionSets();
    return new std::vector<InstructionSet>(found.rbegin(), found.rend());
  }();
  return *sets;
}

}  // namespace custos
