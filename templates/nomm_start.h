/* What every model's first state is made from. A value depends only on the seed, the document's number, the
   place in the document and the variable, so any part of a corpus can be started by itself. */
#ifndef NOMM_START_H
#define NOMM_START_H

#include <stdint.h>
#include <stdlib.h>

/* interface */
/* Each document's set: distinct members, with positive weights that sum to one. */
typedef struct {
  const int64_t *offsets; /* where each document's members start, with the end last */
  const int32_t *values;
  const double *weights;
} Members;

/* One index of a grouped prior, such as the x of alpha[x]. */
typedef struct {
  int64_t axis, extent; /* which of the node's row indices it follows, and how many values that has */
  int64_t count;        /* how many groups there are */
  const int32_t *group; /* of each value, or null if each is its own */
} Grouping;

/* A node's Dirichlet prior. */
typedef struct {
  int64_t groupings;
  Grouping by[8];
  int64_t width;        /* the number of outcomes, or 1 if they all have one value */
  const double *values; /* `width` for each combination of groups */
} Prior;
/* end */

enum { START_ATTEMPTS = 64 };
#define GOLDEN 0x9E3779B9u

/* MurmurHash3's finaliser. */
static inline uint32_t scramble(uint32_t bits) {
  bits = (bits ^ bits >> 16) * 0x85EBCA6Bu;
  bits = (bits ^ bits >> 13) * 0xC2B2AE35u;
  return bits ^ bits >> 16;
}

static inline uint32_t mix_key(uint32_t key, uint32_t low, uint32_t high) {
  return scramble((scramble(scramble(key + GOLDEN) ^ low) + GOLDEN) ^ high) + GOLDEN;
}

static inline uint32_t noise(uint32_t key, int64_t place) { return scramble((uint32_t)place * GOLDEN + key); }

static inline int64_t nonzero(int64_t divisor) { return divisor ? divisor : 1; }

static inline int64_t prior_rows(const Prior *prior) {
  int64_t rows = 1;
  for (int64_t at = 0; at < prior->groupings; at++) rows *= prior->by[at].count;
  return rows;
}

static inline int64_t group_of(const Grouping *by, const int64_t *row) {
  return by->group ? by->group[row[by->axis]] : row[by->axis];
}

/* Which of the prior's rows a row of its node has, or -1 if the node has no such row. */
static inline int64_t prior_row(const Prior *prior, const int64_t *row) {
  int64_t number = 0;
  for (const Grouping *by = prior->by; by < prior->by + prior->groupings; by++) {
    if (row[by->axis] < 0 || row[by->axis] >= by->extent) return -1;
    number = number * by->count + group_of(by, row);
  }
  return number;
}

static inline double prior_value(const Prior *prior, int64_t number, int64_t outcome) {
  return prior->values[number * prior->width + (prior->width > 1 ? outcome : 0)];
}

static inline int has_zero(const Prior *prior) {
  for (int64_t at = prior_rows(prior) * prior->width; at--;)
    if (prior->values[at] == 0) return 1;
  return 0;
}

static inline int forbids(const Prior *prior, const int64_t *row, int64_t outcome) {
  const int64_t number = prior_row(prior, row);
  return number >= 0 && outcome >= 0 && prior_value(prior, number, outcome) == 0;
}

/* A seed word starts in each topic in proportion to its prior there. From a uniform start, the counts of a
   real corpus would drown the seeds in the first sweep. */
typedef struct {
  int64_t topics;
  int32_t *number; /* of each word among the seeds, from 1; or 0 if its prior is the same in all topics */
  double *sums;    /* for each seed, the running sum of its prior over the topics */
} Seeds;

static inline int find_seeds(Seeds *seeds, const Prior *prior) {
  const int64_t topics = seeds->topics = prior_rows(prior), words = prior->width;
  int32_t count = 0;
  if (words == 1) return 0;
  if (!(seeds->number = calloc((size_t)words, sizeof *seeds->number))) return -1;
  for (int64_t topic = 1; topic < topics; topic++)
    for (int64_t word = 0; word < words; word++)
      if (!seeds->number[word] && prior_value(prior, topic, word) != prior->values[word]) seeds->number[word] = ++count;
  if (!(seeds->sums = calloc((size_t)(count * topics) + 1, sizeof *seeds->sums))) return -1;
  for (int64_t word = 0; word < words; word++) {
    double sum = 0;
    for (int64_t topic = 0; topic < topics && seeds->number[word]; topic++)
      seeds->sums[(seeds->number[word] - 1) * topics + topic] = sum += prior_value(prior, topic, word);
  }
  return 0;
}

/* The topic of a seed word. For another word, the bits as they were. */
static inline uint32_t seeded(const Seeds *seeds, int64_t word, uint32_t bits) {
  if (!seeds->number || !seeds->number[word]) return bits;
  const double *sums = seeds->sums + (seeds->number[word] - 1) * seeds->topics;
  const double share = sums[seeds->topics - 1] * (bits * 0x1p-32);
  int64_t low = 0, high = seeds->topics - 1;
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    if (sums[middle] > share)
      high = middle;
    else
      low = middle + 1;
  }
  return (uint32_t)low;
}

/* A member of the document's set, or -1 if it has none. */
static inline int32_t some_member(const Members *set, int64_t m, uint32_t bits) {
  const uint32_t count = (uint32_t)(set->offsets[m + 1] - set->offsets[m]);
  return count ? set->values[set->offsets[m] + bits % count] : -1;
}

#endif
