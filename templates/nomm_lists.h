/* Sparse rows. During a pass, a row of counts that is mostly zeros holds a list in place of its counts:
   a header, which is negative and has the length in its low half, and then entries of count << 16 | value.
   The rest of the row is zero. A row is listed afresh at the start of each pass, so the order of its
   entries follows from the state. */
#ifndef NOMM_LISTS_H
#define NOMM_LISTS_H

#include "nomm_random.h"

enum { LOW_HALF = 0xffff, ONE_COUNT = 1 << 16, MOST_LISTED_COUNT = 0x7fff, USUAL_LIST_BYTES = 256 };

/* The lists of a table that is held still are made once, and any number of threads read them. */
enum { STILL, CHANGING };

/* What a lane knows of the row that it draws from. */
typedef struct {
  int32_t *cell, unit; /* adding the unit to the cell counts the drawn value */
  int leaving;         /* a value whose count is still to be taken out of the list, or -1 */
  double total, peak;  /* of the other factors: their sum, and the most that it has been since summed */
} Listing;

typedef uint16_t half __attribute__((may_alias));

INLINE int is_listed(const int32_t *row) { return row[0] < 0; }
INLINE int list_length(const int32_t *row) { return row[0] & LOW_HALF; }

/* Lists a row if it has at most `limit` counts, and adds them to `totals`, which may be null. */
INLINE void list_row(int32_t *restrict row, const int width, const int limit, int32_t *restrict totals) {
  int32_t entries[limit + 17], bits = 0;
  int length = 0, at = 0;
  for (; at < width && length <= limit; at += 16) {
    for (unsigned found = vabove(vload_int32(row + at), 0); found; found &= found - 1) {
      const int value = at + __builtin_ctz(found);
      bits |= row[value];
      entries[++length] = (int32_t)((uint32_t)row[value] << 16) | value;
    }
  }
  if (length > limit || bits > MOST_LISTED_COUNT) {
    for (int value = 0; totals && value < width; value++) totals[value] += row[value];
    return;
  }
  for (at = 1; at <= length; at++) {
    row[entries[at] & LOW_HALF] = 0;
    if (totals) totals[entries[at] & LOW_HALF] += entries[at] >> 16;
  }
  entries[0] = INT32_MIN | length;
  memcpy(row, entries, (size_t)(length + 1) * sizeof *row);
}

/* Gives a row its plain counts back. */
RARE void unlist_row(int32_t *row) {
  if (!is_listed(row)) return;
  const int length = list_length(row);
  int32_t entries[length + 1];
  memcpy(entries, row, sizeof entries);
  memset(row, 0, sizeof entries);
  for (int at = 1; at <= length; at++) row[entries[at] & LOW_HALF] = entries[at] >> 16;
}

/* Takes a count out of a plain row. One in a list is taken out as the list is weighed. */
INLINE void leave_row(Listing *listing, int32_t *row, int value) {
  int32_t *cells[] = {row + value, &listing->leaving};
  --*cells[is_listed(row)];
  listing->leaving = value;
}

INLINE void enter_plain(Listing *listing, int32_t *row, int value) {
  listing->cell = row + value;
  listing->unit = 1;
}

typedef float four_floats __attribute__((vector_size(16)));

