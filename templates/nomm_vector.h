/* Vectors of 16 floats. Every CPU does the same roundings in the same order, so all give one chain. */
#ifndef NOMM_VECTOR_H
#define NOMM_VECTOR_H

#include <stddef.h>
#include <stdint.h>

#if defined(__AVX512F__)
#include <immintrin.h>
#define PART 16
#elif defined(__AVX2__)
#include <immintrin.h>
#define PART 8
#else
#define PART 4
#if defined(__aarch64__) && defined(__ARM_NEON)
#include <arm_neon.h>
#define WITH_NEON
#endif
#endif

#define INLINE static inline __attribute__((always_inline, unused))
#define ALIGNED __attribute__((aligned(64)))
#define UNROLL _Pragma("GCC unroll 16")
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif
#define EACH_PART _Pragma("GCC unroll 4") for (int part = 0; part < 16 / PART; part++)

/* A vector is made of parts as wide as the CPU's registers. */
typedef float floats __attribute__((vector_size(4 * PART), aligned(4)));
typedef int32_t ints __attribute__((vector_size(4 * PART), aligned(4)));
typedef uint16_t shorts __attribute__((vector_size(2 * PART), aligned(2)));
typedef struct {
  floats p[16 / PART];
} vec;

static const int32_t LANE_NUMBERS[16] ALIGNED = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

#define VECTOR(value)            \
  vec result;                    \
  EACH_PART result.p[part] = value; \
  return result

INLINE floats part_splat(float x) { return x - (floats){0}; }
INLINE floats part_pick(ints mask, floats yes, floats no) {
#ifdef WITH_NEON
  return vbslq_f32((uint32x4_t)mask, yes, no);
#else
  return (floats)((mask & (ints)yes) | (~mask & (ints)no));
#endif
}

/* Not fused: fusing gains about 3%, and a CPU without it would need a slow library call to match. */
INLINE floats part_madd(floats a, floats b, floats c) { return a * b + c; }

INLINE ints part_widen(const uint16_t *from) {
#if PART == 16
  return (ints)_mm512_cvtepu16_epi32((__m256i) * (const shorts *)from);
#elif PART == 8
  return (ints)_mm256_cvtepu16_epi32((__m128i) * (const shorts *)from);
#elif defined(WITH_NEON)
  return (ints)vmovl_u16(vld1_u16(from));
#else
  return __builtin_convertvector(*(const shorts *)from, ints);
#endif
}

/* exp(x), as 2^n times a polynomial. It is 0 below -87 and infinite above 88. */
INLINE floats part_exp(floats x) {
  const floats shifted = part_madd(x, part_splat(1.44269504f), part_splat(0x1.8p23f));
  const floats n = shifted - 0x1.8p23f;
  const floats r = part_madd(n, part_splat(2.12194440e-4f), part_madd(n, part_splat(-0.693359375f), x));
  static const float series[] = {1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1, 1};
  floats sum = part_splat(1.0f / 720);
  UNROLL for (int term = 0; term < 6; term++) sum = part_madd(sum, r, part_splat(series[term]));
  const floats power = (floats)((((ints)shifted + 127) & 255) << 23);
  return part_pick(x < -87.0f, part_splat(0), part_pick(x > 88.0f, part_splat(__builtin_inff()), sum * power));
}

/* log(1 + x) for finite x >= 0, from the series of artanh. A small x keeps its precision. */
INLINE floats part_log1p(floats x) {
  const ints bits = (ints)(x + 1.0f) & 0x7fffffff;
  const ints exponent = (bits - 0x3f3504f3) >> 23;
  const floats mantissa = (floats)(((bits - 0x3f3504f3) & 0x7fffff) + 0x3f3504f3);
  const floats f = part_pick(exponent == 0, x, mantissa - 1.0f), s = f / (f + 2.0f);
  static const float series[] = {2.0f / 7, 2.0f / 5, 2.0f / 3, 2};
  floats sum = part_splat(2.0f / 9);
  UNROLL for (int term = 0; term < 4; term++) sum = part_madd(sum, s * s, part_splat(series[term]));
  return part_madd(__builtin_convertvector(exponent, floats), part_splat(0.693147181f), sum * s);
}

