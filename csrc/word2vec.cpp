// The word2vec gradient step for one window. With inputs X (M rows), outputs Y and signs s:
//   G = alpha * s * sigmoid(-s * Y X^T);   X += G^T Y;   Y += G X
// Negative sampling and the Huffman tree differ only in which outputs and signs they bring.
#include "simd.h"
#include "tiles.h"

namespace fastml::FASTML_ISA {
namespace {

// A score beyond this gets no gradient, so that a run with too high a rate cannot overflow.
constexpr float kSaturation = 30.f;

// Hands out the rows to prefetch. Loops that run along rows anyway take a few each, which spreads
// the misses out: a burst would fill the miss buffers and stall.
struct Prefetcher {
  float* const* next;
  float* const* end;

  FASTML_INLINE const float* take() {
    const float* row = *next;
    next += next < end;
    return row;
  }
  FASTML_INLINE void finish(int dim) {
    for (; next < end; ++next) {
      for (int column = 0; column < dim; column += kLineFloats)
        __builtin_prefetch(*next + column, 1);
    }
  }
};

// Where the parts of Window::scratch lie. Pair (output n, input m) has the index n * M + m.
struct Scratch {
  float *products, *signs, *gradients;

  FASTML_INLINE explicit Scratch(const Window& w) {
    const int64_t pairs = int64_t{kMaxGroup} * (w.n_outputs + kOutputSlack);
    products = w.scratch;
    signs = products + pairs * kLanes;
    gradients = signs + pairs;
  }
};

// For each pair of N outputs and M inputs, a vector whose lanes add up to its dot product.
// A row is prefetched meanwhile.
template <int M>
FASTML_INLINE void multiply(const Window& w, float* const* inputs, const Scratch& scratch,
                            Prefetcher& prefetcher) {
  constexpr int N = M == 1 ? 6 : M <= 4 ? 3 : 2;  // outputs at once; each divides the usual six
  const int64_t dim = w.dim;
  const float* x[M];
  unroll<M>([&](auto m) FASTML_LAMBDA { x[m] = inputs[m]; });
  for (int64_t first = 0; first < w.n_outputs; first += N) {
    const float *ahead = prefetcher.take(), *outputs[N];
    unroll<N>([&](auto n) FASTML_LAMBDA { outputs[n] = w.outputs[first + n]; });
    Floats sums[N][M] = {};
    int64_t column = 0;
    do {
      __builtin_prefetch(ahead + column, 1);
      Floats y[N];
      unroll<N>([&](auto n) FASTML_LAMBDA { y[n] = in_register(load(outputs[n] + column)); });
      unroll<M>([&](auto m) FASTML_LAMBDA {
        const Floats own = in_register(load(x[m] + column));
        unroll<N>([&](auto n) FASTML_LAMBDA { sums[n][m] += own * y[n]; });
      });
    } while ((column += kLanes) < dim);
    unroll<N * M>([&](auto i) FASTML_LAMBDA {
      store(scratch.products + (first * M + i) * kLanes, sums[i / M][i % M]);
    });
  }
}

// Turns the products into G, and multiplies each pair's probability into the likelihood. For many
// pairs each step has a loop of its own, because the processor overlaps only short turns.
template <bool kAreMany>
FASTML_INLINE void differentiate(Window& w, int n_pairs, const float* signs,
                                 const Scratch& scratch) {
  float *scores = scratch.gradients, *odds = scratch.products;
  Floats mantissa = load(w.likelihood.mantissa);
  Ints exponent = load(w.likelihood.exponent);
  Ints hopeless = load(w.likelihood.hopeless);
  const float alpha = w.alpha;
  const auto score_at = [&](int64_t i) FASTML_LAMBDA {
    return load(signs + i) * sum_each(scratch.products + i * kLanes);
  };
  const auto odds_of = [&](Floats score) FASTML_LAMBDA {
    return exp(at_most(at_least(score, -kSaturation), kSaturation));
  };
  if constexpr (kAreMany) {
    for (int64_t i = 0; i < n_pairs; i += kLanes) store(scores + i, score_at(i));
    for (int64_t i = 0; i < n_pairs; i += kLanes) store(odds + i, odds_of(load(scores + i)));
  }
  for (int64_t i = 0; i < n_pairs; i += kLanes) {
    const Floats score = kAreMany ? load(scores + i) : score_at(i);
    const Floats own = kAreMany ? load(odds + i) : odds_of(score), miss = 1.f / (1.f + own);
    const Ints learns = score * score < kSaturation * kSaturation;
    store(scratch.gradients + i, select(learns, alpha * load(signs + i), Floats{}) * miss);
    const Ints is_pair = first_lanes(n_pairs - i);
    hopeless -= is_pair & ~(score > -kSaturation);
    const Ints bits = (Ints)(mantissa * select(is_pair, own * miss, splat(1.f)));
    exponent += (bits >> 23) - 127;
    mantissa = (Floats)((bits & 0x007fffff) | 0x3f800000);
  }
  store(w.likelihood.mantissa, mantissa);
  store(w.likelihood.exponent, exponent);
  store(w.likelihood.hopeless, hopeless);
}

// Over a strip of K vectors: Y += G X in place, and errors = G^T Y from the values before.
template <int M, int K>
FASTML_INLINE void update_outputs(const Window& w, float* const* inputs, const float* gradients,
                                  int64_t column, Floats (&errors)[M][K]) {
  Floats x[M][K];
  unroll<M * K>([&](auto i) FASTML_LAMBDA {
    x[i / K][i % K] = load(inputs[i / K] + column + i % K * kLanes);
    errors[i / K][i % K] = Floats{};
  });
  for (float *const *output = w.outputs, *const *end = output + w.n_outputs; output < end;
       ++output, gradients += M) {
    float* row = *output + column;
    if constexpr (K == 1) {
      const Floats before = in_register(load(row));
      Floats after = before;
      unroll<M>([&](auto m) FASTML_LAMBDA {
        const Floats g = splat(gradients[m]);
        errors[m][0] += g * before;
        after += g * x[m][0];
      });
      store(row, after);
    } else {
      Floats g[M];
      unroll<M>([&](auto m) FASTML_LAMBDA { g[m] = splat(gradients[m]); });
      unroll<K>([&](auto k) FASTML_LAMBDA {
        Floats y = in_register(load(row + k * kLanes));
        unroll<M>([&](auto m) FASTML_LAMBDA { errors[m][k] += g[m] * y; });
        unroll<M>([&](auto m) FASTML_LAMBDA { y += g[m] * x[m][k]; });
        store(row + k * kLanes, y);
      });
    }
  }
}

// The widest strip whose inputs, errors and gradients fit the registers.
constexpr int strip_width(int m) {
  const int fits = (kRegisters - 1 - m) / (2 * m);
  return fits < 1 ? 1 : fits > 7 ? 7 : fits;
}

template <int K>
FASTML_INLINE void add_to(float* row, const Floats (&errors)[K]) {
  unroll<K>([&](auto k)
                FASTML_LAMBDA { store(row + k * kLanes, load(row + k * kLanes) + errors[k]); });
}

template <int M>
__attribute__((noinline)) void skipgram_group(Window& w, float* const* inputs,
                                              Prefetcher& prefetcher) {
  const Scratch scratch(w);
  for (int64_t n = 0; n < w.n_outputs; ++n) {
    const Floats sign = splat(w.signs[n]);
    for (int m = 0; m < M; m += kLanes) store(scratch.signs + n * M + m, sign);
  }
  multiply<M>(w, inputs, scratch, prefetcher);
  differentiate<true>(w, w.n_outputs * M, scratch.signs, scratch);
  const float* ahead = prefetcher.take();
  for_strips<strip_width(M)>(w.dim, [&](int64_t column, auto width) FASTML_LAMBDA {
    Floats errors[M][decltype(width)::value];
    unroll<decltype(width)::value>(
        [&](auto k) FASTML_LAMBDA { __builtin_prefetch(ahead + column + k * kLanes, 1); });
    update_outputs(w, inputs, scratch.gradients, column, errors);
    unroll<M>([&](auto m) FASTML_LAMBDA { add_to(inputs[m] + column, errors[m]); });
  });
}

// One step for each group of inputs, in turn. The groups are as even as they can be.
void skipgram(Window* w) {
  Prefetcher prefetcher{w->ahead, w->ahead + w->n_ahead};
  float* const* inputs = w->inputs;
  int left = w->n_inputs;
  for (int groups = left <= w->max_group ? 1 : (left - 1) / w->max_group + 1; groups > 0;
       --groups) {
    const int size = groups == 1 ? left : left / groups;
    with_constant<kMaxGroup>(size, [&](auto m) FASTML_LAMBDA {
      skipgram_group<decltype(m)::value>(*w, inputs, prefetcher);
    });
    inputs += size;
    left -= size;
  }
  prefetcher.finish(w->dim);
}

// A strip this wide stays in the registers while rows stream past it.
constexpr int kCbowStrip = kRegisters - 3 < 14 ? kRegisters - 3 : 14;

template <int K>
FASTML_INLINE void prefetch_strip(const float* row) {
  unroll<(K * kLanes + kLineFloats - 1) / kLineFloats>(
      [&](auto k) FASTML_LAMBDA { __builtin_prefetch(row + k * kLineFloats, 1); });
}

// One step with the combined context as the only input.
void cbow(Window* window) {
  Window& w = *window;
  const Scratch scratch(w);
  float* const hidden = w.hidden;
  float *const *inputs = w.inputs, *const *inputs_end = inputs + w.n_inputs;
  float* const* outputs = w.outputs;
  const int64_t n_outputs = w.n_outputs;
  const float input_scale = w.input_scale, error_scale = w.error_scale;
  for_strips<kCbowStrip>(w.dim, [&](int64_t column, auto width) FASTML_LAMBDA {
    constexpr int K = decltype(width)::value;
    Floats sums[K];
    unroll<K>([&](auto k) FASTML_LAMBDA { sums[k] = load(*inputs + column + k * kLanes); });
    for (auto input = inputs + 1; input < inputs_end; ++input) {
      const float* row = *input + column;
      unroll<K>([&](auto k) FASTML_LAMBDA { sums[k] += load(row + k * kLanes); });
    }
    unroll<K>([&](auto k)
                  FASTML_LAMBDA { store(hidden + column + k * kLanes, sums[k] *= input_scale); });
    for (int64_t n = 0; n < n_outputs; ++n) {
      const float* row = outputs[n] + column;
      float* product = scratch.products + n * kLanes;
      Floats halves[2] = {column ? load(product) : Floats{}, {}};
      unroll<K>([&](auto k) FASTML_LAMBDA { halves[k % 2] += sums[k] * load(row + k * kLanes); });
      store(product, halves[0] + halves[1]);
    }
  });
  differentiate<false>(w, n_outputs, w.signs, scratch);
  for_strips<kCbowStrip>(w.dim, [&](int64_t column, auto width) FASTML_LAMBDA {
    constexpr int K = decltype(width)::value;
    Prefetcher prefetcher{w.ahead, w.ahead + w.n_ahead};
    Floats errors[K] = {};
    const float* x = hidden + column;
    for (int64_t n = 0; n < n_outputs; ++n) {
      float* row = outputs[n] + column;
      const Floats g = splat(scratch.gradients[n]);
      prefetch_strip<K>(prefetcher.take() + column);
      unroll<K>([&](auto k) FASTML_LAMBDA {
        const Floats y = in_register(load(row + k * kLanes));
        errors[k] += g * y;
        store(row + k * kLanes, y + g * load(x + k * kLanes));
      });
    }
    if (error_scale != 1) unroll<K>([&](auto k) FASTML_LAMBDA { errors[k] *= error_scale; });
    for (auto input = inputs; input < inputs_end; ++input) add_to(*input + column, errors);
  });
}

void merge_row(float* shared, float* local, float* base, int dim, float damping) {
  Floats both = {}, theirs_squared = {};
  for (int i = 0; i < dim; i += kLanes) {
    const Floats mine = load(local + i) - load(base + i),
                 theirs = load(shared + i) - load(base + i);
    both += mine * theirs;
    theirs_squared += theirs * theirs;
  }
  const float overlap = sum(both), whole = sum(theirs_squared);
  const float kept = overlap <= 0 ? 1 : 1 - damping * (overlap < whole ? overlap / whole : 1);
  for (int i = 0; i < dim; i += kLanes) {
    const Floats merged = load(local + i) + kept * (load(shared + i) - load(base + i));
    store(shared + i, merged);
    store(local + i, merged);
    store(base + i, merged);
  }
}

}  // namespace

void add_word2vec(Tiles* tiles) {
  tiles->skipgram = skipgram;
  tiles->cbow = cbow;
  tiles->merge_row = merge_row;
}

}  // namespace fastml::FASTML_ISA
