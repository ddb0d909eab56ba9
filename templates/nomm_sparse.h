/* Rows of a table as bytes for another process. Each run of 64 items is a bit for each item, set unless it is
   zero, and then those that are not, seven bits a byte. Items are 2 or 4 bytes wide, and every bit is kept. */
#ifndef NOMM_SPARSE_H
#define NOMM_SPARSE_H

#include <stdint.h>
#include <string.h>
#if defined(__AVX2__)
#include <immintrin.h>
#endif

/* interface */
int64_t pack_rows(uint8_t *table, int size, int64_t width, const int64_t *rows, int64_t count, int clear,
                  uint8_t *bytes);
int add_rows(uint8_t *table, int size, int64_t width, const int64_t *rows, int64_t count, const uint8_t *bytes);
/* end */

#define ALWAYS static inline __attribute__((always_inline))
enum { RUN = 64, AHEAD = 10 }; /* a group's rows are scattered, and this many are fetched ahead */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "workers trade bytes in little-endian order");

ALWAYS uint32_t item_at(const uint8_t *items, const int size, int64_t at) {
  return size == 2 ? ((const uint16_t *)items)[at] : ((const uint32_t *)items)[at];
}

/* A bit for each of 16 items. */
ALWAYS uint64_t nonzero(const uint8_t *items, const int size) {
#if defined(__AVX512F__)
  if (size == 4) return _mm512_test_epi32_mask(_mm512_loadu_si512(items), _mm512_set1_epi32(-1));
#elif defined(__AVX2__)
  if (size == 4) {
    const __m256i *halves = (const __m256i *)items, zero = _mm256_setzero_si256();
    const int low = _mm256_movemask_ps((__m256)_mm256_cmpeq_epi32(_mm256_loadu_si256(halves), zero));
    const int high = _mm256_movemask_ps((__m256)_mm256_cmpeq_epi32(_mm256_loadu_si256(halves + 1), zero));
    return (uint16_t)~(high << 8 | low);
  }
#endif
  static const uint16_t bits[16] = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
  uint16_t mask = 0;
  for (int at = 0; at < 16; at++) mask |= (uint16_t)(-(item_at(items, size, at) != 0) & bits[at]);
  return mask;
}

ALWAYS uint8_t *pack_row(uint8_t *row, const int size, int64_t width, int clear, uint8_t *restrict bytes) {
  for (int64_t first = 0; first < width; first += RUN, row += RUN * size) {
    const int length = width - first < RUN ? (int)(width - first) : RUN;
    uint64_t mask = 0;
    int at = 0;
    for (; at + 16 <= length; at += 16) mask |= nonzero(row + at * size, size) << at;
    for (; at < length; at++) mask |= (uint64_t)(item_at(row, size, at) != 0) << at;
    memcpy(bytes, &mask, sizeof mask);
    for (bytes += (length + 7) / 8; mask; mask &= mask - 1) {
      uint32_t value = item_at(row, size, at = __builtin_ctzll(mask));
      if (clear) memset(row + at * size, 0, (size_t)size);
      for (; value > 127; value >>= 7) *bytes++ = (uint8_t)(value | 128);
      *bytes++ = (uint8_t)value;
    }
  }
  return bytes;
}

/* Returns how many bytes it wrote: at most 6 an item, with 8 more touched. `clear` leaves the rows zero. */
int64_t pack_rows(uint8_t *table, int size, int64_t width, const int64_t *rows, int64_t count, int clear,
                  uint8_t *bytes) {
  uint8_t *end = bytes;
  for (int64_t at = 0; at < count; at++) {
    uint8_t *row = table + rows[at] * width * size;
    for (int64_t line = 0; at + AHEAD < count && line < width * size; line += 64)
      __builtin_prefetch(table + rows[at + AHEAD] * width * size + line);
    end = size == 2 ? pack_row(row, 2, width, clear, end) : pack_row(row, 4, width, clear, end);
  }
  return end - bytes;
}

/* Adds packed rows to the table's. Returns 1 if a sum of 4-byte items overflowed. */
int add_rows(uint8_t *table, int size, int64_t width, const int64_t *rows, int64_t count, const uint8_t *bytes) {
  int overflowed = 0;
  for (int64_t at = 0; at < count; at++) {
    uint8_t *row = table + rows[at] * width * size;
    for (int64_t line = 0; at + AHEAD < count && line < width * size; line += 64)
      __builtin_prefetch(table + rows[at + AHEAD] * width * size + line, 1);
    for (int64_t first = 0; first < width; first += RUN) {
      uint64_t mask = 0;
      for (int bit = 0; bit < RUN && first + bit < width; bit += 8) mask |= (uint64_t)*bytes++ << bit;
      for (; mask; mask &= mask - 1) {
        const int64_t item = first + __builtin_ctzll(mask);
        uint32_t value = *bytes & 127u;
        for (int shift = 7; *bytes++ > 127; shift += 7) value |= (*bytes & 127u) << shift;
        if (size == 2)
          ((uint16_t *)row)[item] += (uint16_t)value;
        else
          overflowed |= __builtin_add_overflow(((int32_t *)row)[item], (int32_t)value, (int32_t *)row + item);
      }
    }
  }
  return overflowed;
}

#endif
