// Compares queries with a tree's boxes and leaves.
#include "simd.h"
#include "tiles.h"

namespace fastml::FASTML_ISA {
namespace {

template <int Kind, typename V>
FASTML_INLINE V extend(V distance, V gap) {
  if constexpr (Kind == kSquares) return distance + gap * gap;
  const V size = (V)((Ints)gap & ~(Ints)-V{});
  return Kind == kSizes ? distance + size : max(distance, size);
}

// f(a value of the panels' type, Int<norm>)
template <typename F>
FASTML_INLINE uint64_t with_kind(const Queries& queries, F f) {
  const auto with_norm = [&](auto value) FASTML_LAMBDA {
    if (queries.norm == kSquares) return f(value, Int<kSquares>{});
    return queries.norm == kSizes ? f(value, Int<kSizes>{}) : f(value, Int<kLargest>{});
  };
  return queries.is_double ? with_norm(double{}) : with_norm(float{});
}

template <typename T, int Kind>
uint64_t near_box_as(const Queries& queries, const T* box, uint64_t active) {
  using V = decltype(splat(T{}));
  constexpr int kWide = kLanesOf<T>, kVectors = kPanel / kWide;
  uint64_t near = 0;
  for (int first = 0; first < kBlockLeaves * kPanel; first += kPanel) {
    if (!uint16_t(active >> first)) continue;
    const T* panel = (const T*)queries.panels + first * queries.dim;
    V distances[kVectors] = {};
    for (int64_t j = 0; j < queries.box_dim; ++j) {
      const V low = splat(box[j]), high = splat(box[queries.box_dim + j]);
      unroll<kVectors>([&](auto v) FASTML_LAMBDA {
        const V value = load(panel + j * kPanel + v * kWide);
        distances[v] = extend<Kind>(distances[v], value - min(max(value, low), high));
      });
    }
    unroll<kVectors>([&](auto v) FASTML_LAMBDA {
      const int place = first + v * kWide;
      near |= uint64_t{lane_bits(distances[v] <= load((const T*)queries.limits + place))} << place;
    });
  }
  return near & active;
}

uint64_t near_box(const Queries* queries, const void* box, uint64_t active) {
  return with_kind(*queries, [&](auto value, auto norm) FASTML_LAMBDA {
    using T = decltype(value);
    return near_box_as<T, decltype(norm)::value>(*queries, (const T*)box, active);
  });
}

template <typename T, int Kind>
uint64_t near_leaf_as(const Queries& queries, const T* leaf, uint64_t active, uint16_t* maybe,
                      uint16_t* sure) {
  using V = decltype(splat(T{}));
  constexpr int kWide = kLanesOf<T>, kVectors = kPanel / kWide, kRows = 8 / kVectors;
  constexpr int kStretch = 16;  // columns between looks at whether every distance is too long
  const int64_t dim = queries.dim;
  uint64_t near = 0;
  while (active) {
    int which[kRows];
    const T* rows[kRows];
    take_bits<kRows>(active, which);
    unroll<kRows>([&](auto r) FASTML_LAMBDA {
      rows[r] = (const T*)queries.panels + (which[r] & -kPanel) * dim + (which[r] & (kPanel - 1));
    });
    V distances[kRows * kVectors] = {};
    bool is_near = true;
    for (int64_t j = 0; j < dim * kPanel && is_near;) {
      const int64_t rest = dim * kPanel - j;
      const int64_t stop = j + (rest < 3 * kStretch * kPanel / 2 ? rest : kStretch * kPanel);
      for (; j < stop; j += kPanel) {
        unroll<kRows * kVectors>([&](auto i) FASTML_LAMBDA {
          const V gap = load(leaf + j + i % kVectors * kWide) - rows[i / kVectors][j];
          distances[i] = extend<Kind>(distances[i], gap);
        });
      }
      decltype(V{} <= V{}) within = {};
      unroll<kRows>([&](auto r) FASTML_LAMBDA {
        V least = distances[r * kVectors];
        unroll<kVectors - 1>(
            [&](auto v) FASTML_LAMBDA { least = min(least, distances[r * kVectors + v + 1]); });
        within |= least <= ((const T*)queries.limits)[which[r]];
      });
      is_near = lane_bits(within);
    }
    if (!is_near) continue;
    unroll<kRows>([&](auto r) FASTML_LAMBDA {
      uint32_t may = 0, must = 0;
      unroll<kVectors>([&](auto v) FASTML_LAMBDA {
        const V distance = distances[r * kVectors + v];
        may |= lane_bits(distance <= ((const T*)queries.limits)[which[r]]) << v * kWide;
        must |= lane_bits(distance <= T(queries.sure)) << v * kWide;
      });
      maybe[which[r]] = may, sure[which[r]] = must;
      near |= uint64_t{may != 0} << which[r];
    });
  }
  return near;
}

uint64_t near_leaf(const Queries* queries, const void* leaf, uint64_t active, uint16_t* maybe,
                   uint16_t* sure) {
  return with_kind(*queries, [&](auto value, auto norm) FASTML_LAMBDA {
    using T = decltype(value);
    return near_leaf_as<T, decltype(norm)::value>(*queries, (const T*)leaf, active, maybe, sure);
  });
}

// In few dimensions squares are summed in order and never fused, as in scikit-learn's tree, because
// measurements often put points just at the limit.
constexpr int kMinFusedDim = 16;

void pull(const Leaves* given, const double* query, double limit, double decay, double* room,
          double* totals) {
  constexpr int kWide = kLanesOf<double>, kVectors = kPanel / kWide;
  const Leaves leaves = *given;
  with_length<4>(leaves.dim, [&](auto dim) FASTML_LAMBDA {
    double few[5 * kWide];
    double* __restrict sums = dim > 4 ? room : few;
    for (int64_t j = 0; j <= dim; ++j) store(sums + j * kWide, Doubles{});
    for (int64_t i = 0; i < leaves.count; ++i) {
      const int64_t first = int64_t{leaves.listed[i]} * kPanel;
      const double* leaf = leaves.panels + first * dim;
      Doubles squares[kVectors] = {}, shares[kVectors], total = {};
      int64_t column = 0;
      if (dim >= kMinFusedDim) {
        Doubles odd[kVectors] = {};
        for (; column + 2 <= dim; column += 2) {
          unroll<kVectors>([&](auto v) FASTML_LAMBDA {
            const Doubles a = load(leaf + column * kPanel + v * kWide) - query[column];
            const Doubles b = load(leaf + (column + 1) * kPanel + v * kWide) - query[column + 1];
            squares[v] += a * a, odd[v] += b * b;
          });
        }
        unroll<kVectors>([&](auto v) FASTML_LAMBDA { squares[v] += odd[v]; });
      }
      for (int64_t j = column; j < dim; ++j) {
        unroll<kVectors>([&](auto v) FASTML_LAMBDA {
          const Doubles gap = load(leaf + j * kPanel + v * kWide) - query[j];
          squares[v] += rounded_product(gap, gap);
        });
      }
      unroll<kVectors>([&](auto v) FASTML_LAMBDA {
        Doubles share = load(leaves.weights + first + v * kWide);
        if (decay) share *= exp(decay * min(squares[v], splat(limit)));
        total += shares[v] = (Doubles)((Longs)share & (Longs)(squares[v] <= limit));
      });
      if (dim > 4 && !lane_bits(total > 0)) continue;
      for (int64_t j = 0; j < dim; ++j) {
        Doubles part = {};
        unroll<kVectors>(
            [&](auto v) FASTML_LAMBDA { part += shares[v] * load(leaf + j * kPanel + v * kWide); });
        store(sums + j * kWide, load(sums + j * kWide) + part);
      }
      store(sums + dim * kWide, load(sums + dim * kWide) + total);
    }
    for (int64_t j = 0; j <= dim; ++j) totals[j] += sum(load(sums + j * kWide));
  });
}

}  // namespace

void add_tree(Tiles* tiles) {
  tiles->near_box = near_box;
  tiles->near_leaf = near_leaf;
  tiles->pull = pull;
}

}  // namespace fastml::FASTML_ISA
