// A stable sort of unsigned keys, each with its place in the row.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace custos {

template <class Key>
struct Item {
  Key key;
  uint32_t place;

  bool operator<(const Item& other) const { return key < other.key || (key == other.key && place < other.place); }
};

// The least and greatest of some keys. Digits are taken from a key's distance to the least.
template <class Key>
struct KeyRange {
  Key least = static_cast<Key>(-1);
  Key greatest = 0;

  void Include(Key key) {
    least = std::min(least, key);
    greatest = std::max(greatest, key);
  }
  int Bits() const { return greatest == least ? 0 : 64 - __builtin_clzll(greatest - least); }
};

// Turns counts into the places where their buckets begin.
inline void CountsToStarts(uint32_t* counts, size_t buckets) {
  uint32_t start = 0;
  for (size_t i = 0; i < buckets; i++) start += std::exchange(counts[i], start);
}

template <class Key>
class RadixSort {
  using Entry = Item<Key>;

 public:
  // `spare` has room for as many items. Returns whichever of the two holds the result.
  static Entry* Sort(Entry* items, Entry* spare, size_t n) {
    if (n <= kMostInserted) return Insert(items, n);
    KeyRange<Key> range;
    for (size_t i = 0; i < n; i++) range.Include(items[i].key);
    const int bits = range.Bits();
    if (bits == 0) return items;
    const int log = 64 - __builtin_clzll(n);
    const int widest = std::min(kWidestDigit, log);
    const int passes = (bits + widest - 1) / widest;
    if (passes == 1 || (passes <= kMostPasses && n <= kMostCached)) {
      return FromLowDigit(items, spare, n, range.least, passes, (bits + passes - 1) / passes);
    }
    return FromHighDigit(items, spare, n, range.least, bits, n > kMostCached ? 8 : widest);
  }

 private:
  static constexpr size_t kMostInserted = 24;
  static constexpr size_t kMostCached = 1 << 15;
  static constexpr int kWidestDigit = 11;
  static constexpr int kMostPasses = 4;

  static Entry* Insert(Entry* items, size_t n) {
    for (size_t i = 1; i < n; i++) {
      const Entry item = items[i];
      size_t hole = i;
      for (; hole > 0 && item.key < items[hole - 1].key; hole--) items[hole] = items[hole - 1];
      items[hole] = item;
    }
    return items;
  }

  // One pass of a counting sort. Leaves in `ends` where each bucket ends.
  static void Distribute(const Entry* from, Entry* to, size_t n, Key least, int shift, int width, uint32_t* ends) {
    const Key mask = (Key{1} << width) - 1;
    std::fill_n(ends, mask + 1, 0);
    for (size_t i = 0; i < n; i++) ends[((from[i].key - least) >> shift) & mask]++;
    CountsToStarts(ends, mask + 1);
    for (size_t i = 0; i < n; i++) {
      const Entry item = from[i];
      to[ends[((item.key - least) >> shift) & mask]++] = item;
    }
  }

  static Entry* FromLowDigit(Entry* items, Entry* spare, size_t n, Key least, int passes, int width) {
    uint32_t ends[1 << kWidestDigit];
    for (int pass = 0; pass < passes; pass++) {
      Distribute(items, spare, n, least, pass * width, width, ends);
      std::swap(items, spare);
    }
    return items;
  }

  // Each level takes five bits or more, which bounds the depth.
  static Entry* FromHighDigit(Entry* items, Entry* spare, size_t n, Key least, int bits, int width) {
    uint32_t ends[1 << kWidestDigit];
    Distribute(items, spare, n, least, bits - width, width, ends);
    for (size_t bucket = 0, begin = 0; begin < n; begin = ends[bucket++]) {
      const size_t size = ends[bucket] - begin;
      if (size < 2) continue;
      const Entry* sorted = Sort(spare + begin, items + begin, size);
      if (sorted != spare + begin) std::copy_n(sorted, size, spare + begin);
    }
    return spare;
  }
};

}  // namespace custos
