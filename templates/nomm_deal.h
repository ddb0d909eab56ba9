/* Deals a sequence's documents and words into groups, and so its positions into independent cells.
   There are two steps: choose_groups needs only lengths and frequencies, and sort_cells any set of documents.
   A function that returns an int gives 0, or -1 if memory ran out. */
#ifndef NOMM_DEAL_H
#define NOMM_DEAL_H

#include <stdlib.h>
#include <string.h>

#include "nomm_team.h"

/* interface */
/* A table that document groups share. The data may tie the values of one of its row indices to documents. */
typedef struct {
  int64_t items;                     /* of its counts */
  int64_t rows, ties;                /* how many values that index has, or 0; and how many ties there are */
  const int32_t *documents, *values; /* the two ends of each tie */
  uint8_t *alone;                    /* result: for each value, whether at most one group uses it */
} Shared;

typedef struct {
  int64_t documents, words;             /* `words` is 0 if the sequence is not dealt by word */
  const int64_t *lengths, *frequencies; /* of each document and each word */
  int64_t colours;
  const int32_t *colour; /* of each document, or null if there is one colour. Colours take turns. */
  int64_t by_word;       /* whether a cell is walked word by word */
  int64_t split_rows;    /* how many rows draw a mass for each word group */
  int64_t tables;
  Shared *shared;
  int64_t document_groups, word_groups; /* results, as are these: */
  int32_t *document_group, *word_group;
} Groups;

void count_words(const int32_t *words, int64_t positions, int64_t *frequencies);
int colour_documents(int64_t documents, const int64_t *offsets, const int32_t *neighbours, int32_t *colour);
int choose_groups(Groups *groups, int64_t wanted);
int sort_cells(const Groups *groups, const int32_t *words, int64_t *cells, int32_t *order, int threads);
/* end */

enum {
  MOST_GROUPS = 1024,
  FEWEST_BY_DEFAULT = 8,         /* fewer would leave lockstep lanes idle */
  MOST_BY_DEFAULT = 32,          /* more begin to slow convergence */
  TOKENS_A_VISIT = 64,           /* of a document, where cells are walked document by document */
  TOKENS_A_WORD_GROUP = 1 << 20, /* where they are walked word by word, 16 groups do up to this size */
  TOKENS_A_CELL = 256,
  TOKENS_A_MASS = 128, /* a row's mass in a word group, drawn from fewer, is so noisy that convergence slows */
  SMALL_SEQUENCE = 8192,
  TOKENS_A_DRAW = 4, /* the fewest tokens for each gamma variate at which cells still pay */
  MOST_TIES = 1000000,
};

static inline int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t greater(int64_t a, int64_t b) { return a > b ? a : b; }
static inline void *zeros(int64_t count, size_t size) { return calloc((size_t)count + 1, size); }
static inline int64_t colour_of(const Groups *groups, int64_t m) { return groups->colour ? groups->colour[m] : 0; }

/* A power of two. */
static int64_t default_groups(const Groups *groups, int64_t tokens) {
  if (tokens < SMALL_SEQUENCE) return 1;
  int64_t busy = 0, largest = 1, count = 1;
  for (int64_t m = 0; m < groups->documents; m++) {
    busy += groups->lengths[m] > 0;
    largest = greater(largest, groups->lengths[m]);
  }
  for (int64_t word = 0; word < groups->words; word++) largest = greater(largest, groups->frequencies[word]);
  int64_t most = groups->by_word ? greater(16, tokens / TOKENS_A_WORD_GROUP) : tokens / (busy * TOKENS_A_VISIT);
  if (groups->split_rows) most = lesser(most, tokens / (groups->split_rows * TOKENS_A_MASS));
  most = lesser(lesser(greater(most, FEWEST_BY_DEFAULT), MOST_BY_DEFAULT), tokens / largest);
  while (2 * count <= most && 4 * count * count * groups->colours * TOKENS_A_CELL <= tokens) count *= 2;
  return count;
}

void count_words(const int32_t *words, int64_t positions, int64_t *frequencies) {
  for (int64_t at = 0; at < positions; at++) frequencies[words[at]]++;
}

typedef struct {
  int64_t key, item;
} Ranked;

