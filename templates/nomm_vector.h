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

/* Below this total, weights have lost digits to underflow. */
#define LEAST_TOTAL 1e-30f

/* Up to this many vectors are searched one by one, and more by halving. */
#define FEW_VECTORS 20

/* A bit for each lane that is above the limit. */
INLINE unsigned vabove(vec a, float limit) {
#if PART == 16
  return _mm512_cmp_ps_mask(a.p[0], part_splat(limit), _CMP_GT_OQ);
#elif PART == 8
  return (unsigned)(_mm256_movemask_ps((__m256)(a.p[0] > limit)) | _mm256_movemask_ps((__m256)(a.p[1] > limit)) << 8);
#elif defined(WITH_NEON)
  /* NEON cannot gather sign bits. Each mask is narrowed to 16 bits and cut down to its lane's own bit. */
  const uint16x8_t bits = {1, 2, 4, 8, 16, 32, 64, 128};
  const uint16x8_t low = vuzp1q_u16((uint16x8_t)(a.p[0] > limit), (uint16x8_t)(a.p[1] > limit));
  const uint16x8_t high = vuzp1q_u16((uint16x8_t)(a.p[2] > limit), (uint16x8_t)(a.p[3] > limit));
  return vaddvq_u16(vbslq_u16(bits, low, high & (bits << 8)));
#else
  ints bits = {0};
  EACH_PART bits |= (a.p[part] > limit) & ((ints){1, 2, 4, 8} << 4 * part);
  return (unsigned)(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}

#if PART == 16
/* vdraw with all lanes searched at once, which spares the trip through memory. */
INLINE int vdraw_in_registers(const vec *upto, int count, float uniform) {
  const __m512 sums = vprefix(upto[count - 1]).p[0];
  const __m512 total = _mm512_permutexvar_ps(_mm512_set1_epi32(15), sums), target = total * uniform;
  const __mmask16 sound = _mm512_cmp_ps_mask(total, _mm512_set1_ps(LEAST_TOTAL), _CMP_GT_OQ);
  const __mmask16 past = _mm512_mask_cmp_ps_mask(sound, sums, target, _CMP_GT_OQ);
  const __m512 rest = target - (__m512)_mm512_alignr_epi32((__m512i)sums, _mm512_setzero_si512(), 15);
  /* Two counters wait for each other half as long as one. */
  __m512i counters[2] = {_mm512_load_si512(LANE_NUMBERS), _mm512_setzero_si512()};
  _Pragma("GCC unroll 20") for (int row = 0; row < count; row++) {
    __m512i *counter = &counters[count > 3 && row % 2];
    *counter = _mm512_mask_add_epi32(*counter, _mm512_cmp_ps_mask(upto[row].p[0], rest, _CMP_LE_OQ), *counter,
                                     _mm512_set1_epi32(16));
  }
  const __m512i index = _mm512_add_epi32(counters[0], counters[1]);
  return ((ints)_mm512_mask_compress_epi32(_mm512_set1_epi32(16 * count), past, index))[0];
}
#endif

/* A draw on its way through the stages that work on any CPU. */
typedef struct {
  float spill[32] ALIGNED; /* from 16 on, the running sums across lanes; a load is quick only after an aligned store */
  float uniform;
  uint32_t rest; /* the bits of what the lanes before the chosen one leave of the target */
  int lane, index;
} Draw;

typedef uint32_t float_bits __attribute__((may_alias));

INLINE float draw_total(const Draw *draw) { return draw->spill[31]; }
INLINE void set_total(Draw *draw, const vec *upto, int count) { draw->spill[31] = vsum(upto[count - 1]); }

INLINE void sum_lanes(Draw *draw, const vec *upto, int count) {
  draw->spill[15] = 0;
  vstore(draw->spill + 16, vprefix(upto[count - 1]));
}

/* The lane is 16 if there is none. */
INLINE void choose_lane(Draw *draw) {
  const float total = draw_total(draw), target = total * draw->uniform;
  draw->lane = __builtin_ctz(vabove(vload(draw->spill + 16), target) | 1u << 16);
  if (__builtin_expect(!(total > LEAST_TOTAL), 0)) draw->lane = 16;
  const float rest = target - draw->spill[15 + draw->lane];
  draw->rest = *(const float_bits *)&rest;
}

/* Floats that are not negative have the order of their bits, and integers compare without a branch. */
INLINE int search_lane(const vec *upto, int count, unsigned lane, uint32_t rest) {
  const float_bits *column = (const float_bits *)upto + lane;
  int row = 0, span = count;
  for (; span > FEW_VECTORS; span -= span / 2) row += span / 2 & -(column[16 * (row + span / 2 - 1)] <= rest);
  column += 16 * row;
  if (__builtin_constant_p(count)) {
    _Pragma("GCC unroll 20") for (int next = 0; next < span; next++) row += column[16 * next] <= rest;
  } else {
    for (int next = 0; next < span; next++) row += column[16 * next] <= rest;
  }
  return 16 * row + (int)lane;
}

INLINE int choose_index(const Draw *draw, const vec *upto, int count) {
  return __builtin_expect(draw->lane < 16, 1) ? search_lane(upto, count, (unsigned)draw->lane, draw->rest) : 16 * count;
}

/* vdraw on any CPU. It suits a count that is only known as the kernel runs. */
INLINE int vdraw_in_memory(const vec *upto, int count, float uniform) {
  Draw draw;
  draw.uniform = uniform;
  sum_lanes(&draw, upto, count);
  choose_lane(&draw);
  return choose_index(&draw, upto, count);
}

/* Whether vdraw needs no stages for so many vectors. */
#define IN_REGISTERS(count) (PART == 16 && (count) <= FEW_VECTORS)

/* Draws an index from `count` vectors of weights, none negative, given as lane-wise running sums: first
   the lane, then the vector. The index has a positive weight. It is 16 * count or more if rounding,
   underflow or overflow left none, and the caller then draws again in double precision. */
INLINE int vdraw(const vec *upto, int count, float uniform) {
#if PART == 16
  if (IN_REGISTERS(count)) return vdraw_in_registers(upto, count, uniform);
#endif
  return vdraw_in_memory(upto, count, uniform);
}

/* Several draws lie `stride` bytes apart, each with its running sums right behind it. */
INLINE Draw *draw_at(Draw *first, size_t stride, int at) { return (Draw *)((char *)first + (size_t)at * stride); }
INLINE const vec *sums_of(const Draw *draw) { return (const vec *)(draw + 1); }

#if PART == 8
/* Eight draws with one in each place of a register, so that the additions of vprefix need no shuffle.
   Returns 0 if one of them has no lane. */
INLINE int finish_eight(Draw *first, size_t stride, int count, int totalled) {
#define AT(number) draw_at(first, stride, number)
  floats sums[16];
  UNROLL for (int four = 0; four < 16; four += 4) {
    __m256 rows[4];
    UNROLL for (int at = 0; at < 4; at++)
      rows[at] = _mm256_loadu2_m128((const float *)&sums_of(AT(at + 4))[count - 1] + four,
                                    (const float *)&sums_of(AT(at))[count - 1] + four);
    const __m256 low[] = {_mm256_unpacklo_ps(rows[0], rows[1]), _mm256_unpacklo_ps(rows[2], rows[3])};
    const __m256 high[] = {_mm256_unpackhi_ps(rows[0], rows[1]), _mm256_unpackhi_ps(rows[2], rows[3])};
    const floats a = _mm256_shuffle_ps(low[0], low[1], 0x44), b = _mm256_shuffle_ps(low[0], low[1], 0xee);
    const floats c = _mm256_shuffle_ps(high[0], high[1], 0x44), d = _mm256_shuffle_ps(high[0], high[1], 0xee);
    sums[four] = a;
    sums[four + 1] = a + b;
    sums[four + 2] = (b + c) + a;
    sums[four + 3] = (c + d) + (a + b);
  }
  UNROLL for (int at = 0; at < 4; at++) sums[4 + at] += sums[3], sums[12 + at] += sums[11];
  UNROLL for (int at = 8; at < 16; at++) sums[at] += sums[7];
  const floats target = sums[15] * (floats){AT(0)->uniform, AT(1)->uniform, AT(2)->uniform, AT(3)->uniform,
                                            AT(4)->uniform, AT(5)->uniform, AT(6)->uniform, AT(7)->uniform};
  const ints sound = sums[15] > LEAST_TOTAL;
  ints searching = sound, lane = {0};
  floats before = {0};
  UNROLL for (int at = 0; at < 16; at++) {
    searching = (ints)_mm256_andnot_ps((__m256)(sums[at] > target), (__m256)searching);
    lane -= searching;
    before = _mm256_blendv_ps(before, sums[at], (__m256)searching);
  }
  if (__builtin_expect(_mm256_movemask_ps((__m256)(searching | ~sound)), 0)) return 0;
  /* Loads are cheaper than the extractions that a compiler would make of them. */
  volatile union {
    ints whole;
    uint32_t each[8];
  } ALIGNED lanes, rests;
  lanes.whole = lane;
  rests.whole = (ints)(target - before);
  UNROLL for (int at = 0; at < 8; at++) {
    AT(at)->index = search_lane(sums_of(AT(at)), count, lanes.each[at], rests.each[at]);
    if (totalled) AT(at)->spill[31] = sums[15][at];
  }
  return 1;
#undef AT
}
#endif

/* vdraw for several cells is start_draw for each, and then finish_draws. */
INLINE void start_draw(Draw *draw, int count, float uniform, int totalled) {
  if (!IN_REGISTERS(count)) {
    draw->uniform = uniform;
    return;
  }
  draw->index = vdraw(sums_of(draw), count, uniform);
  if (totalled) set_total(draw, sums_of(draw), count);
}

/* A stage waits long for its own results, and a CPU looks only a few hundred instructions ahead. So all the draws
   go through one stage before the next starts. Each then has its index, and if `totalled`, its draw_total. */
INLINE void finish_draws(Draw *first, size_t stride, int draws, int count, int totalled) {
  if (IN_REGISTERS(count)) return;
#if PART == 8
  if (draws == 8 && finish_eight(first, stride, count, totalled)) return;
#else
  (void)totalled;
#endif
#define EACH_DRAW for (Draw *draw = first; draw != draw_at(first, stride, draws); draw = draw_at(draw, stride, 1))
  EACH_DRAW sum_lanes(draw, sums_of(draw), count);
  EACH_DRAW choose_lane(draw);
  EACH_DRAW draw->index = choose_index(draw, sums_of(draw), count);
#undef EACH_DRAW
}

#endif
