// Products of tall, thin matrices, where a general BLAS spends most of its time copying.
#include "simd.h"
#include "tiles.h"

namespace fastml::FASTML_ISA {
namespace {

constexpr int kVectors = 64 / FASTML_VECTOR_BYTES, kWide = kLanesOf<double>;

template <typename T>
void pack_as(const T* rows, int64_t count, int64_t dim, T* panels) {
  constexpr int kLine = 64 / sizeof(T);
  for (int64_t j = 0; j < dim; j += kLine, panels += kGramRows * kLine) {
    for (int64_t i = 0; i < count; ++i) {
      unroll<kVectors>([&](auto v) FASTML_LAMBDA {
        store(panels + i * kLine + v * kLanesOf<T>, load(rows + i * dim + j + v * kLanesOf<T>));
      });
      for (int64_t lane = dim - j; lane < kLine; ++lane) panels[i * kLine + lane] = 0;
    }
  }
}

void pack_columns(const void* rows, int64_t count, int64_t dim, int is_double, void* panels) {
  if (is_double) return pack_as((const double*)rows, count, dim, (double*)panels);
  pack_as((const float*)rows, count, dim, (float*)panels);
}

// Turns each two rows of small whole numbers into one row of 16-bit pairs, if all are such.
[[maybe_unused]] bool pair_rows(const float* panels, int64_t n_panels, int64_t count,
                                int32_t* pairs) {
  for (int64_t p = 0; p < n_panels; ++p) {
    const float* panel = panels + p * kGramRows * kLineFloats;
    Ints is_odd = {};
    const auto whole = [&](int64_t place) FASTML_LAMBDA {
      const Floats value = load(panel + place);
      const Ints number = __builtin_convertvector(at_most(at_least(value, -2047), 2047), Ints);
      is_odd |= __builtin_convertvector(number, Floats) != value;
      return number;
    };
    for (int64_t i = 0; i < count * kLineFloats; i += 2 * kLineFloats) {
      unroll<kVectors>([&](auto v) FASTML_LAMBDA {
        const Ints both = (whole(i + v * kLanes) & 0xffff) | whole(i + kLineFloats + v * kLanes)
                                                                 << 16;
        store(pairs + p * kGramRows * kLineFloats / 2 + i / 2 + v * kLanes, both);
      });
    }
    if (lane_bits(is_odd)) return false;
  }
  return true;
}

template <typename V>
FASTML_INLINE void add_wide(double* out, V values) {
  typedef double Wide __attribute__((vector_size(8 * sizeof(V) / sizeof(values[0])), aligned(8)));
  *(Wide*)out += __builtin_convertvector(values, Wide);
}

template <typename T, typename F>
void add_gram_as(const T* panels, int64_t step, int64_t n_panels, int64_t count, double* out, T one,
                 F multiply) {
  using V = decltype(splat(T{}));
  constexpr int kLine = 64 / sizeof(T), kEach = kLanesOf<T>,
                kRows = kLine > 8 ? 12 / kVectors : 8 / kVectors;
  for (int64_t b = 0; b < n_panels; ++b) {
    const T* right = panels + b * step;
    for (int64_t a = 0; a <= b; ++a) {
      const T* left = panels + a * step;
      double* tile = out + (b * n_panels + a) * kLine * kLine;
      const auto rows = [&](int first, auto size) FASTML_LAMBDA {
        constexpr int kSums = decltype(size)::value * kVectors;
        V sums[kSums] = {};
        for (int i = 0; i < size * kLine; i += 8) __builtin_prefetch(tile + first * kLine + i, 1);
        for (int64_t i = 0; i < count * kLine; i += kLine) {
          unroll<kSums>([&](auto s) FASTML_LAMBDA {
            sums[s] += multiply(splat(left[i + first + s / kVectors]),
                                load(right + i + s % kVectors * kEach));
          });
        }
        unroll<kSums>([&](auto s)
                          FASTML_LAMBDA { add_wide(tile + first * kLine + s * kEach, sums[s]); });
      };
      constexpr int kParts = (kLine + kRows - 1) / kRows;
      unroll<kParts>([&](auto part) FASTML_LAMBDA {
        constexpr int kPart = decltype(part)::value, kFirst = kPart * kLine / kParts;
        rows(kFirst, Int<(kPart + 1) * kLine / kParts - kFirst>{});
      });
    }
    V sums[kVectors] = {};
    for (int64_t i = 0; i < count * kLine; i += kLine) {
      unroll<kVectors>([&](auto v) FASTML_LAMBDA {
        sums[v] += multiply(splat(one), load(right + i + v * kEach));
      });
    }
    double* totals = out + (n_panels * n_panels * kLine + b) * kLine;
    unroll<kVectors>([&](auto v) FASTML_LAMBDA { add_wide(totals + v * kEach, sums[v]); });
  }
}

void add_gram(const void* panels, int64_t n_panels, int64_t count, int is_double, int32_t* room,
              double* out) {
  const auto times = [](auto a, auto b) FASTML_LAMBDA { return a * b; };
  constexpr int64_t kStep = kGramRows * kLineFloats;
  if (is_double)
    return add_gram_as((const double*)panels, kStep / 2, n_panels, count, out, 1., times);
#ifdef FASTML_X86
  if (count % 2 == 0 && pair_rows((const float*)panels, n_panels, count, room)) {
    return add_gram_as<int32_t>(room, kStep / 2, n_panels, count / 2, out, 0x10001,
                                [](Ints a, Ints b) FASTML_LAMBDA { return multiply_pairs(a, b); });
  }
#endif
  add_gram_as((const float*)panels, kStep, n_panels, count, out, 1.f, times);
}

template <typename T>
bool project_as(const Projection& how, const T* rows, int64_t count, T* out) {
  using V = decltype(splat(T{}));
  constexpr int kEach = kLanesOf<T>, kRows = 6;
  const int64_t dim = how.dim, width = how.width, stride = how.stride;
  V zeros = {};
  const auto block = [&](int64_t first, auto n_rows) FASTML_LAMBDA {
    for_groups<2>((width + kEach - 1) / kEach, [&](int64_t vector, auto n_vectors) FASTML_LAMBDA {
      constexpr int kAcross = decltype(n_vectors)::value, kSums = decltype(n_rows)::value * kAcross;
      const int64_t column = vector * kEach;
      const T *axes = (const T*)how.axes + column, *offsets = (const T*)how.offsets + column;
      V sums[kSums] = {};
      for (int64_t j = 0; j < dim; ++j, axes += stride) {
        unroll<kSums>([&](auto s) FASTML_LAMBDA {
          sums[s] += load(axes + s % kAcross * kEach) * rows[(first + s / kAcross) * dim + j];
        });
      }
      unroll<kSums>([&](auto s) FASTML_LAMBDA {
        const int64_t at = column + s % kAcross * kEach;
        store_first(out + (first + s / kAcross) * width + at,
                    sums[s] + load(offsets + s % kAcross * kEach), width - at);
        if (!at) zeros += sums[s] * 0;
      });
    });
  };
  int64_t first = 0;
  for (; first + kRows <= count; first += kRows) block(first, Int<kRows>{});
  for (; first < count; ++first) block(first, Int<1>{});
  return zeros[0] == 0;
}

int project(const Projection* how, const void* rows, int64_t count, void* out) {
  if (how->is_double) return project_as(*how, (const double*)rows, count, (double*)out);
  return project_as(*how, (const float*)rows, count, (float*)out);
}

// out[i] += sign * the sum over j of thin[i * across + j * along] * block[j], for rows of `width`.
FASTML_INLINE void add_product(const double* thin, int64_t across, int64_t along, int64_t count,
                               int64_t depth, const double* block, int64_t width, double sign,
                               double* out, const double* ahead) {
  for_groups<6 / kVectors * 2>(count, [&](int64_t first, auto size) FASTML_LAMBDA {
    constexpr int kSums = decltype(size)::value * kVectors;
    for (int64_t column = 0; column < width; column += kExactPanel) {
      Doubles sums[kSums] = {};
      const double* own = thin + first * across;
      for (int64_t j = 0; j < depth; ++j, own += along) {
        __builtin_prefetch(own + (ahead - thin) + (along == 1 ? j % size * across : 0), 0, 2);
        unroll<kSums>([&](auto s) FASTML_LAMBDA {
          sums[s] +=
              load(block + j * width + column + s % kVectors * kWide) * own[s / kVectors * across];
        });
      }
      unroll<kSums>([&](auto s) FASTML_LAMBDA {
        double* place = out + (first + s / kVectors) * width + column + s % kVectors * kWide;
        store(place, load(place) + sign * sums[s]);
      });
    }
  });
}

void add_parts(const double* basis, int64_t stride, int64_t n_columns, const double* block,
               int64_t width, int64_t count, double* parts) {
  constexpr int kDepth = 48;
  for (int64_t i = 0; i < count; i += kDepth, basis += kDepth * stride) {
    add_product(basis, 1, stride, n_columns, min<int64_t>(kDepth, count - i), block + i * width,
                width, 1, parts, basis + kDepth * stride);
  }
}

void subtract_parts(const double* basis, int64_t stride, int64_t n_columns, const double* parts,
                    int64_t width, int64_t count, double* block) {
  add_product(basis, stride, 1, count, n_columns, parts, width, -1, block, basis + 12 * stride);
}

}  // namespace

void add_gram_tiles(Tiles* tiles) {
  tiles->pack_columns = pack_columns;
  tiles->add_gram = add_gram;
  tiles->project = project;
  tiles->add_parts = add_parts;
  tiles->subtract_parts = subtract_parts;
}

}  // namespace fastml::FASTML_ISA
