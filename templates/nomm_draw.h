/* Draws an index from vectors of weights. Every CPU draws the same one. */
#ifndef NOMM_DRAW_H
#define NOMM_DRAW_H

#include "nomm_vector.h"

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
