// Scores of queries against many rows.
#include "simd.h"
#include "tiles.h"

namespace fastml::FASTML_ISA {
namespace {

// The norms come from the same pass as the products. The pass waits on memory either way, and
// there is then no stored norm to go stale.
void cosine_scores(const Rows* rows, const float* query, float* scores) {
  const int64_t dim = rows->dim, whole = dim / kLanes * kLanes;
  // The last values come from a load that ends with the row, or one by one if the row is short.
  const Ints is_new = ~first_lanes(kLanes - (dim - whole));
  const auto load_rest = [&](const float* row) FASTML_LAMBDA {
    if (whole) return (Floats)((Ints)load(row + dim - kLanes) & is_new);
    Floats rest = {};
    for (int64_t column = 0; column < dim; ++column) rest[column] = row[column];
    return rest;
  };
  const Floats query_rest = load_rest(query);
  for (int64_t first = 0; first < rows->count; first += kLanes) {
    const int count = min<int64_t>(rows->count - first, kLanes);
    float products[kLanes * kLanes], squares[kLanes * kLanes], cosines[kLanes], lengths[kLanes];
    // Unrolled, the copies may fuse differently, and a row's score would depend on its place.
#pragma GCC unroll 1
    for (int i = 0; i < kLanes; ++i) {
      Floats product = {}, square = {};
      if (i < count) {
        const float* row = rows->data + (first + i) * rows->stride;
        for (int64_t column = 0; column < whole; column += kLanes) {
          const Floats x = load(row + column);
          product += x * load(query + column);
          square += x * x;
        }
        const Floats x = load_rest(row);
        product += x * query_rest;
        square += x * x;
      }
      store(products + i * kLanes, product);
      store(squares + i * kLanes, square);
    }
    store(lengths, sum_each(squares));
    for (float& length : lengths) length = __builtin_sqrtf(length);
    const Floats cosine = select(load(lengths) > 0, sum_each(products) / load(lengths), Floats{});
    store(count == kLanes ? scores + first : cosines, cosine);
    for (int i = 0; i < count % kLanes; ++i) scores[first + i] = cosines[i];
  }
}

// Compilers turn this plain loop into each machine's integer multiply-and-add instructions, which
// vector extensions cannot name. The sums are exact, so their order does not matter.
void coded_scores(const CodedRows* rows, const int16_t* query, float margin, float* bounds) {
  constexpr int kRows = 4;
  const int64_t stride = rows->stride, count = rows->count;
  for (int64_t first = 0; first < count; first += kRows) {
    const int8_t* row[kRows];
    int32_t sums[kRows] = {};
    unroll<kRows>([&](auto i) FASTML_LAMBDA {
      row[i] = rows->codes + (first + i < count ? first + i : first) * stride;
    });
    for (int64_t ahead = 0; ahead < kRows * stride; ahead += 4 * kLineFloats) {
      __builtin_prefetch(row[0] + 2 * kRows * stride + ahead);
    }
    for (int64_t column = 0; column < stride; ++column) {
      unroll<kRows>([&](auto i)
                        FASTML_LAMBDA { sums[i] += int16_t{row[i][column]} * query[column]; });
    }
    for (int i = 0; i < kRows && first + i < count; ++i) {
      bounds[first + i] = rows->scales[first + i] * (sums[i] + margin);
    }
  }
}

void code_directions(const Rows* rows, float length, int16_t* codes, int32_t* biases) {
  constexpr float kRounder = 12582912.f;  // 1.5 * 2^23: adding it leaves an integer in the low bits
  const int64_t dim = rows->dim, whole = dim / kLanes * kLanes;
  for (int64_t i = 0; i < rows->count; ++i, codes += dim + dim % 2) {
    const float* row = rows->data + i * rows->stride;
    Floats squares = {};
    for (int64_t j = 0; j < whole; j += kLanes) squares += load(row + j) * load(row + j);
    float square = sum(squares);
    for (int64_t j = whole; j < dim; ++j) square += row[j] * row[j];
    const bool is_safe = square > 1e-25f && square < 1e25f;
    biases[i] = is_safe || square == 0 ? 0 : INT32_MAX;
    if (!is_safe) {
      __builtin_memset(codes, 0, dim * sizeof(int16_t));
      continue;
    }
    const float scale = length / __builtin_sqrtf(square);
    for (int64_t j = 0; j < dim; ++j) {
      const float rounded = row[j] * scale + kRounder;
      int32_t bits;
      __builtin_memcpy(&bits, &rounded, sizeof bits);
      codes[j] = bits;
    }
  }
}

void tail_lengths(const int16_t* codes, int64_t count, int64_t n_pairs, int64_t n_head,
                  int32_t* lengths) {
  for (int64_t i = 0; i < count; ++i, codes += 2 * n_pairs) {
    int32_t square = 0;
    for (int64_t j = 2 * n_head; j < 2 * n_pairs; ++j) square += codes[j] * codes[j];
    lengths[i] = square ? __builtin_sqrt(square) + 1 : 0;
  }
}

int64_t screen(const Screen* given, Hit* hits) {
  constexpr int kVectors = kPanel / kLanes, kRows = kScreenRows / kVectors;
  const Screen job = *given;
  int64_t n_hits = 0;
  for (int64_t first = 0; first < job.count; first += kRows) {
    const int32_t* rows = job.rows + first * job.n_pairs;
    Ints sums[kRows * kVectors];
    unroll<kRows * kVectors>(
        [&](auto i) FASTML_LAMBDA { sums[i] = splat(job.biases[first + i / kVectors]); });
    const auto add_pairs = [&](int64_t start, int64_t stop) FASTML_LAMBDA {
      for (int64_t pair = start; pair < stop; ++pair) {
        Ints queries[kVectors];
        unroll<kVectors>([&](auto v) FASTML_LAMBDA {
          queries[v] = load(job.panel + pair * kPanel + v * kLanes);
        });
        unroll<kRows>([&](auto r) FASTML_LAMBDA {
          const Ints row = splat(rows[r * job.n_pairs + pair]);
          unroll<kVectors>([&](auto v) FASTML_LAMBDA {
            sums[r * kVectors + v] += multiply_pairs(row, queries[v]);
          });
        });
      }
    };
    const auto may_pass = [&](auto to_come) FASTML_LAMBDA {
      Ints above = {};
      unroll<kRows * kVectors>([&](auto i) FASTML_LAMBDA {
        above =
            in_register(above | (sums[i] + to_come(i) > load(job.floors + i % kVectors * kLanes)));
      });
      return lane_bits(above);
    };
    add_pairs(0, job.n_head);
    const auto tails = [&](int i) FASTML_LAMBDA {
      return multiply_pairs(splat(job.row_tails[first + i / kVectors]),
                            load(job.query_tails + i % kVectors * kLanes));
    };
    if (!may_pass(tails)) continue;
    add_pairs(job.n_head, job.n_pairs);
    if (!may_pass([](int) { return 0; })) continue;
    int32_t products[kRows * kPanel];
    unroll<kRows * kVectors>([&](auto i) FASTML_LAMBDA { store(products + i * kLanes, sums[i]); });
    for (int32_t i = 0; i < kRows * kPanel && first + i / kPanel < job.count; ++i) {
      if (products[i] > job.floors[i % kPanel]) {
        hits[n_hits++] = {int32_t(first + i / kPanel), i % kPanel, products[i]};
      }
    }
  }
  return n_hits;
}

int64_t first_above(const float* scores, int64_t count, float floor) {
  constexpr int kVectors = 8;
  int64_t i = 0;
  for (; i + kVectors * kLanes <= count; i += kVectors * kLanes) {
    Ints above = {};
    unroll<kVectors>([&](auto k) FASTML_LAMBDA { above |= load(scores + i + k * kLanes) > floor; });
    if (any(above)) break;
  }
  while (i < count && !(scores[i] > floor)) ++i;
  return i;
}

}  // namespace

void add_scan(Tiles* tiles) {
  tiles->cosine_scores = cosine_scores;
  tiles->coded_scores = coded_scores;
  tiles->code_directions = code_directions;
  tiles->tail_lengths = tail_lengths;
  tiles->screen = screen;
  tiles->first_above = first_above;
}

}  // namespace fastml::FASTML_ISA
