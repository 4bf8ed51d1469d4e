// Vectors as wide as the instruction set being compiled, from GCC and Clang vector extensions.
// Everything has internal linkage, so that the linker never hands wide code to a narrow caller.
#pragma once

#include <stdint.h>

#define FASTML_INLINE inline __attribute__((always_inline))
#define FASTML_LAMBDA __attribute__((always_inline))

// Defining this on the command line runs a wide tile's logic on a machine that lacks the width.
#ifndef FASTML_VECTOR_BYTES
#if defined(__AVX512F__)
#define FASTML_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define FASTML_VECTOR_BYTES 32
#else
#define FASTML_VECTOR_BYTES 16
#endif
#endif

// Names the x86 instruction that works on whole vectors, where there is one.
#if FASTML_VECTOR_BYTES == 64 && defined(__AVX512F__)
#define FASTML_X86(name) _mm512_##name
#elif FASTML_VECTOR_BYTES == 32 && defined(__AVX2__)
#define FASTML_X86(name) _mm256_##name
#elif FASTML_VECTOR_BYTES == 16 && defined(__SSE2__)
#define FASTML_X86(name) _mm_##name
#endif
#ifdef FASTML_X86
#include <immintrin.h>
#endif

namespace {

constexpr int kLanes = FASTML_VECTOR_BYTES / 4;
#if FASTML_VECTOR_BYTES == 64 || defined(__aarch64__)
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = 16;
#endif

// 1.5 * 2^23: adding it rounds to a whole number, which it leaves in the low bits.
constexpr float kRounder = 12582912.f;

typedef float Floats __attribute__((vector_size(FASTML_VECTOR_BYTES)));
typedef int32_t Ints __attribute__((vector_size(FASTML_VECTOR_BYTES)));
typedef int16_t Shorts __attribute__((vector_size(FASTML_VECTOR_BYTES)));
typedef float LooseFloats __attribute__((vector_size(FASTML_VECTOR_BYTES), aligned(4)));
typedef int32_t LooseInts __attribute__((vector_size(FASTML_VECTOR_BYTES), aligned(4)));

typedef double Doubles __attribute__((vector_size(FASTML_VECTOR_BYTES)));
typedef int64_t Longs __attribute__((vector_size(FASTML_VECTOR_BYTES)));
typedef double LooseDoubles __attribute__((vector_size(FASTML_VECTOR_BYTES), aligned(8)));

template <typename T>
constexpr int kLanesOf = FASTML_VECTOR_BYTES / sizeof(T);

FASTML_INLINE Doubles load(const double* from) { return *(const LooseDoubles*)from; }
FASTML_INLINE void store(double* to, Doubles value) { *(LooseDoubles*)to = value; }
FASTML_INLINE Doubles splat(double value) { return value - Doubles{}; }
FASTML_INLINE Floats load(const float* from) { return *(const LooseFloats*)from; }
FASTML_INLINE Ints load(const int32_t* from) { return *(const LooseInts*)from; }
FASTML_INLINE void store(float* to, Floats value) { *(LooseFloats*)to = value; }
FASTML_INLINE void store(int32_t* to, Ints value) { *(LooseInts*)to = value; }
FASTML_INLINE Floats splat(float value) { return value - Floats{}; }
FASTML_INLINE Ints splat(int32_t value) { return value - Ints{}; }
// Stores only the first `count` lanes, which may be none or more than all.
template <typename T, typename V>
FASTML_INLINE void store_first(T* to, V value, int64_t count) {
  if (count >= kLanesOf<T>) return store(to, value);
  for (int i = 0; i < kLanesOf<T> - 1; ++i) {
    if (i < count) to[i] = value[i];
  }
}
FASTML_INLINE Floats select(Ints mask, Floats yes, Floats no) { return mask ? yes : no; }
// These four give their second argument for a NaN.
template <typename V>
FASTML_INLINE V min(V a, V b) {
  return a < b ? a : b;
}
template <typename V>
FASTML_INLINE V max(V a, V b) {
  return a > b ? a : b;
}
FASTML_INLINE Floats at_most(Floats x, float bound) { return x < bound ? x : splat(bound); }
FASTML_INLINE Floats at_least(Floats x, float bound) { return x > bound ? x : splat(bound); }

// Stops the compiler from loading a value again for each use, or from moving work across here.
template <typename Vector>
FASTML_INLINE Vector in_register(Vector value) {
#ifdef FASTML_X86
  asm("" : "+v"(value));
#endif
  return value;
}

// A product that is rounded by itself, and never fused with the addition that follows.
FASTML_INLINE Doubles rounded_product(Doubles a, Doubles b) {
#ifdef FASTML_X86
  return in_register(a * b);
#else
  Doubles product = a * b;
  asm("" : "+m"(product));
  return product;
#endif
}

// a * b + c, fused wherever the machine can. Left to itself, a compiler may fuse only some copies.
FASTML_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
#if defined(FASTML_X86) && defined(__FMA__)
  return FASTML_X86(fmadd_ps)(a, b, c);
#elif defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  for (int i = 0; i < kLanes; ++i) c[i] = __builtin_fmaf(a[i], b[i], c[i]);
  return c;
#else
  return a * b + c;
#endif
}