INLINE vec vsplat(float x) { VECTOR(part_splat(x)); }
INLINE vec vload(const float *from) { VECTOR(*(const floats *)(from + part * PART)); }
INLINE vec vload_int32(const int32_t *from) {
  VECTOR(__builtin_convertvector(*(const ints *)(from + part * PART), floats));
}
INLINE vec vload_uint16(const uint16_t *from) {
#ifdef WITH_NEON
  const uint16x8_t halves[2] = {vld1q_u16(from), vld1q_u16(from + 8)};
  VECTOR(vcvtq_f32_u32(part % 2 ? vmovl_high_u16(halves[part / 2]) : vmovl_u16(vget_low_u16(halves[part / 2]))));
#else
  VECTOR(__builtin_convertvector(part_widen(from + part * PART), floats));
#endif
}
INLINE void vstore(float *to, vec a) { EACH_PART *(floats *)(to + part * PART) = a.p[part]; }
/* Stores at least the first `count` lanes. A compiler then drops the work on the parts beyond them. */
INLINE void vstore_first(int count, float *to, vec a) {
  EACH_PART if (part * PART < count) *(floats *)(to + part * PART) = a.p[part];
}
INLINE vec vadd(vec a, vec b) { VECTOR(a.p[part] + b.p[part]); }
INLINE vec vsub(vec a, vec b) { VECTOR(a.p[part] - b.p[part]); }
INLINE vec vmul(vec a, vec b) { VECTOR(a.p[part] * b.p[part]); }
INLINE vec vdiv(vec a, vec b) { VECTOR(a.p[part] / b.p[part]); }
INLINE vec vmadd(vec a, vec b, vec c) { VECTOR(part_madd(a.p[part], b.p[part], c.p[part])); }
INLINE vec vexp(vec a) { VECTOR(part_exp(a.p[part])); }
INLINE vec vlog1p(vec a) { VECTOR(part_log1p(a.p[part])); }

/* a * b + c in the first `count` lanes, and c in the rest, whatever a and b hold there. */
INLINE vec vmadd_first(int count, vec a, vec b, vec c) {
  if (count >= 16) return vmadd(a, b, c);
#if PART == 16
  return (vec){{_mm512_mask_add_ps(c.p[0], (__mmask16)((1u << count) - 1), c.p[0], a.p[0] * b.p[0])}};
#else
  VECTOR(count <= part * PART         ? c.p[part]
         : count >= (part + 1) * PART ? part_madd(a.p[part], b.p[part], c.p[part])
                                      : part_pick(*(const ints *)(LANE_NUMBERS + part * PART) < count,
                                                  part_madd(a.p[part], b.p[part], c.p[part]), c.p[part]));
#endif
}

#if PART == 16
#define PART_OF(e) {(e)[0], (e)[1], (e)[2], (e)[3], (e)[4], (e)[5], (e)[6], (e)[7], \
                    (e)[8], (e)[9], (e)[10], (e)[11], (e)[12], (e)[13], (e)[14], (e)[15]}
#elif PART == 8
#define PART_OF(e) {(e)[0], (e)[1], (e)[2], (e)[3], (e)[4], (e)[5], (e)[6], (e)[7]}
#else
#define PART_OF(e) {(e)[0], (e)[1], (e)[2], (e)[3]}
#endif
INLINE vec vjoin(const float *each) { VECTOR((floats)PART_OF(each + part * PART)); }
INLINE vec vjoin_int32(const int32_t *each) {
  VECTOR(__builtin_convertvector((ints)PART_OF(each + part * PART), floats));
}

/* A scalar expression at each value from `index` up to `end`, for what does not lie side by side. The values are
   joined in registers, since a vector load would wait for their stores. */
