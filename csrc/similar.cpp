// The similarities of a sparse row to all others, and the best of them.
#include "simd.h"
#include "tiles.h"

namespace fastml::FASTML_ISA {
namespace {

// f(a value of the sums' type, Int<sums in a tally>)
template <typename F>
FASTML_INLINE void with_layout(int tally, F f) {
  if (tally == kProducts) return f(0.f, Int<1>{});
  if (tally == kCountedProducts) return f(0.f, Int<2>{});
  if (tally == kCosines) return f(0.f, Int<4>{});
  if (tally == kWholePearsons) return f(0.f, Int<8>{});
  if (tally == kPearsons) return f(0., Int<8>{});
  f(0., Int<2>{});
}

// Calls start(a) for each of the query's values, and what that returns with (row, b) for each row
// that has a value b in the same column.
template <typename Start>
FASTML_INLINE void for_pairs(const Comparison& how, const int32_t* columns, const float* values,
                             int64_t count, Start start) {
  constexpr int kLinesAhead = 24;
  const int32_t* rows = how.rows;
  const float* theirs = how.values;
  // The runs are too short for the processor to fetch ahead by itself.
  int64_t next = 0, ahead = 0, ahead_stop = 0;
  const auto fetch_line = [&]() FASTML_LAMBDA {
    if (ahead >= ahead_stop && next < count) {
      __builtin_prefetch(how.starts + columns[min(next + 4, count - 1)]);
      ahead = how.starts[columns[next]], ahead_stop = how.starts[columns[next] + 1], ++next;
    }
    __builtin_prefetch(rows + min(ahead, ahead_stop));
    __builtin_prefetch(theirs + min(ahead, ahead_stop));
    ahead += kLineFloats;
  };
  for (int line = 0; line < kLinesAhead; ++line) fetch_line();
  for (int64_t i = 0; i < count; ++i) {
    const auto add = start(values[i]);
    int64_t place = how.starts[columns[i]];
    const int64_t stop = how.starts[columns[i] + 1];
    for (; place + kLineFloats <= stop; place += kLineFloats) {
      fetch_line();
      unroll<kLineFloats>([&](auto j) FASTML_LAMBDA { add(rows[place + j], theirs[place + j]); });
    }
    if (place < stop) fetch_line();
    for (; place < stop; ++place) add(rows[place], theirs[place]);
  }
}

// Each sum gains (b * m + k) * (b * n + l), for constants of its own.
template <typename T, int N>
FASTML_INLINE void add_sums(const Comparison& how, const int32_t* columns, const float* values,
                            int64_t count, T* tallies) {
  constexpr int kWidth = N < kLanesOf<T> ? N : kLanesOf<T>, kParts = N / kWidth;
  typedef T Part __attribute__((vector_size(kWidth * sizeof(T)), aligned(sizeof(T))));
  for_pairs(how, columns, values, count, [&](T a) FASTML_LAMBDA {
    constexpr bool kIsDistance = N == 2 && sizeof(T) == 8;
    const T constants[4][8] = {{0, 1, 0, 1, 0, 1},
                               {1, kIsDistance ? -a : 0, a, 0, a, 0},
                               {0, kIsDistance, 0, 1, 0, 0},
                               {1, kIsDistance ? -a : a, a, 0, 1, 1}};
    Part c[4 * kParts];
    unroll<4 * N>([&](auto i)
                      FASTML_LAMBDA { c[i / kWidth][i % kWidth] = constants[i / N][i % N]; });
    return [=](int64_t row, T b) FASTML_LAMBDA {
      unroll<kParts>([&](auto p) FASTML_LAMBDA {
        *(Part*)(tallies + row * N + p * kWidth) +=
            (b * c[p] + c[kParts + p]) * (b * c[2 * kParts + p] + c[3 * kParts + p]);
      });
    };
  });
}

void add_tallies(const Comparison* given, const int32_t* columns, const float* values,
                 int64_t count, void* tallies) {
  const Comparison how = *given;
  with_layout(how.tally, [&](auto zero, auto n) FASTML_LAMBDA {
    using T = decltype(zero);
    if constexpr (n == 1) {
      for_pairs(how, columns, values, count, [&](float a) FASTML_LAMBDA {
        return [=](int64_t row, float b) FASTML_LAMBDA { ((float*)tallies)[row] += a * b; };
      });
    } else {
      add_sums<T, decltype(n)::value>(how, columns, values, count, (T*)tallies);
    }
  });
}

FASTML_INLINE Floats root(Floats x) {
  for (int i = 0; i < kLanes; ++i) x[i] = __builtin_sqrtf(x[i]);
  return x;
}

// The similarities of kLanes tallies, before any weighting. The plain loops vectorise.
template <typename T, int N>
FASTML_INLINE Floats measure(const Comparison& how, const T* sums, Floats scales, Floats& support) {
  float counts[kLanes], tops[kLanes], lefts[kLanes], rights[kLanes];
  if constexpr (N == 1) return load(sums) * scales;
#pragma GCC unroll 1
  for (int i = 0; i < kLanes; ++i) {
    const T* own = sums + i * N;
    counts[i] = own[0];
    if constexpr (N == 2 && sizeof(T) == 8) {
      tops[i] = own[1] * (how.unit * how.unit);
    } else if constexpr (N == 2) {
      tops[i] = own[1];
    } else if constexpr (N == 4) {
      tops[i] = own[1], lefts[i] = own[2], rights[i] = own[3];
    } else if constexpr (N == 8) {
      // What is left of a sum after rounding alone is no variance.
      constexpr double kKept = 1 - 1e-13;
      const double n = own[0], a = own[4], b = own[5];
      tops[i] = n * own[1] - a * b;
      lefts[i] = kKept * n * own[2] - a * a, rights[i] = kKept * n * own[3] - b * b;
    }
  }
  support = load(counts);
  const Floats top = load(tops), one = splat(1.f);
  if constexpr (N > 2) {
    const Floats bottom = root(load(lefts)) * root(load(rights));
    return select(bottom > 0, top / bottom, Floats{});
  }
  if constexpr (sizeof(T) == 4) return top * scales;
  return one / (one + (how.tally == kDistances ? root(top) : top / max(support, one)));
}

void close_tallies(const Comparison* given, void* tallies, int64_t count, float scale,
                   const float* scales, float* similarities) {
  const Comparison how = *given;
  with_layout(how.tally, [&](auto zero, auto n) FASTML_LAMBDA {
    using T = decltype(zero);
    constexpr int N = decltype(n)::value;
    for (int64_t first = 0; first < (count + kLineFloats - 1) / kLineFloats * kLineFloats;
         first += kLanes) {
      T* sums = (T*)tallies + first * N;
      Floats support = {};
      Floats value = measure<T, N>(how, sums, scale * load(scales + first), support);
      value = select(value >= how.floor, at_most(value, how.ceiling), Floats{});
      if constexpr (N > 1) {
        value *= at_most(support * (1 / how.significance), 1);
        if (how.shrinkage > 0) value *= (support - 1) / (support - 1 + how.shrinkage);
        value = select(support >= how.min_support, value, Floats{});
      }
      store(similarities + first, select(value > 0, value, Floats{}));
      unroll<N * sizeof(T) / 4>([&](auto i)
                                    FASTML_LAMBDA { store((float*)sums + i * kLanes, Floats{}); });
    }
  });
}

// Scores are never negative, so they are in the order of their bits.
typedef int32_t __attribute__((may_alias)) Bits;
FASTML_INLINE Ints bits_at(const float* scores) { return (Ints)load(scores); }

// The floor with at most k scores above it, and k or more at or above it unless it is 0.
int32_t find_floor(const float* scores, int64_t count, int64_t k, int64_t& n_above) {
  int32_t low = 0, high = INT32_MAX, middle = 0;  // the floor is from low to high
  n_above = 0;
  while (true) {
    Ints above = {}, least = splat(INT32_MAX), most = {}, top = {};
    for (int64_t i = 0; i < count; i += kLanes) {
      const Ints x = bits_at(scores + i), is_above = x > middle;
      above -= is_above;
      least = min(least, is_above ? x : splat(INT32_MAX));
      most = max(most, x & ~is_above);
      top = max(top, x);
    }
    int32_t n = 0, next = INT32_MAX, last = 0, highest = 0;
    for (int i = 0; i < kLanes; ++i) n += above[i];
    if (n == k) return n_above = n, middle;
    if (n > k) {
      for (int i = 0; i < kLanes; ++i) next = min(next, least[i]);
      low = next;
    } else {
      for (int i = 0; i < kLanes; ++i) last = max(last, most[i]);
      high = last, n_above = n;
    }
    if (high == INT32_MAX) {
      for (int i = 0; i < kLanes; ++i) highest = max(highest, top[i]);
      high = highest;
    }
    if (low >= high) return high;
    middle = low + (high - low) / 2;
  }
}

// Calls f(place) for each score whose bits are above `floor`.
template <typename F>
FASTML_INLINE void for_above(const float* scores, int64_t count, int32_t floor, F f) {
  for (int64_t first = 0; first < count; first += 64) {
    uint64_t mask = 0;
    for (int64_t i = 0; i < min<int64_t>(64, count - first); i += kLanes) {
      mask |= uint64_t{lane_bits(bits_at(scores + first + i) > floor)} << i;
    }
    for (; mask; mask &= mask - 1) f(first + __builtin_ctzll(mask));
  }
}

int64_t keep_best(const float* scores, int64_t count, int64_t k, int32_t* places, float* room) {
  int64_t n_kept = 0, n_above;
  const auto keep = [&](int64_t place) FASTML_LAMBDA { places[n_kept++] = place; };
  if (k >= count) return for_above(scores, count, 0, keep), n_kept;
  // The k-th highest of the maxima of some groups leaves few more than k scores to choose from.
  const int64_t n_groups = (2 * k + kLineFloats - 1) / kLineFloats * kLineFloats;
  const bool narrows = count > 4 * n_groups;
  if (narrows) {
    for (int64_t group = 0; group < n_groups; group += kLanes) store(room + group, Floats{});
    for (int64_t first = 0; first < count; first += n_groups) {
      for (int64_t i = 0; i < min(n_groups, count - first); i += kLanes) {
        store(room + i, max(load(room + i), load(scores + first + i)));
      }
    }
    for_above(scores, count, max(find_floor(room, n_groups, k, n_above) - 1, 0), keep);
    for (int64_t i = 0; i < n_kept; ++i) room[i] = scores[places[i]];
    store(room + n_kept, Floats{});
    scores = room, count = n_kept, n_kept = 0;
  }
  const int32_t floor = find_floor(scores, count, k, n_above);
  int64_t n_ties = k - n_above;
  for_above(scores, count, max(floor - (n_ties > 0), 0), [&](int64_t place) FASTML_LAMBDA {
    if (((const Bits*)scores)[place] > floor || n_ties-- > 0) keep(narrows ? places[place] : place);
  });
  return n_kept;
}

}  // namespace

void add_similar(Tiles* tiles) {
  tiles->add_tallies = add_tallies;
  tiles->close_tallies = close_tallies;
  tiles->keep_best = keep_best;
}

}  // namespace fastml::FASTML_ISA
