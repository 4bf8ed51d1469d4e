// Squared distances between points that are rounded to whole numbers from -63 to 63.
#include "simd.h"
#include "tiles.h"

namespace fastml::FASTML_ISA {
namespace {

constexpr int kVectors = kPanel / kLanes, kRows = 8 / kVectors;

void code_bytes(const float* rows, int64_t count, int64_t dim, int64_t width, uint8_t* codes,
                int32_t* squares, float* errors) {
  const auto round = [](Floats value) FASTML_LAMBDA {
    const Floats most = in_register(splat(float{kMaxCode}));
    return (min(max(value, -most), most) + kRounder) - kRounder;
  };
  for (int64_t i = 0; i < count; ++i, rows += dim, codes += width) {
    constexpr int kStretch = 64;  // values that are narrowed together, which compilers do well
    Floats lost = {};
    float error = 0;
    int64_t j = 0;
    for (; j + kStretch <= dim; j += kStretch) {
      int32_t whole[kStretch];
      unroll<kStretch / kLanes>([&](auto v) FASTML_LAMBDA {
        const Floats value = load(rows + j + v * kLanes), rounded = round(value);
        lost += (value - rounded) * (value - rounded);
        store(whole + v * kLanes, __builtin_convertvector(rounded, Ints) + kMaxCode);
      });
#pragma GCC unroll 1
      for (int lane = 0; lane < kStretch; ++lane) codes[j + lane] = whole[lane];
    }
    for (; j < dim; ++j) {
      const float rounded = round(splat(rows[j]))[0];
      error += (rows[j] - rounded) * (rows[j] - rounded);
      codes[j] = int32_t(rounded) + kMaxCode;
    }
    for (; j < width; ++j) codes[j] = kMaxCode;
    int32_t square = 0;
    for (j = 0; j < width; ++j)
      square += int16_t(codes[j] - kMaxCode) * int16_t(codes[j] - kMaxCode);
    error += sum(lost);
    squares[i] = square;
    // With room for float32's rounding of the values, and of what is made of these.
    errors[i] = 1.01f * __builtin_sqrtf(error) + 1e-5f * __builtin_sqrtf(square) + 1e-5f;
  }
}

// use(row, vector of the panel, each lane's squared distance less the row's own square)
template <typename F>
FASTML_INLINE void meet_panel(const uint8_t* const* rows, const Codes& panels, int64_t number,
                              F use) {
  const int32_t* panel = panels.panels + number * (panels.width / 4 + 1) * kPanel;
  Ints sums[kRows * kVectors] = {};
  for (int64_t j = 0; j < panels.width; j += 8, panel += 2 * kPanel) {
    unroll<kRows>([&](auto r) FASTML_LAMBDA {
      int32_t first, second;
      __builtin_memcpy(&first, rows[r] + j, 4), __builtin_memcpy(&second, rows[r] + j + 4, 4);
      unroll<kVectors>([&](auto v) FASTML_LAMBDA {
        sums[r * kVectors + v] += multiply_eights(splat(first), load(panel + v * kLanes),
                                                  splat(second), load(panel + kPanel + v * kLanes));
      });
    });
  }
  unroll<kRows * kVectors>([&](auto i) FASTML_LAMBDA {
    use(i / kVectors, i % kVectors, load(panel + i % kVectors * kLanes) - 2 * sums[i]);
  });
}

FASTML_INLINE int32_t bound_of(float reach, int32_t square) {
  return int32_t(min(reach * reach * 1.0001f + 1, 2e9f)) - square;
}

void byte_scores(const Codes* rows, int64_t count, const Codes* given, int64_t n_panels,
                 int32_t* out) {
  const Codes panels = *given;
  for (int64_t p = 0; p < n_panels; ++p) {
    for (int64_t first = 0; first < count; first += kRows) {
      const uint8_t* own[kRows];
      unroll<kRows>([&](auto r) FASTML_LAMBDA {
        own[r] = rows->codes + min(first + r, count - 1) * panels.width;
      });
      meet_panel(own, panels, p, [&](int r, int v, Ints scores) FASTML_LAMBDA {
        store(out + (min(first + r, count - 1) * n_panels + p) * kPanel + v * kLanes, scores);
      });
    }
  }
}

int64_t near_least(const int32_t* scores, int64_t count, int32_t square, float margin,
                   int32_t* places) {
  Ints lows = load(scores);
  for (int64_t i = kLanes; i < count; i += kLanes) lows = min(lows, load(scores + i));
  int32_t least = lows[0];
  for (int i = 1; i < kLanes; ++i) least = min(least, lows[i]);
  const int32_t bound = bound_of(__builtin_sqrtf(least + square) + margin, square);
  int64_t n = 0;
  for (int64_t first = 0; first < count; first += 64) {
    uint64_t bits = 0;
    for (int i = 0; i < min<int64_t>(64, count - first); i += kLanes) {
      bits |= uint64_t{lane_bits(load(scores + first + i) <= bound)} << i;
    }
    for (; bits; bits &= bits - 1) places[n++] = first + __builtin_ctzll(bits);
  }
  return n;
}

uint64_t near_bytes(const Codes* given, int64_t first, uint64_t active, int64_t leaf, float reach) {
  const Codes points = *given;
  uint64_t near = 0;
  while (active) {
    int which[kRows];
    const uint8_t* rows[kRows];
    take_bits<kRows>(active, which);
    unroll<kRows>(
        [&](auto r) FASTML_LAMBDA { rows[r] = points.codes + (first + which[r]) * points.width; });
    meet_panel(rows, points, leaf, [&](int r, int, Ints scores) FASTML_LAMBDA {
      const int64_t row = first + which[r];
      const int32_t bound = bound_of(reach + points.errors[row], points.squares[row]);
      near |= uint64_t{lane_bits(scores <= bound) != 0} << which[r];
    });
  }
  return near;
}

}  // namespace

void add_bytes(Tiles* tiles) {
  tiles->has_fast_bytes = kHasFastBytes;
  tiles->code_bytes = code_bytes;
  tiles->byte_scores = byte_scores;
  tiles->near_least = near_least;
  tiles->near_bytes = near_bytes;
}

}  // namespace fastml::FASTML_ISA
