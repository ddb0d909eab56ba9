/* A sequence of a corpus, and where the kernel stores its positions. */
#ifndef NOMM_ALONG_H
#define NOMM_ALONG_H

#include "nomm_deal.h"
#include "nomm_pool.h"

typedef struct Along {
  int64_t length, longest; /* its positions, and the most that one parent has */
  int32_t *stored;         /* where each position of the input is stored */
  Groups groups;
  int64_t *cells, *whole; /* where each cell starts; and the same for a pass that is one cell */
  uint64_t *streams;
} Along;

/* A sequence starts as one cell. `offsets` is null for the documents. */
static inline Along *open_along(Pool *pool, const int64_t *offsets, int64_t parents, int64_t documents) {
  Along *along = take(pool, 1, sizeof *along);
  along->length = offsets ? offsets[parents] : parents;
  along->longest = offsets ? 0 : parents;
  for (int64_t at = 0; offsets && at < parents; at++)
    along->longest = greater(along->longest, offsets[at + 1] - offsets[at]);
  along->stored = take(pool, along->length, sizeof *along->stored);
  for (int64_t at = 0; at < along->length; at++) along->stored[at] = (int32_t)at;
  along->groups = (Groups){.documents = documents, .colours = 1, .document_groups = 1, .word_groups = 1};
  along->cells = along->whole = take(pool, 2, sizeof *along->whole);
  along->whole[1] = along->length;
  along->streams = take(pool, 1, sizeof *along->streams);
  return along;
}

/* Makes room for a shared table's ties, which `tie` then adds. */
static inline void open_ties(Pool *pool, Shared *table, int64_t rows, int64_t room) {
  table->rows = rows;
  table->documents = take(pool, room, sizeof *table->documents);
  table->values = take(pool, room, sizeof *table->values);
  table->alone = take(pool, rows, 1);
}

static inline void tie(Shared *table, int64_t m, int64_t value) {
  ((int32_t *)table->documents)[table->ties] = (int32_t)m;
  ((int32_t *)table->values)[table->ties++] = (int32_t)value;
}

/* Deals a sequence whose `groups` have all but the words' frequencies. `words` may be null. */
static inline void deal(Pool *pool, Along *along, const int32_t *words, int64_t wanted, int threads) {
  Groups *groups = &along->groups;
  if (wanted < 0 || wanted > MOST_GROUPS) nomm_fail("groups must be a whole number from 1 to %d", MOST_GROUPS);
  int64_t *frequencies = take(pool, groups->words, sizeof *frequencies);
  if (words) count_words(words, along->length, frequencies);
  groups->frequencies = frequencies;
  groups->document_group = take(pool, groups->documents, sizeof *groups->document_group);
  groups->word_group = take(pool, groups->words, sizeof *groups->word_group);
  check_status(choose_groups(groups, wanted));
  if (groups->document_groups == 1) return;
  const int64_t cells = groups->document_groups * groups->word_groups;
  int32_t *order = take(pool, along->length, sizeof *order);
  along->cells = take(pool, cells + 1, sizeof *along->cells);
  along->streams = take(pool, cells, sizeof *along->streams);
  check_status(sort_cells(groups, words, along->cells, order, threads));
  for (int64_t cell = 0; cell < cells; cell++) along->streams[cell] = (uint64_t)cell;
  for (int64_t at = 0; at < along->length; at++) along->stored[order[at]] = (int32_t)at;
  give_back(pool, order);
}

/* Where each group's words start in words_by_group, with the end last. */
static inline int64_t *word_starts(Pool *pool, const Groups *groups) {
  int64_t *starts = take(pool, groups->word_groups + 1, sizeof *starts);
  for (int64_t word = 0; word < groups->words; word++) starts[groups->word_group[word] + 1]++;
  for (int64_t group = 0; group < groups->word_groups; group++) starts[group + 1] += starts[group];
  return starts;
}

static inline int32_t *words_by_group(Pool *pool, const Groups *groups) {
  int64_t *next = word_starts(pool, groups);
  int32_t *words = take(pool, groups->words, sizeof *words);
  for (int64_t word = 0; word < groups->words; word++) words[next[groups->word_group[word]]++] = (int32_t)word;
  return words;
}

/* Whether any row of a shared table must be drawn. */
static inline int any_drawn(const Groups *groups, const Shared *table) {
  return groups->document_groups > 1 && (!table->rows || memchr(table->alone, 0, (size_t)table->rows));
}

static inline void *copy_of(Pool *pool, const void *items, int64_t count, size_t size) {
  void *copy = take(pool, count, size);
  return count ? memcpy(copy, items, (size_t)count * size) : copy;
}

static inline void check_events(const char *node, int64_t events) {
  if (events > INT32_MAX) nomm_fail("%s would count more than 2,147,483,647 events", node);
}

/* Refuses to run through more cases of a selector or a condition than a minute allows. */
static inline void check_cases(double cases) {
  if (cases > 0x1p33) nomm_fail("on these data, a selector or a condition has too many cases to check");
}

#endif
