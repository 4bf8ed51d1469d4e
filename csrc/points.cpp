// Reads a user's matrix, and measures its rows in float64.
#include "simd.h"
#include "tiles.h"

namespace fastml::FASTML_ISA {
namespace {

constexpr int kWide = kLanesOf<double>, kVectors = kExactPanel / kWide;

// Sets out[row][j] = convert(the row's value j, j).
template <typename T, typename Out, typename F>
void read_rows(const Table& table, const int64_t* listed, int64_t first, int64_t count,
               Out* __restrict out, F convert) {
  constexpr int kLine = 64 / sizeof(T);
  constexpr int kAhead = 4096;  // bytes of listed rows that are fetched early
  const int64_t step = table.column_bytes / int64_t{sizeof(T)};
  const auto row_at = [&](int64_t i) FASTML_LAMBDA {
    return (const T*)(table.data + (listed ? listed[i] : first + i) * table.row_bytes);
  };
  with_length<4>(table.dim, [&](auto dim) FASTML_LAMBDA {
    const int64_t ahead = 1 + kAhead / (dim * sizeof(T) + 64);
    for (int64_t i = 0; i < count; ++i, out += dim) {
      const T* __restrict row = row_at(i), *next = row_at(min(i + ahead, count - 1));
      int64_t j = 0;
      if (dim > 4 && step == 1) {
        for (; j + kLine <= dim; j += kLine) {
          __builtin_prefetch(next + j);
#pragma GCC unroll 1
          for (int lane = 0; lane < kLine; ++lane) out[j + lane] = convert(row[j + lane], j + lane);
        }
        __builtin_prefetch(next + dim - 1);
        for (; j < dim; ++j) out[j] = convert(row[j], j);
      }
      for (; j < dim; ++j) out[j] = convert(row[j * step], j);
    }
  });
}

// f(a value of the table's type)
template <typename F>
FASTML_INLINE void with_type(const Table& table, F f) {
  const auto try_type = [&](int kind, auto value) {
    if (table.kind == kind && table.size == sizeof(value)) f(value);
  };
  try_type('f', double{}), try_type('f', float{});
  try_type('u', uint8_t{}), try_type('u', uint16_t{}), try_type('u', uint32_t{}),
      try_type('u', uint64_t{});
  try_type('i', int8_t{}), try_type('i', int16_t{}), try_type('i', int32_t{}),
      try_type('i', int64_t{});
}

void gather(const Table* table, const int64_t* listed, int64_t first, int64_t count, double* out) {
  const double scale = table->scale, *origin = table->origin;
  with_type(*table, [&](auto type) {
    read_rows<decltype(type)>(*table, listed, first, count, out,
                              [=](auto value, int64_t j) { return value * scale - origin[j]; });
  });
}

void narrow(const Narrowing* how, const int64_t* listed, int64_t first, int64_t count, float* out) {
  const double scale = how->table.scale, shrink = how->shrink, *origin = how->table.origin;
  if (const float* middle = how->float_middle) {
    const float factor = shrink;
    return read_rows<float>(how->table, listed, first, count, out,
                            [=](float value, int64_t j) { return (value - middle[j]) * factor; });
  }
  with_type(how->table, [&](auto type) {
    read_rows<decltype(type)>(how->table, listed, first, count, out, [=](auto value, int64_t j) {
      return (value * scale - origin[j]) * shrink;
    });
  });
}

void summarize(const double* rows, int64_t count, int64_t dim, const double* shift, double* facts) {
  const auto columns = [&](int64_t j, auto read, auto write) FASTML_LAMBDA {
    auto low = read(facts + j), high = read(facts + dim + j);
    auto total = read(facts + 2 * dim + j), squares = read(facts + 3 * dim + j);
    for (int64_t i = 0; i < count; ++i) {
      const auto value = read(rows + i * dim + j), offset = value - read(shift + j);
      low = min(value, low), high = max(value, high);
      total += offset, squares += offset * offset;
    }
    write(facts + j, low), write(facts + dim + j, high);
    write(facts + 2 * dim + j, total), write(facts + 3 * dim + j, squares);
  };
  int64_t j = 0;
  for (; j + kWide <= dim; j += kWide) {
    columns(
        j, [](const double* at) { return load(at); }, [](double* at, Doubles x) { store(at, x); });
  }
  for (; j < dim; ++j) {
    columns(j, [](const double* at) { return *at; }, [](double* at, double x) { *at = x; });
  }
}

void squares(const double* rows, int64_t count, int64_t dim, const double* panels, int64_t n_panels,
             double* out) {
  const int64_t width = n_panels * kExactPanel;
  for (int64_t p = 0; p < n_panels; ++p) {
    const double* panel = panels + p * dim * kExactPanel;
    for_groups<(kVectors > 2 ? 2 : 4)>(count, [&](int64_t first, auto size) FASTML_LAMBDA {
      constexpr int kRows = decltype(size)::value;
      Doubles sums[kRows * kVectors] = {};
      for (int64_t j = 0; j < dim; ++j) {
        unroll<kRows * kVectors>([&](auto i) FASTML_LAMBDA {
          const Doubles gap = load(panel + j * kExactPanel + i % kVectors * kWide) -
                              rows[(first + i / kVectors) * dim + j];
          sums[i] += gap * gap;
        });
      }
      unroll<kRows * kVectors>([&](auto i) FASTML_LAMBDA {
        store(out + (first + i / kVectors) * width + p * kExactPanel + i % kVectors * kWide,
              sums[i]);
      });
    });
  }
}

void own_squares(const double* rows, int64_t count, int64_t n_columns, const double* centres,
                 const int32_t* labels, double* out) {
  with_length<4>(n_columns, [&](auto dim) FASTML_LAMBDA {
    for (int64_t i = 0; i < count; ++i) {
      const double *row = rows + i * dim, *centre = centres + int64_t{labels[i]} * dim;
      Doubles even = {}, odd = {};
      int64_t j = 0;
      for (; dim > 4 && j + 2 * kWide <= dim; j += 2 * kWide) {
        const Doubles a = load(row + j) - load(centre + j);
        const Doubles b = load(row + j + kWide) - load(centre + j + kWide);
        even += a * a, odd += b * b;
      }
      double total = sum(even + odd);
      for (; j < dim; ++j) total += (row[j] - centre[j]) * (row[j] - centre[j]);
      out[i] = total;
    }
  });
}

void add_rows(const double* rows, int64_t count, int64_t n_columns, const double* weights,
              double* const* sums, double* sizes) {
  with_length<4>(n_columns, [&](auto dim) FASTML_LAMBDA {
    for (int64_t i = 0; i < count; ++i, rows += dim) {
      double *total = sums[i], weight = weights[i];
      Doubles parts[2] = {};
      int64_t j = 0;
      for (; dim > 4 && j + 2 * kWide <= dim; j += 2 * kWide) {
        unroll<2>([&](auto v) FASTML_LAMBDA {
          const Doubles value = load(rows + j + v * kWide);
          store(total + j + v * kWide, load(total + j + v * kWide) + weight * value);
          parts[v] += (Doubles)((Longs)value & INT64_MAX);
        });
      }
      double size = dim > 4 ? sum(parts[0] + parts[1]) : 0;
      for (; j < dim; ++j) total[j] += weight * rows[j], size += __builtin_fabs(rows[j]);
      sizes[i] = size;
    }
  });
}

void potentials(const double* squares, int64_t count, int64_t width, double* closest,
                const double* weights, double* totals) {
  for (int64_t column = 0; column < width; column += kExactPanel) {
    Doubles sums[2 * kVectors] = {};
    for_groups<2>(count, [&](int64_t first, auto size) FASTML_LAMBDA {
      unroll<decltype(size)::value>([&](auto r) FASTML_LAMBDA {
        const double* row = squares + (first + r) * width;
        const Doubles least = min(splat(row[0]), splat(closest[first + r]));
        const Doubles weight = splat(weights ? weights[first + r] : 1.);
        closest[first + r] = least[0];
        unroll<kVectors>([&](auto v) FASTML_LAMBDA {
          sums[r * kVectors + v] += weight * min(load(row + column + v * kWide), least);
        });
      });
    });
    unroll<kVectors>([&](auto v) FASTML_LAMBDA {
      store(totals + column + v * kWide, sums[v] + sums[kVectors + v]);
    });
  }
}

}  // namespace

void add_points(Tiles* tiles) {
  tiles->gather = gather;
  tiles->narrow = narrow;
  tiles->summarize = summarize;
  tiles->squares = squares;
  tiles->own_squares = own_squares;
  tiles->add_rows = add_rows;
  tiles->potentials = potentials;
}

}  // namespace fastml::FASTML_ISA