static int compare_ranked(const void *left, const void *right) {
  const Ranked *a = left, *b = right;
  return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : (a->item > b->item) - (a->item < b->item);
}

/* Best-linked first, each document takes the first colour that no neighbour has. */
int colour_documents(int64_t documents, const int64_t *offsets, const int32_t *neighbours, int32_t *colour) {
  Ranked *queue = zeros(documents, sizeof *queue);
  int64_t *taken = zeros(documents, sizeof *taken); /* the last turn, from 1, in which a neighbour had the colour */
  const int failed = !queue || !taken;
  for (int64_t m = 0; m < documents && !failed; m++) {
    queue[m] = (Ranked){offsets[m] - offsets[m + 1], m};
    colour[m] = -1;
  }
  if (!failed) qsort(queue, (size_t)documents, sizeof *queue, compare_ranked);
  for (int64_t turn = 1; turn <= documents && !failed; turn++) {
    const int64_t m = queue[turn - 1].item;
    for (int64_t link = offsets[m]; link < offsets[m + 1]; link++)
      if (colour[neighbours[link]] >= 0) taken[colour[neighbours[link]]] = turn;
    for (colour[m] = 0; taken[colour[m]] == turn;) colour[m]++;
  }
  free(queue);
  free(taken);
  return -failed;
}

/* Heaviest first, each item goes to the lightest group. */
static int balance(const int64_t *weights, int64_t items, int64_t count, int32_t *group) {
  Ranked *queue = zeros(items + count, sizeof *queue);
  if (!queue) return -1;
  Ranked *heap = queue + items;
  for (int64_t item = 0; item < items; item++) queue[item] = (Ranked){-weights[item], item};
  for (int64_t at = 0; at < count; at++) heap[at].item = at;
  qsort(queue, (size_t)items, sizeof *queue, compare_ranked);
  for (int64_t next = 0; next < items; next++) {
    const Ranked filled = {heap[0].key - queue[next].key, heap[0].item};
    group[queue[next].item] = (int32_t)filled.item;
    int64_t at = 0;
    for (int64_t child; (child = 2 * at + 1) < count; at = child) {
      child += child + 1 < count && compare_ranked(heap + child + 1, heap + child) < 0;
      if (compare_ranked(&filled, heap + child) < 0) break;
      heap[at] = heap[child];
    }
    heap[at] = filled;
  }
  free(queue);
  return 0;
}

/* Runs of neighbours within each colour keep a group's rows together in memory. */
static int group_in_runs(Groups *groups, int64_t count) {
  int64_t *totals = zeros(2 * groups->colours, sizeof *totals);
  if (!totals) return -1;
  int64_t *passed = totals + groups->colours;
  for (int64_t m = 0; m < groups->documents; m++) totals[colour_of(groups, m)] += groups->lengths[m];
  for (int64_t m = 0; m < groups->documents; m++) {
    const int64_t colour = colour_of(groups, m), twice_middle = 2 * passed[colour] + groups->lengths[m];
    groups->document_group[m] = (int32_t)lesser(twice_middle * count / (2 * greater(totals[colour], 1)), count - 1);
    passed[colour] += groups->lengths[m];
  }
  free(totals);
  return 0;
}

/* An empty document uses no row, and neither does a value that a selector has only where it is not read. */
static inline int is_tie(const Groups *groups, const Shared *table, int64_t tie) {
  return groups->lengths[table->documents[tie]] > 0 && table->values[tie] >= 0 && table->values[tie] < table->rows;
}

static int64_t root_of(int64_t *parent, int64_t m) {
  while (parent[m] != m) m = parent[m] = parent[parent[m]];
  return m;
}

/* Joins the documents of each row, lightest row first, while a cluster stays under half a group. A row with
   few tokens would mix worst if it were drawn. */
