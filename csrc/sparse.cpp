// A sparse matrix times a few dense columns.
#include "simd.h"
#include "tiles.h"

namespace fastml::FASTML_ISA {
namespace {

void sparse_product(const SparseRows* given, int64_t start, int64_t stop, const double* dense,
                    int64_t width, double* out) {
  constexpr int kWide = kLanesOf<double>, kVectors = kExactPanel / kWide, kAhead = 12;
  const SparseRows rows = *given;
  const int64_t last = rows.starts[stop] - 1, stride = width + (-width & (kExactPanel - 1));
  for (int64_t i = start; i < stop; ++i) {
    for_groups<(kVectors > 2 ? 2 : 3)>(stride / kExactPanel, [&](int64_t panel,
                                                                 auto n_panels) FASTML_LAMBDA {
      constexpr int kPanels = decltype(n_panels)::value;
      const double* columns = dense + panel * kExactPanel;
      Doubles sums[kPanels * kVectors] = {};
      for (int64_t place = rows.starts[i]; place < rows.starts[i + 1]; ++place) {
        const double* row = columns + rows.columns[place] * stride;
        const double* later = columns + rows.columns[min(place + kAhead, last)] * stride;
        unroll<kPanels>([&](auto p) FASTML_LAMBDA { __builtin_prefetch(later + p * kExactPanel); });
        unroll<kPanels * kVectors>(
            [&](auto v) FASTML_LAMBDA { sums[v] += load(row + v * kWide) * rows.values[place]; });
      }
      unroll<kPanels * kVectors>([&](auto v) FASTML_LAMBDA {
        const int64_t column = panel * kExactPanel + v * kWide;
        store_first(out + i * width + column, sums[v], width - column);
      });
    });
  }
}

}  // namespace

void add_sparse(Tiles* tiles) { tiles->sparse_product = sparse_product; }

}  // namespace fastml::FASTML_ISA