// Compile-time integers, in place of the standard library's.
template <int N>
struct Int {
  static constexpr int value = N;
  constexpr operator int() const { return N; }
};
template <int... I>
struct Indices {};
template <int N, int... I>
struct CountTo : CountTo<N - 1, N - 1, I...> {};
template <int... I>
struct CountTo<0, I...> : Indices<I...> {};

template <typename F, int... I>
FASTML_INLINE void for_indices(Indices<I...>, F f) {
  (f(Int<I>{}), ...);
}
// f(0), ..., f(N - 1) without a loop, so that arrays indexed by the argument live in registers.
template <int N, typename F>
FASTML_INLINE void unroll(F f) {
  for_indices(CountTo<N>{}, f);
}
// f(Int<n>) for a run-time n in 1..Max; nothing for any other n.
template <int Max, typename F>
FASTML_INLINE void with_constant(int n, F f) {
  unroll<Max>([&](auto i) FASTML_LAMBDA {
    if (n == i + 1) f(Int<decltype(i)::value + 1>{});
  });
}
// f(Int<n>) for n in 1..Max, and f(n) for any other: short loops unroll, and long ones vectorise.
template <int Max, typename F>
FASTML_INLINE void with_length(int64_t n, F f) {
  if (n > Max) return f(n);
  with_constant<Max>(n, f);
}
// Covers `count` items with groups of at most Max: f(first item, Int<items>).
template <int Max, typename F>
FASTML_INLINE void for_groups(int64_t count, F f) {
  int64_t first = 0;
  for (; first + Max <= count; first += Max) f(first, Int<Max>{});
  with_constant<Max - 1>(count - first, [&](auto size) FASTML_LAMBDA { f(first, size); });
}
// Covers `dim` floats with strips of at most Max vectors: f(first float, Int<vectors>).
template <int Max, typename F>
FASTML_INLINE void for_strips(int dim, F f) {
  int64_t column = 0;
  int vectors = (dim + kLanes - 1) / kLanes;
  for (; vectors >= Max; vectors -= Max, column += Max * kLanes) f(column, Int<Max>{});
  if constexpr (Max > 1) {
    with_constant<Max - 1>(vectors, [&](auto width) FASTML_LAMBDA { f(column, width); });
  }
}

template <int... I>
FASTML_INLINE Ints lane_numbers(Indices<I...>) {
  return Ints{I...};
}
FASTML_INLINE Ints first_lanes(int count) { return lane_numbers(CountTo<kLanes>{}) < count; }

// Within each span of `Span` lanes: the even (or odd) units of a, then those of b.
template <int Unit, int Span, int Odd>
constexpr int alternate_lane(int lane) {
  const int within = lane % Span, half = within % (Span / 2);
  return lane - within + (within >= Span / 2 ? kLanes : 0) + (half / Unit * 2 + Odd) * Unit +
         half % Unit;
}
template <int Unit, int Span, int Odd, int... I>
FASTML_INLINE Floats alternate(Floats a, Floats b, Indices<I...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, alternate_lane<Unit, Span, Odd>(I)...);
#else
  return __builtin_shuffle(a, b, Ints{alternate_lane<Unit, Span, Odd>(I)...});
#endif
}

// Lane i of the result is the sum of the lanes of the i-th of kLanes consecutive vectors. The
// first two rounds stay inside 128 bits, where shuffles are cheapest.
template <int N = kLanes>
FASTML_INLINE Floats sum_each(const float* vectors) {
  if constexpr (N == 1) {
    return load(vectors);
  } else {
    constexpr int unit = N <= 4 ? 1 : 4, span = N <= 4 ? 4 : kLanes;
    const Floats a = sum_each<N / 2>(vectors), b = sum_each<N / 2>(vectors + N / 2 * kLanes);
    return alternate<unit, span, 0>(a, b, CountTo<kLanes>{}) +
           alternate<unit, span, 1>(a, b, CountTo<kLanes>{});
  }
}

// Copies a square of kLanes vectors, with its rows as columns. The rounds are those of sum_each.
FASTML_INLINE void transpose(const float* from, int64_t from_step, float* to, int64_t to_step) {
  Floats rows[kLanes];
  unroll<kLanes>([&](auto i) FASTML_LAMBDA { rows[i] = load(from + i * from_step); });
  unroll<__builtin_ctz(kLanes)>([&](auto round) FASTML_LAMBDA {
    constexpr int kGap = 1 << decltype(round)::value;
    constexpr int unit = kGap < 4 ? 1 : 4, span = kGap < 4 ? 4 : kLanes;
    unroll<kLanes>([&](auto i) FASTML_LAMBDA {
      if constexpr (!(decltype(i)::value & kGap)) {
        const Floats a = rows[i], b = rows[i + kGap];
        rows[i] = alternate<unit, span, 0>(a, b, CountTo<kLanes>{});
        rows[i + kGap] = alternate<unit, span, 1>(a, b, CountTo<kLanes>{});
      }
    });
  });
  unroll<kLanes>([&](auto i) FASTML_LAMBDA { store(to + i * to_step, rows[i]); });
}