static int group_in_clusters(Groups *groups, const Shared *table, int64_t count, int64_t tokens) {
  const int64_t documents = groups->documents;
  Ranked *rows = zeros(table->rows, sizeof *rows);
  int64_t *parent = zeros(3 * documents + table->rows + table->ties, sizeof *parent);
  int failed = !rows || !parent;
  if (!failed) {
    /* A row's ties make a list, from `latest` through `earlier`. They are numbered from 1, as are turns. */
    int64_t *weight = parent + documents, *seen = weight + documents;
    int64_t *latest = seen + documents, *earlier = latest + table->rows;
    for (int64_t m = 0; m < documents; m++) parent[m] = m, weight[m] = groups->lengths[m];
    for (int64_t row = 0; row < table->rows; row++) rows[row].item = row;
    for (int64_t tie = 0; tie < table->ties; tie++) {
      if (!is_tie(groups, table, tie)) continue;
      rows[table->values[tie]].key += weight[table->documents[tie]];
      earlier[tie] = latest[table->values[tie]];
      latest[table->values[tie]] = tie + 1;
    }
    qsort(rows, (size_t)table->rows, sizeof *rows, compare_ranked);
    for (int64_t turn = 1; turn <= table->rows; turn++) {
      int64_t total = 0, first = documents;
      for (int64_t tie = latest[rows[turn - 1].item]; tie; tie = earlier[tie - 1]) {
        const int64_t root = root_of(parent, table->documents[tie - 1]);
        total += seen[root] == turn ? 0 : weight[root];
        seen[root] = turn;
        first = lesser(first, root);
      }
      if (2 * count * total > tokens) continue;
      for (int64_t tie = latest[rows[turn - 1].item]; tie; tie = earlier[tie - 1]) {
        const int64_t root = root_of(parent, table->documents[tie - 1]);
        parent[root] = first;
        weight[root] = 0;
        weight[first] = total;
      }
    }
    failed = balance(weight, documents, count, groups->document_group) < 0;
    for (int64_t m = 0; m < documents; m++) groups->document_group[m] = groups->document_group[root_of(parent, m)];
  }
  free(rows);
  free(parent);
  return -failed;
}

static int group_documents(Groups *groups, int64_t count, int64_t tokens) {
  for (int64_t at = 0; at < groups->tables && groups->colours == 1; at++) {
    const Shared *table = groups->shared + at;
    int64_t ties = 0;
    for (int64_t tie = 0; tie < table->ties; tie++) ties += is_tie(groups, table, tie);
    if (ties > 0 && ties <= MOST_TIES) return group_in_clusters(groups, table, count, tokens);
  }
  return group_in_runs(groups, count);
}

/* Finds the rows that one group has alone. Returns how many items of the table must be drawn, or -1. */
static int64_t find_owners(const Groups *groups, const Shared *table) {
  if (!table->rows) return table->items;
  int32_t *user = zeros(table->rows, sizeof *user); /* a group, from 1 */
  if (!user) return -1;
  int64_t drawn = 0;
  memset(table->alone, 1, (size_t)table->rows);
  for (int64_t tie = 0; tie < table->ties; tie++) {
    if (!is_tie(groups, table, tie)) continue;
    const int32_t row = table->values[tie], group = groups->document_group[table->documents[tie]] + 1;
    if (user[row] && user[row] != group && table->alone[row]) table->alone[row] = 0, drawn++;
    user[row] = group;
  }
  free(user);
  return (int64_t)((double)table->items * (double)drawn / (double)table->rows);
}

/* Makes `wanted` groups of documents and of words or, given 0, as many as pay. One group means one cell. */
int choose_groups(Groups *groups, int64_t wanted) {
  int64_t tokens = 0;
  for (int64_t m = 0; m < groups->documents; m++) tokens += groups->lengths[m];
  int64_t count = wanted ? wanted : default_groups(groups, tokens), draws = count * groups->split_rows;
  if (count > 1 && group_documents(groups, count, tokens) < 0) return -1;
  for (int64_t at = 0; at < groups->tables && count > 1; at++) {
    const int64_t drawn = find_owners(groups, groups->shared + at);
    if (drawn < 0) return -1;
    draws += drawn;
  }
  if (!wanted && draws * TOKENS_A_DRAW > tokens) count = 1;
  for (int64_t m = 0; m < groups->documents && count == 1; m++) groups->document_group[m] = 0;
  groups->document_groups = count;
  groups->word_groups = groups->words ? count : 1;
  return balance(groups->frequencies, groups->words, groups->word_groups, groups->word_group);
}