INLINE four_floats gather_four(const float *from, const int32_t *entries) {
  const half *at = (const half *)entries + (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
  return (four_floats){from[at[0]], from[at[2]], from[at[4]], from[at[6]]};
}

/* Loading values one by one is quicker than the gather instructions of most CPUs. */
INLINE floats part_gather(const float *from, const int32_t *entries) {
#if PART == 4
  return gather_four(from, entries);
#else
  const __m256 low = _mm256_set_m128(gather_four(from, entries + 4), gather_four(from, entries));
#if PART == 8
  return low;
#else
  const __m256 high = _mm256_set_m128(gather_four(from, entries + 12), gather_four(from, entries + 8));
  return _mm512_insertf32x8(_mm512_castps256_ps512(low), high, 1);
#endif
#endif
}

/* Adds count * other[value] * scalar for each entry to the running sums, and returns how many vectors that
   took. The header stands for the prior, whose weight is `smoothing`. */
INLINE int weigh_list(Listing *listing, int32_t *row, int changing, const float *other, float scalar,
                      float smoothing, vec weights, vec *upto) {
  const int vectors = list_length(row) / 16 + 1, leaving = listing->leaving;
  weights = vmadd_first(1, vsplat(1), vsplat(smoothing), weights);
  for (int at = 0; at < vectors; at++) {
    EACH_PART {
      int32_t *from = row + 16 * at + part * PART;
      const floats gathered = part_gather(other, from);
      ints entries = *(ints *)from;
      if (changing) *(ints *)from = entries -= ((entries & LOW_HALF) == leaving) & (entries > LOW_HALF) & ONE_COUNT;
      const floats counts = __builtin_convertvector(entries >> 16 & MOST_LISTED_COUNT, floats);
      weights.p[part] = part_madd(counts * scalar, gathered, weights.p[part]);
    }
    upto[at] = weights;
  }
  return vectors;
}

/* Finds the value's entry, or else an emptied or a new one. A list that is full becomes a plain row. */
RARE void enter_list(Listing *listing, int32_t *row, int width, int value) {
  const int length = list_length(row);
  int place = length + 1;
  for (int at = length; at > 0; at--) {
    place = row[at] <= LOW_HALF ? at : place;
    if ((row[at] & LOW_HALF) != value) continue;
    place = at;
    break;
  }
  if (place == width || row[place] >> 16 == MOST_LISTED_COUNT) {
    unlist_row(row);
    enter_plain(listing, row, value);
    return;
  }
  row[0] += place > length;
  row[place] = (row[place] & ~LOW_HALF) | value;
  listing->cell = row + place;
  listing->unit = ONE_COUNT;
}

/* Draws a value by the prior's part of the weights: first a lane of a block of 16 vectors, then the vector. */
RARE int draw_unlisted(const float *other, int width, Stream *stream) {
  const int blocks = (width + 255) / 256;
  vec upto[blocks], total = vsplat(0);
  for (int block = 0; block < blocks; block++) {
    vec sums = vsplat(0);
    for (int at = 256 * block; at < 256 * block + 256 && at < width; at += 16) sums = vadd(sums, vload(other + at));
    upto[block] = total = vadd(total, sums);
  }
  const int place = vdraw_in_memory(upto, blocks, uniform_float(stream)), first = place / 16 * 256 + place % 16;
  float before[16], sum = 0;
  int count = 0, passed = 0;
  for (int at = first; count < 16 && at < width; at += 16) before[count++] = sum += other[at];
  const float target = sum * uniform_float(stream);
  for (int at = 0; at < count; at++) passed += before[at] <= target;
  return passed < count ? first + 16 * passed : width;
}

/* The value that a place in the row stands for, or `width` or more if rounding left none. */
INLINE int value_at(Listing *listing, int32_t *row, int changing, const float *other, int width, int place,
                    Stream *stream) {
  const int listed = -is_listed(row), entry = row[place];
  listing->cell = row + place;
  listing->unit = (listed & (ONE_COUNT - 1)) + 1;
  int value = (listed & entry & LOW_HALF) | (~listed & place);
  if (__builtin_expect((uint32_t)(listed & entry) >> 16 >= MOST_LISTED_COUNT, 0)) {
    if (place == 0) value = draw_unlisted(other, width, stream);
    if (changing && value < width) enter_list(listing, row, width, value);
  }
  return value;
}

INLINE void start_total(Listing *listing, vec sums) { listing->peak = listing->total = vsum(sums); }

RARE void sum_others(Listing *listing, const float *other, int width) {
  vec sums = vsplat(0);
  for (int at = 0; at < width; at += 16) sums = vadd(sums, vload(other + at));
  start_total(listing, sums);
}

/* Changes one of the other factors, and returns by how much. */
INLINE double change_other(float *other, float changed) {
  const double change = (double)changed - *other;
  *other = changed;
  return change;
}

/* The sum of the other factors is made afresh before subtraction costs it many digits. */
INLINE void change_total(Listing *listing, const float *other, int width, double change) {
  const double total = listing->total += change;
  listing->peak = total > listing->peak ? total : listing->peak;
  if (__builtin_expect(!(16 * total >= listing->peak), 0)) sum_others(listing, other, width);
}

#endif
