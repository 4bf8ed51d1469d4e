// Scores of queries against many rows.
#include "simd.h"
#include "tiles.h"

namespace fastml::FASTML_ISA {
namespace {

// The norms come from the same pass as the products. The pass waits on memory either way, and
// there is then no stored norm to go stale.
template <int Q>
void cosines_of(const Rows* rows, const float* queries, float* scores, int64_t step) {
  const int64_t dim = rows->dim, whole = dim / kLanes * kLanes;
  // The last values come from a load that ends with the row, or one by one if the row is short.
  const Ints is_new = ~first_lanes(kLanes - (dim - whole));
  const auto load_rest = [&](const float* row) FASTML_LAMBDA {
    if (whole) return (Floats)((Ints)load(row + dim - kLanes) & is_new);
    Floats rest = {};
    for (int64_t column = 0; column < dim; ++column) rest[column] = row[column];
    return rest;
  };
  Floats query_rests[Q];
  unroll<Q>([&](auto q) FASTML_LAMBDA { query_rests[q] = load_rest(queries + q * dim); });
  constexpr int kRows = Q == 1 ? 4 : 2;  // side by side, so that no sum waits for the one before
  for (int64_t first = 0; first < rows->count; first += kLanes) {
    const int count = min<int64_t>(rows->count - first, kLanes);
    float sums[Q + 1][kLanes * kLanes], lengths[kLanes];  // the products, and then the squares
    for (int i = 0; i < kLanes; i += kRows) {
      const float* row[kRows];
      Floats own[kRows][Q + 1] = {};
      const auto add = [&](auto r, Floats x, auto query) FASTML_LAMBDA {
        unroll<Q>([&](auto q) FASTML_LAMBDA { own[r][q] = multiply_add(x, query(q), own[r][q]); });
        own[r][Q] = multiply_add(x, x, own[r][Q]);
      };
      unroll<kRows>([&](auto r) FASTML_LAMBDA {
        row[r] = rows->data + (first + min<int>(i + r, count - 1)) * rows->stride;
      });
      for (int64_t column = 0; column < (i < count ? whole : 0); column += kLanes) {
        unroll<kRows>([&](auto r) FASTML_LAMBDA {
          __builtin_prefetch(row[r] + column + kLanes * rows->stride);
          add(r, load(row[r] + column),
              [&](int q) FASTML_LAMBDA { return load(queries + q * dim + column); });
        });
      }
      unroll<kRows>([&](auto r) FASTML_LAMBDA {
        add(r, load_rest(row[r]), [&](int q) FASTML_LAMBDA { return query_rests[q]; });
        unroll<Q + 1>([&](auto q) FASTML_LAMBDA { store(sums[q] + (i + r) * kLanes, own[r][q]); });
      });
    }
    store(lengths, sum_each(sums[Q]));
    for (float& length : lengths) length = __builtin_sqrtf(length);
    for (int q = 0; q < Q; ++q) {
      const Floats cosine = select(load(lengths) > 0, sum_each(sums[q]) / load(lengths), Floats{});
      store_first(scores + q * step + first, cosine, count);
    }
  }
}

void cosine_scores(const Rows* rows, const float* queries, int64_t n_queries, float* scores,
                   int64_t step) {
  for_groups<3>(n_queries, [&](int64_t first, auto size) FASTML_LAMBDA {
    cosines_of<decltype(size)::value>(rows, queries + first * rows->dim, scores + first * step,
                                      step);
  });
}

// Each lane holds four codes. Its even and its odd ones are widened where they lie.
void coded_scores(const CodedRows* rows, const int16_t* query, float margin, float* bounds) {
  constexpr int kRows = 4;
  const int64_t stride = rows->stride;
  for (int64_t first = 0; first < rows->count; first += kLanes) {
    const int count = min<int64_t>(rows->count - first, kLanes);
    float products[kLanes * kLanes], scales[kLanes] = {};
    for (int i = 0; i < kLanes; i += kRows) {
      const int8_t* row[kRows];
      Ints sums[kRows] = {};
      unroll<kRows>([&](auto r) FASTML_LAMBDA {
        row[r] = rows->codes + (first + min<int>(i + r, count - 1)) * stride;
      });
      for (int64_t column = 0; column < stride; column += 4 * kLanes) {
        const Ints even = load((const int32_t*)(query + column / 2));
        const Ints odd = load((const int32_t*)(query + (stride + column) / 2));
        unroll<kRows>([&](auto r) FASTML_LAMBDA {
          __builtin_prefetch(row[r] + column + 16 * stride);
          const Shorts codes = (Shorts)load((const int32_t*)(row[r] + column));
          sums[r] += multiply_pairs((Ints)(codes << 8 >> 8), even) +
                     multiply_pairs((Ints)(codes >> 8), odd);
        });
      }
      unroll<kRows>([&](auto r) FASTML_LAMBDA {
        store(products + (i + r) * kLanes, __builtin_convertvector(sums[r], Floats));
      });
    }
    for (int i = 0; i < count; ++i) scales[i] = rows->scales[first + i];
    store_first(bounds + first, load(scales) * (sum_each(products) + margin), count);
  }
}

void code_directions(const Rows* rows, float length, int16_t* codes, int32_t* biases) {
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
