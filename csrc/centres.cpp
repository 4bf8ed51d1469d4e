// Finds each point's nearest centres in float32, and which points need that at all.
#include "simd.h"
#include "tiles.h"

namespace fastml::FASTML_ISA {
namespace {

// A load may run on into the next point's bounds, where the drift of -infinity hides them.
template <typename Count>
FASTML_INLINE uint64_t groups_within(const Bounds& bounds, Count n_vectors, int64_t point,
                                     float reach) {
  const float* lower = bounds.lower + point * bounds.n_groups;
  uint64_t groups = 0;
  for (int v = 0; v < n_vectors; ++v) {
    const auto is_open = load(lower + v * kLanes) < load(bounds.group_drifts + v * kLanes) + reach;
    groups |= uint64_t{lane_bits(is_open)} << v * kLanes;
  }
  return groups;
}

int64_t unsettled(const Bounds* given, int64_t first, int64_t count, int64_t* listed) {
  const Bounds bounds = *given;
  int64_t n = 0;
  with_length<2>((bounds.n_groups + kLanes - 1) / kLanes, [&](auto n_vectors) FASTML_LAMBDA {
    for (int64_t i = first; i < first + count; ++i) {
      listed[n] = i;
      const float reach = bounds.upper[i] + bounds.drifts[bounds.labels[i]];
      n += groups_within(bounds, n_vectors, i, reach) != 0;
    }
  });
  return n;
}

void open_groups(const Bounds* given, const int64_t* listed, int64_t count, const float* reaches,
                 uint64_t* groups) {
  const Bounds bounds = *given;
  const int n_vectors = (bounds.n_groups + kLanes - 1) / kLanes;
  for (int64_t i = 0; i < count; ++i) {
    groups[i] = groups_within(bounds, n_vectors, listed[i], reaches[i]);
  }
}

template <typename Length, typename F>
FASTML_INLINE float sum_of_squares(Length dim, F value_at) {
  Floats even = {}, odd = {};
  int64_t j = 0;
  const auto vector = [](const float* at) FASTML_LAMBDA { return load(at); };
  const auto scalar = [](const float* at) FASTML_LAMBDA { return *at; };
  if (dim >= 16 * kLanes) {  // more sums at once hide each one's latency
    Floats sums[8] = {};
    for (; j + 8 * kLanes <= dim; j += 8 * kLanes) {
      unroll<8>([&](auto v) FASTML_LAMBDA {
        sums[v] += value_at(vector, j + v * kLanes) * value_at(vector, j + v * kLanes);
      });
    }
    even = (sums[0] + sums[1]) + (sums[2] + sums[3]),
    odd = (sums[4] + sums[5]) + (sums[6] + sums[7]);
  }
  for (; dim > 4 && j + 2 * kLanes <= dim; j += 2 * kLanes) {
    const Floats a = value_at(vector, j), b = value_at(vector, j + kLanes);
    even += a * a, odd += b * b;
  }
  if (dim > 4 && j + kLanes <= dim) even += value_at(vector, j) * value_at(vector, j), j += kLanes;
  float total = dim > 4 ? sum(even + odd) : 0;
  for (; j < dim; ++j) total += value_at(scalar, j) * value_at(scalar, j);
  return total;
}

void measure(const float* rows, int64_t count, int64_t n_columns, float* squares,
             const float* centres, const int32_t* labels, float* own) {
  with_length<4>(n_columns, [&](auto dim) FASTML_LAMBDA {
    for (int64_t i = 0; i < count; ++i) {
      const float* row = rows + i * dim;
      squares[i] = sum_of_squares(dim, [&](auto read, int64_t j) { return read(row + j); });
      if (!labels) continue;
      const float* centre = centres + int64_t{labels[i]} * dim;
      own[i] = sum_of_squares(
          dim, [&](auto read, int64_t j) { return read(row + j) - read(centre + j); });
    }
  });
}

void to_panel(const float* __restrict rows, int64_t n_columns, float* __restrict panel) {
  with_length<4>(n_columns, [&](auto dim) FASTML_LAMBDA {
    int64_t j = 0;
    for (; dim > 4 && j + kLanes <= dim; j += kLanes) {
      for (int i = 0; i < kPanel; i += kLanes)
        transpose(rows + i * dim + j, dim, panel + j * kPanel + i, kPanel);
    }
    for (; j < dim; ++j) {
      for (int i = 0; i < kPanel; ++i) panel[j * kPanel + i] = rows[i * dim + j];
    }
    Floats squares[kPanel / kLanes] = {};
    for (j = 0; j < dim; ++j) {
      unroll<kPanel / kLanes>([&](auto v) FASTML_LAMBDA {
        squares[v] += load(panel + j * kPanel + v * kLanes) * load(panel + j * kPanel + v * kLanes);
      });
    }
    unroll<kPanel / kLanes>(
        [&](auto v) FASTML_LAMBDA { store(panel + dim * kPanel + v * kLanes, squares[v]); });
  });
}

// A score plus |x|^2 is at most error * |x|^2 above the squared distance D, and at most
// error * (|x|^2 + 2 |c|^2) below it, where |c|^2 <= 2 |x|^2 + 2 D.
void label_panels(const float* panel, int64_t count, const AllCentres* given, int32_t* labels,
                  uint32_t* marks) {
  constexpr int kVectors = kPanel / kLanes;
  const AllCentres centres = *given;
  with_length<4>(centres.dim, [&](auto dim) FASTML_LAMBDA {
    constexpr int kAtOnce = sizeof(dim) == sizeof(int64_t) ? 10 / kVectors : 2;
    for (int64_t p = 0; p < count; ++p, panel += (dim + 1) * kPanel, labels += kPanel) {
      Floats first[kVectors], second[kVectors];
      Ints best[kVectors] = {}, number = {};
      unroll<kVectors>([&](auto v) FASTML_LAMBDA { first[v] = second[v] = splat(3e38f); });
      for_groups<kAtOnce>(centres.count, [&](int64_t c, auto size) FASTML_LAMBDA {
        constexpr int kSize = decltype(size)::value;
        const float* rows = centres.rows + c * (dim + 1);
        Floats scores[kSize * kVectors];
        unroll<kSize * kVectors>(
            [&](auto i) FASTML_LAMBDA { scores[i] = splat(rows[i / kVectors * (dim + 1) + dim]); });
        for (int64_t j = 0; j < dim; ++j) {
          unroll<kSize * kVectors>([&](auto i) FASTML_LAMBDA {
            scores[i] += load(panel + j * kPanel + i % kVectors * kLanes) *
                         rows[i / kVectors * (dim + 1) + j];
          });
        }
        unroll<kSize * kVectors>([&](auto i) FASTML_LAMBDA {
          constexpr int v = decltype(i)::value % kVectors;
          const Floats score = scores[i], before = in_register(first[v]);
          best[v] = score < first[v] ? number : best[v];
          second[v] = min(max(score, before), second[v]);
          first[v] = min(score, in_register(before));
          if (v == kVectors - 1) number += 1;
        });
      });
      uint32_t mark = 0;
      unroll<kVectors>([&](auto v) FASTML_LAMBDA {
        const Floats square = load(panel + dim * kPanel + v * kLanes);
        const Floats doubt = centres.error * (7 * square + 5 * at_least(first[v] + square, 0));
        const Ints is_sure = (second[v] - first[v] > doubt + kTiny) & (square < kHuge);
        const Ints old = load(labels + v * kLanes), now = is_sure ? best[v] : old;
        store(labels + v * kLanes, now);
        mark |= (lane_bits(now != old) | lane_bits(~is_sure) << kPanel) << v * kLanes;
      });
      marks[p] = mark;
    }
  });
}

// The least two of some keys. A key is a float that is not negative, with a place in its low bits.
struct Least {
  Ints first, second;
};

FASTML_INLINE Least merge(Least a, Least b) {
  return {min(a.first, b.first), min(max(a.first, b.first), min(a.second, b.second))};
}

// As sum_each: lane i of the result has the least two keys in all the lanes of each[i].
template <int N = kLanes>
FASTML_INLINE Least least_of_each(const Least* each) {
  if constexpr (N == 1) {
    return *each;
  } else {
    constexpr int unit = N <= 4 ? 1 : 4, span = N <= 4 ? 4 : kLanes;
    const Least a = least_of_each<N / 2>(each), b = least_of_each<N / 2>(each + N / 2);
    const auto half = [&](auto odd) FASTML_LAMBDA {
      constexpr int kOdd = decltype(odd)::value;
      return Least{
          (Ints)alternate<unit, span, kOdd>((Floats)a.first, (Floats)b.first, CountTo<kLanes>{}),
          (Ints)alternate<unit, span, kOdd>((Floats)a.second, (Floats)b.second, CountTo<kLanes>{})};
    };
    return merge(half(Int<0>{}), half(Int<1>{}));
  }
}

void nearest_two(const Narrow* points, const int32_t* listed, int64_t count,
                 const CentreGroup* given, float* firsts, float* seconds, int32_t* places) {
  constexpr int kVectors = kPanel / kLanes, kRows = 12 / kVectors, kAtOnce = 48;
  constexpr int32_t kInfinity = 0x7f800000;
  const CentreGroup group = *given;
  const int64_t dim = points->dim;
  const int32_t place_mask = (1 << group.index_bits) - 1;
  for (int64_t start = 0; start < count; start += kAtOnce) {
    const int n = min<int64_t>(kAtOnce, count - start);
    Least least[kAtOnce];
    for (int i = 0; i < n || i % kLanes; ++i) least[i] = {splat(kInfinity), splat(kInfinity)};
    for (int p = 0; p < group.n_panels; ++p) {
      const float* panel = group.panels + p * (dim + 1) * kPanel;
      for_groups<kRows>(n, [&](int64_t first, auto size) FASTML_LAMBDA {
        constexpr int kSize = decltype(size)::value;
        const int32_t* own = listed + start + first;
        const float* rows[kSize];
        Floats sums[kSize * kVectors] = {};
        unroll<kSize>([&](auto r) FASTML_LAMBDA { rows[r] = points->rows + own[r] * dim; });
        const char* ahead = group.ahead && !p ? group.ahead + 4 * (start + first) * dim : nullptr;
        for (int64_t j = 0; j < dim; ++j) {
          if (ahead) __builtin_prefetch(ahead + 4 * kSize * j, 0, 2);
          unroll<kSize * kVectors>([&](auto i) FASTML_LAMBDA {
            sums[i] += load(panel + j * kPanel + i % kVectors * kLanes) * rows[i / kVectors][j];
          });
        }
        unroll<kSize>([&](auto r) FASTML_LAMBDA {
          const Floats square = splat(points->squares[own[r]]);
          Least two = least[first + r];
          unroll<kVectors>([&](auto v) FASTML_LAMBDA {
            const Floats constant = load(panel + dim * kPanel + v * kLanes);
            const Floats total = sums[r * kVectors + v] + constant + square * group.keep;
            const Ints key = (max((Ints)total, Ints{}) & ~place_mask) |
                             (lane_numbers(CountTo<kLanes>{}) + (p * kPanel + v * kLanes));
            if (group.every)
              store(group.every + (start + first + r) * kPanel + v * kLanes, at_least(total, 0));
            two = {min(two.first, key), min(two.second, max(two.first, key))};
          });
          least[first + r] = two;
        });
      });
    }
    for (int i = 0; i < n; i += kLanes) {
      const Least two = least_of_each(least + i);
      store(places + start + i, two.first & place_mask);
      store(firsts + start + i, (Floats)(two.first & ~place_mask));
      store(seconds + start + i, (Floats)(two.second & ~place_mask));
    }
  }
  for (int64_t i = 0; group.every && i < count * kPanel; ++i)
    group.every[i] = __builtin_sqrtf(group.every[i]);
  const int64_t padded = (count + kLanes - 1) / kLanes * kLanes;
  for (int64_t i = 0; i < padded; ++i) firsts[i] = __builtin_sqrtf(firsts[i]);
  for (int64_t i = 0; i < padded; ++i) seconds[i] = __builtin_sqrtf(seconds[i]);
}

}  // namespace

void add_centres(Tiles* tiles) {
  tiles->unsettled = unsettled;
  tiles->open_groups = open_groups;
  tiles->measure = measure;
  tiles->to_panel = to_panel;
  tiles->label_panels = label_panels;
  tiles->nearest_two = nearest_two;
}

}  // namespace fastml::FASTML_ISA