#define VEACH(index, end, value)                                                                     \
  __extension__({                                                                                    \
    __typeof__(_Generic(value, uint16_t: 0, int32_t: 0, default: 0.0f)) each[16];                    \
    const int each_first = index;                                                                    \
    UNROLL for (int each_at = 0; each_at < 16; each_at++) {                                          \
      const int index = each_first + each_at;                                                        \
      each[each_at] = index < (end) ? (__typeof__(*each))(value) : 0;                                \
    }                                                                                                \
    _Generic(*each, float: vjoin, default: vjoin_int32)(each);                                       \
  })

/* Running sums across the lanes: within fours, then eights, then all. */
INLINE vec vprefix(vec a) {
#if PART == 16
  __m512 v = a.p[0];
  v += _mm512_maskz_permute_ps(0xeeee, v, 0x90);
  v += _mm512_maskz_permute_ps(0xcccc, v, 0x40);
  v += _mm512_maskz_permutexvar_ps(0xf0f0, _mm512_set_epi32(11, 11, 11, 11, 0, 0, 0, 0, 3, 3, 3, 3, 0, 0, 0, 0), v);
  return (vec){{v + _mm512_maskz_permutexvar_ps(0xff00, _mm512_set1_epi32(7), v)}};
#elif PART == 8
  EACH_PART {
    __m256 v = a.p[part];
    v += (__m256)_mm256_slli_si256((__m256i)v, 4);
    v += (__m256)_mm256_slli_si256((__m256i)v, 8);
    a.p[part] = v + _mm256_permute_ps(_mm256_permute2f128_ps(v, v, 0x08), 0xff);
  }
  a.p[1] += _mm256_permutevar8x32_ps(a.p[0], _mm256_set1_epi32(7));
  return a;
#else
  EACH_PART {
    floats v = a.p[part];
#ifdef WITH_NEON
    v += vextq_f32(vdupq_n_f32(0), v, 3);
    a.p[part] = v + vextq_f32(vdupq_n_f32(0), v, 2);
#else
    v += (floats){0, v[0], v[1], v[2]};
    a.p[part] = v + (floats){0, 0, v[0], v[1]};
#endif
  }
  a.p[1] += a.p[0][3];
  a.p[3] += a.p[2][3];
  a.p[2] += a.p[1][3];
  a.p[3] += a.p[1][3];
  return a;
#endif
}

INLINE float vsum(vec a) { return vprefix(a).p[16 / PART - 1][PART - 1]; }

/* The sum of counts times weights, which are padded with zeros to whole vectors. */
#define VDOT(load, counts, weights, length)                                       \
  __extension__({                                                                 \
    vec dot = vsplat(0);                                                          \
    UNROLL for (int dot_at = 0; dot_at < (length); dot_at += 16)                  \
      dot = vmadd(load((counts) + dot_at), vload((weights) + dot_at), dot);        \
    vsum(dot);                                                                    \
  })

/* Asks for the start of a row; the CPU follows a long one by itself. */
INLINE void prefetch(const void *row, uint64_t bytes) {
  const uint64_t end = bytes < 2048 ? bytes : 2048;
  UNROLL for (uint64_t at = 0; at < end; at += 64) __builtin_prefetch((const char *)row + at, 1);
}

/* Asks for one of so many parts of the row after this one. A cell's next document is mostly the corpus's next,
   and is needed some tokens from now. */
INLINE void prefetch_next(const void *row, uint64_t bytes, int part, int parts) {
  const uint64_t each = bytes / (uint64_t)parts, start = (uint64_t)part * each;
  if (each > 2048) return; /* So many requests at once would wait for each other. */
  for (uint64_t at = (start + 63) / 64 * 64; at < start + each; at += 64)
    __builtin_prefetch((const void *)((uintptr_t)row + bytes + at), 0, 2);
}

INLINE int value_within(int value, int start, int end) { return value < start || value >= end ? start : value; }

/* The slab that holds a value. One outside the range changes no slab, so any will do. */
INLINE int slab_of(int value, int start, int end, int slab) {
  return (int)((unsigned)(value_within(value, start, end) - start) / (unsigned)slab);
}

#endif