/* A counting sort of one band at a time: the documents of one colour and group. So the counters fit a cache. */
typedef struct {
  const Groups *groups;
  const int32_t *words;
  int64_t *cells;
  int32_t *order;
  int64_t bands, keys;
  int64_t *starts, *band_starts; /* of each document's positions in the input, and of each band's when stored */
  int64_t *first, *next;         /* a band's documents make a list, numbered from 1 */
  int64_t *group_keys;           /* each word group's first key */
  int32_t *key, *counters;       /* each word's key; and for each thread, a counter for each key */
} Sorting;

static void sort_bands(Member *member) {
  const Sorting job = *(const Sorting *)member->team->shared;
  const int64_t word_groups = job.groups->word_groups;
  int32_t *counters = job.counters + member->rank * job.keys;
  for (int64_t band = member->rank; band < job.bands; band += member->size) {
    memset(counters, 0, (size_t)job.keys * sizeof *counters);
    for (int64_t m = job.first[band]; m--; m = job.next[m])
      for (int64_t at = job.starts[m]; at < job.starts[m + 1]; at++) counters[job.words ? job.key[job.words[at]] : 0]++;
    for (int64_t group = 0, stored = job.band_starts[band]; group < word_groups; group++) {
      job.cells[band * word_groups + group] = stored;
      for (int64_t key = job.group_keys[group]; key < job.group_keys[group + 1]; key++) {
        const int32_t count = counters[key];
        counters[key] = (int32_t)stored;
        stored += count;
      }
    }
    for (int64_t m = job.first[band]; m--; m = job.next[m])
      for (int64_t at = job.starts[m]; at < job.starts[m + 1]; at++)
        job.order[counters[job.words ? job.key[job.words[at]] : 0]++] = (int32_t)at;
  }
}

/* Keys rise with the word's group, and then with the word itself if a cell is walked word by word. */
static void choose_keys(Sorting *job) {
  const Groups *groups = job->groups;
  int64_t *ends = job->group_keys + 1;
  for (int64_t word = 0; word < groups->words && groups->by_word; word++)
    job->key[word] = (int32_t)ends[groups->word_group[word]]++;
  for (int64_t group = 0; group < groups->word_groups; group++)
    ends[group] = ends[group - 1] + (groups->by_word ? ends[group] : 1);
  for (int64_t word = 0; word < groups->words; word++)
    job->key[word] += (int32_t)job->group_keys[groups->word_group[word]];
}

/* Sorts the positions of the documents that `groups` lists, which may be some of those that it was chosen for.
   `words` has each position's word, or is null. There are colours * document_groups * word_groups cells:
   `cells` gets where each starts, with the end last, and `order` the input position of each stored one. */
int sort_cells(const Groups *groups, const int32_t *words, int64_t *cells, int32_t *order, int threads) {
  const int64_t documents = groups->documents, bands = groups->colours * groups->document_groups;
  Sorting job = {.groups = groups, .words = groups->words ? words : 0, .cells = cells, .order = order, .bands = bands};
  job.keys = greater(groups->by_word ? groups->words : groups->word_groups, 1);
  threads = (int)greater(lesser(threads, bands), 1);
  job.starts = zeros(2 * documents + 2 * bands + groups->word_groups + 3, sizeof *job.starts);
  job.key = zeros(groups->words + threads * job.keys, sizeof *job.key);
  const int failed = !job.starts || !job.key;
  if (!failed) {
    job.next = job.starts + documents + 1;
    job.first = job.next + documents;
    job.band_starts = job.first + bands;
    job.group_keys = job.band_starts + bands + 1;
    job.counters = job.key + groups->words;
    for (int64_t m = 0; m < documents; m++) job.starts[m + 1] = job.starts[m] + groups->lengths[m];
    for (int64_t m = documents; m--;) {
      const int64_t band = colour_of(groups, m) * groups->document_groups + groups->document_group[m];
      job.next[m] = job.first[band];
      job.first[band] = m + 1;
      job.band_starts[band + 1] += groups->lengths[m];
    }
    for (int64_t band = 0; band < bands; band++) job.band_starts[band + 1] += job.band_starts[band];
    choose_keys(&job);
    run_team(sort_bands, &job, threads);
    cells[bands * groups->word_groups] = job.starts[documents];
  }
  free(job.starts);
  free(job.key);
  return -failed;
}

#endif