FASTML_INLINE float sum(Floats value) {
  float total = 0;
  for (int i = 0; i < kLanes; i += 4)
    total += (value[i] + value[i + 1]) + (value[i + 2] + value[i + 3]);
  return total;
}

FASTML_INLINE bool any(Ints mask) {
  typedef int64_t Pairs __attribute__((vector_size(FASTML_VECTOR_BYTES)));
  int64_t bits = 0;
  for (int i = 0; i < kLanes / 2; ++i) bits |= ((Pairs)mask)[i];
  return bits;
}

FASTML_INLINE double sum(Doubles value) {
  double total = 0;
  for (int i = 0; i < kLanesOf<double>; i += 2) total += value[i] + value[i + 1];
  return total;
}

// A comparison's result, as a bit for each lane.
template <typename Mask>
FASTML_INLINE uint32_t lane_bits(Mask mask) {
  constexpr bool is_wide = sizeof(mask[0]) == 8;
#if defined(FASTML_X86) && FASTML_VECTOR_BYTES == 64
  return is_wide ? _mm512_movepi64_mask((__m512i)mask) : _mm512_movepi32_mask((__m512i)mask);
#elif defined(FASTML_X86)
  return is_wide ? FASTML_X86(movemask_pd)((Doubles)mask) : FASTML_X86(movemask_ps)((Floats)mask);
#else
  uint32_t bits = 0;
  for (int i = 0; i < kLanes / (1 + is_wide); ++i) bits |= mask[i] & (1 << i);
  return bits;
#endif
}

// Each lane holds two 16-bit integers. Returns a.low * b.low + a.high * b.high.
FASTML_INLINE Ints multiply_pairs(Ints a, Ints b) {
#ifdef FASTML_X86
  typedef long long Bits __attribute__((vector_size(FASTML_VECTOR_BYTES)));
  return (Ints)FASTML_X86(madd_epi16)((Bits)a, (Bits)b);
#else
  return (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16);
#endif
}

#if defined(FASTML_X86) && FASTML_VECTOR_BYTES > 16
constexpr bool kHasFastBytes = true;
#else
constexpr bool kHasFastBytes = false;
#endif

// Each lane holds four bytes: from 0 to 127 in a and c, and from -64 to 63 in b and d. Returns the
// sum of the eight products, a's with b's and c's with d's.
FASTML_INLINE Ints multiply_eights(Ints a, Ints b, Ints c, Ints d) {
#if defined(FASTML_X86) && FASTML_VECTOR_BYTES > 16
  typedef long long Bits __attribute__((vector_size(FASTML_VECTOR_BYTES)));
  const Bits pairs = FASTML_X86(add_epi16)(FASTML_X86(maddubs_epi16)((Bits)a, (Bits)b),
                                           FASTML_X86(maddubs_epi16)((Bits)c, (Bits)d));
  return multiply_pairs((Ints)pairs, splat(0x10001));
#else
  Ints total = {};
  for (int shift = 0; shift < 32; shift += 8) {
    total += (a << shift >> 24) * (b << shift >> 24) + (c << shift >> 24) * (d << shift >> 24);
  }
  return total;
#endif
}

// Takes the lowest N bits off a mask that has some. If there are too few, the first is repeated.
template <int N>
FASTML_INLINE void take_bits(uint64_t& mask, int* places) {
  unroll<N>([&](auto i) FASTML_LAMBDA {
    places[i] = mask ? __builtin_ctzll(mask) : places[0];
    mask &= mask - 1;
  });
}

// e^x for |x| < 80, to a relative error of 1e-5: 2^round(t) * 2^fraction, with t = x / ln 2.
FASTML_INLINE Floats exp(Floats x) {
  constexpr float log2_e = 1.44269504f, rounder = kRounder + 127;  // the exponent's bias
  const Floats rounded = x * log2_e + rounder;
  const Floats f = x * log2_e - (rounded - rounder), f2 = f * f;
  const Floats power =
      (1.f + 0.69312419f * f) + f2 * ((0.24022237f + 0.05590643f * f) + f2 * 0.00967077f);
  return power * (Floats)(((Ints)rounded & 0xff) << 23);
}

// e^x for -700 < x <= 0, to a relative error of 1e-14, by Taylor's series about round(x / ln 2).
FASTML_INLINE Doubles exp(Doubles x) {
  constexpr double ln_2 = 0.6931471805599453, rounder = 6755399441055744. + 1023;
  const Doubles rounded = x * (1 / ln_2) + rounder, f = x - (rounded - rounder) * ln_2;
  Doubles power = splat(1.);
  unroll<11>([&](auto i) FASTML_LAMBDA { power = 1 + power * (f * (1. / (11 - i))); });
  return power * (Doubles)(((Longs)rounded & 0x7ff) << 52);
}

}  // namespace
