/* How a table lies in memory, the arrays that follow from its prior, and the probability of its counts. */
#ifndef NOMM_TABLES_H
#define NOMM_TABLES_H

#include <math.h>

#include "nomm_pool.h"
#include "nomm_start.h"

enum { MOST_AXES = 9 }; /* a row's indices, and then the outcome */
#define LEAST_SUM 1e-30 /* stands for a sum of priors that is zero, so that nothing divides zero by zero */

/* The combinations of some axes that the data can reach, numbered in rising order. */
typedef struct {
  int axes, axis[MOST_AXES];
  int64_t extent[MOST_AXES], count;
  int64_t *codes;   /* each combination, as one number */
  int64_t *offsets; /* for windows: each document's first */
} Pack;

/* One dimension of an array: an axis, a pack, a grouping of the prior, or else padding. */
typedef struct {
  int64_t width, used;
  int axis, grouping;
  const Pack *pack;
} Dim;

typedef struct {
  int dims;
  Dim dim[MOST_AXES + 1];
} Layout;

typedef struct {
  int64_t index[MOST_AXES];
  int64_t group[MOST_AXES]; /* from 1, where the array holds a group in place of the index */
} Cell;

typedef struct {
  const char *name;
  int axes, document_axis;
  int64_t extents[MOST_AXES];
  const char *ranges[MOST_AXES]; /* the name of each axis's size, or "" */
  const char *roles;             /* a letter for each axis: 'o' if it is observed, else 'h' */
  const Members *within;         /* the set that its outcomes are restricted to, or null */
  Prior *dirichlet;              /* null if the node has no prior */
  double *sums;                  /* of each of the prior's rows */
  Layout counts, totals, prior, prior_sums;
  const int32_t *count_array, *total_array;
} Table;

/* One component of a prior: a row of its node and an outcome. */
typedef struct {
  int64_t cell[MOST_AXES];
  double value;
} Seed;

/* A prior's values: none for the script's, or one, or one for each outcome, or those for each group in turn. */
typedef struct {
  int64_t count, seed_count;
  const double *values;
  const Seed *seeds; /* these then replace single components */
} Given;

static inline Dim plain(const Table *table, int axis, int64_t padded) {
  return (Dim){padded ? padded : table->extents[axis], table->extents[axis], axis, -1, 0};
}
static inline Dim packed(const Pack *pack) { return (Dim){pack->count, pack->count, -1, -1, pack}; }
static inline Dim padding(int64_t width) { return (Dim){width, 1, -1, -1, 0}; }
static inline Dim grouped(const Table *table, int grouping) {
  const int64_t count = table->dirichlet->by[grouping].count;
  return (Dim){count, count, -1, grouping, 0};
}

static inline int64_t items_of(const Layout *layout) {
  double items = 1;
  for (int at = 0; at < layout->dims; at++) items *= (double)layout->dim[at].width;
  if (items > 1 << 24) require_memory(4 * items);
  return (int64_t)items;
}

/* The layout with a word group in place of its first dimension, the word. */
static inline Layout by_word_group(Layout layout, int64_t word_groups) {
  layout.dim[0].width = layout.dim[0].used = word_groups;
  return layout;
}

static inline void open_pack(Pool *pool, Pack *pack, const Table *table, int axes, const int *axis, int64_t room) {
  double combinations = 1;
  for (pack->axes = 0; pack->axes < axes; pack->axes++, axis++) {
    pack->axis[pack->axes] = *axis;
    combinations *= (double)(pack->extent[pack->axes] = nonzero(table->extents[*axis]));
  }
  if (combinations >= 0x1p63) nomm_fail("the indices of %s have too many combinations to number", table->name);
  pack->codes = take(pool, room, sizeof *pack->codes);
}

static inline int64_t code_of(const Pack *pack, const int64_t *indices) {
  int64_t code = 0;
  for (int at = 0; at < pack->axes; at++) code = code * pack->extent[at] + indices[at];
  return code;
}

static inline void reach(Pack *pack, const int64_t *indices) { pack->codes[pack->count++] = code_of(pack, indices); }

static inline int compare_codes(const void *left, const void *right) {
  const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
  return (a > b) - (a < b);
}

static inline void close_pack(Pack *pack) {
  const int64_t reached = pack->count;
  qsort(pack->codes, (size_t)reached, sizeof *pack->codes, compare_codes);
  pack->count = 0;
  for (int64_t at = 0; at < reached; at++)
    if (!at || pack->codes[at] != pack->codes[at - 1]) pack->codes[pack->count++] = pack->codes[at];
}

/* Given each document's number of windows in `offsets`, from the second on. */
static inline void pack_windows(Pool *pool, Pack *pack, const Table *table, const int *axis, int64_t documents) {
  int64_t *offsets = pack->offsets;
  for (int64_t m = 0; m < documents; m++) offsets[m + 1] += offsets[m];
  if (offsets[documents] > INT32_MAX) nomm_fail("%s has too many rows", table->name);
  open_pack(pool, pack, table, 2, axis, offsets[documents]);
  for (int64_t m = 0; m < documents; m++)
    for (int64_t at = offsets[m]; at < offsets[m + 1]; at++) reach(pack, (int64_t[]){m, at - offsets[m]});
}

static inline int32_t number_in(const Pack *pack, const int64_t *indices) {
  const int64_t code = code_of(pack, indices);
  return (int32_t)((int64_t *)bsearch(&code, pack->codes, (size_t)pack->count, sizeof code, compare_codes) -
                   pack->codes);
}

static inline void unpack(const Pack *pack, int64_t number, Cell *cell) {
  int64_t code = pack->codes[number];
  for (int at = pack->axes; at--; code /= pack->extent[at]) cell->index[pack->axis[at]] = code % pack->extent[at];
}

/* One index of each numbered combination. */
static inline int32_t *indices_in(Pool *pool, const Pack *pack, int axis) {
  int32_t *indices = take(pool, pack->count, sizeof *indices);
  Cell cell = {{0}, {0}};
  for (int64_t number = 0; number < pack->count; number++) {
    unpack(pack, number, &cell);
    indices[number] = (int32_t)cell.index[axis];
  }
  return indices;
}

/* Finds the cell that an array's item stands for. Returns 0 for padding. */
static inline int locate(const Layout *layout, int64_t item, Cell *cell) {
  memset(cell, 0, sizeof *cell);
  for (int at = layout->dims; at--;) {
    const Dim *dim = layout->dim + at;
    const int64_t index = item % dim->width;
    item /= dim->width;
    if (index >= dim->used) return 0;
    if (dim->pack) unpack(dim->pack, index, cell);
    if (dim->grouping >= 0) cell->group[dim->grouping] = index + 1;
    if (dim->axis >= 0) cell->index[dim->axis] = index;
  }
  return 1;
}

static inline int64_t prior_row_at(const Table *table, const Cell *cell) {
  int64_t number = 0;
  for (int at = 0; at < table->dirichlet->groupings; at++) {
    const Grouping *by = table->dirichlet->by + at;
    number = number * by->count + (cell->group[at] ? cell->group[at] - 1 : group_of(by, cell->index));
  }
  return number;
}

static inline double prior_at(const Table *table, const Cell *cell) {
  return prior_value(table->dirichlet, prior_row_at(table, cell), cell->index[table->axes - 1]);
}

/* The prior summed over the outcomes that the cell's row allows. */
static inline double prior_sum_at(const Table *table, const Cell *cell) {
  const int64_t number = prior_row_at(table, cell), m = cell->index[table->document_axis];
  if (!table->within) return table->sums[number];
  double sum = 0;
  for (int64_t at = table->within->offsets[m]; at < table->within->offsets[m + 1]; at++)
    sum += prior_value(table->dirichlet, number, table->within->values[at]);
  return sum;
}

/* Notes the group of one value of a selector. `groups` are from 1 until close_groups. */
static inline void assign_group(const Table *table, int32_t *groups, int64_t row, int64_t group) {
  if (row < 0) return;
  if (groups[row] && groups[row] != group + 1)
    nomm_fail("on these data, row %" PRId64 " of %s lies in two of its prior's groups", row, table->name);
  groups[row] = (int32_t)(group + 1);
}

static inline void close_groups(int32_t *groups, int64_t count) {
  for (int64_t row = 0; row < count; row++) groups[row] -= groups[row] > 0;
}

/* For a range like G[x] = per(20): how many outcomes each x has. Returns the most. */
static inline int64_t count_outcomes(const Members *set, int64_t documents, int64_t size, int64_t per,
                                     int64_t *counts) {
  int64_t most = 1;
  for (int64_t at = 0; at < set->offsets[documents]; at++) counts[set->values[at]]++;
  for (int64_t x = 0; x < size; x++) {
    counts[x] = nonzero((counts[x] + per - 1) / per);
    if (counts[x] > most) most = counts[x];
  }
  return most;
}

static inline void plant_seeds(const Table *table, const char *name, const Given *given, double *values) {
  for (const Seed *seed = given->seeds; seed && seed < given->seeds + given->seed_count; seed++) {
    int64_t at = 0;
    for (int axis = 0; axis < table->axes; axis++) {
      if (seed->cell[axis] < 0 || seed->cell[axis] >= table->extents[axis])
        nomm_fail("a seed of %s has the index %" PRId64 ", where %s has 0 to %" PRId64, name, seed->cell[axis],
                  table->name, table->extents[axis] - 1);
      at = at * table->extents[axis] + seed->cell[axis];
    }
    values[at] = seed->value;
  }
}

/* Gives the prior, whose groupings and width are set, its values. `limits` has each row's number of outcomes,
   or is null. */
static inline void set_prior(Pool *pool, Table *table, const char *name, double start, const Given *given,
                             const int64_t *limits) {
  Prior *prior = table->dirichlet;
  double bytes = 8.0 * (double)prior->width;
  for (int at = 0; at < prior->groupings; at++) bytes *= (double)prior->by[at].count;
  require_memory(bytes);
  const int64_t rows = prior_rows(prior), width = prior->width, count = given->count;
  if (count > 1 && count != width && count != rows * width)
    nomm_fail("%s was given %" PRId64 " values, and takes one, or %" PRId64 " for each of its %" PRId64 " groups", name,
              count, width, rows);
  double *values = take(pool, rows * width, sizeof *values);
  for (int64_t at = 0; at < rows * width; at++) values[at] = count ? given->values[at % count] : start;
  plant_seeds(table, name, given, values);
  table->sums = take(pool, rows, sizeof *table->sums);
  for (int64_t row = 0; row < rows; row++) {
    for (int64_t outcome = 0; outcome < width; outcome++) {
      double *value = values + row * width + outcome;
      if (*value != 0 && !(*value >= 1e-12 && *value <= 1e12))
        nomm_fail("the values of %s must lie between 1e-12 and 1e+12, never negative; 0 forbids one", name);
      if (limits && outcome >= limits[row]) *value = 0;
      table->sums[row] += *value;
    }
    if (table->sums[row] == 0) nomm_fail("%s forbids every outcome of a row", name);
    if (width == 1) table->sums[row] *= (double)table->extents[table->axes - 1];
  }
  prior->values = values;
}

/* Refuses a prior that gives the data themselves probability zero. */
static inline void check_emitted(Pool *pool, const Table *table, const char *name, const int32_t *outcomes,
                                 int64_t count) {
  const Prior *prior = table->dirichlet;
  if (!has_zero(prior)) return;
  char *allowed = take(pool, prior->width, 1);
  for (int64_t at = prior_rows(prior) * prior->width; at--;) allowed[at % prior->width] |= prior->values[at] > 0;
  for (int64_t at = 0; at < count; at++)
    if (!allowed[outcomes[at]])
      nomm_fail("%s forbids label %d in every row, and it is in the corpus", name, outcomes[at]);
}

static inline void *prior_array(Pool *pool, const Table *table) {
  float *array = take(pool, items_of(&table->prior), sizeof *array);
  Cell cell;
  for (int64_t item = items_of(&table->prior); item--;)
    if (locate(&table->prior, item, &cell)) array[item] = (float)prior_at(table, &cell);
  return array;
}

static inline void *prior_sums_array(Pool *pool, const Table *table) {
  float *array = take(pool, items_of(&table->prior_sums), sizeof *array);
  Cell cell;
  for (int64_t item = items_of(&table->prior_sums); item--;)
    array[item] = locate(&table->prior_sums, item, &cell) ? (float)fmax(prior_sum_at(table, &cell), LEAST_SUM) : 1;
  return array;
}

/* The prior summed over each group of words. */
static inline void *group_prior_array(Pool *pool, const Table *table, int64_t groups, const int32_t *word_group) {
  const Prior *prior = table->dirichlet;
  const Layout layout = by_word_group(table->counts, groups);
  const int64_t rows = prior_rows(prior), outcome = table->axes - 1;
  double *sums = take(pool, rows * groups, sizeof *sums);
  for (int64_t row = 0; row < rows; row++)
    for (int64_t word = 0; word < table->extents[outcome]; word++)
      sums[row * groups + word_group[word]] += prior->width > 1 ? prior_value(prior, row, word) : 1;
  for (int64_t at = 0; at < rows * groups && prior->width == 1; at++) sums[at] *= prior->values[at / groups];
  float *array = take(pool, items_of(&layout), sizeof *array);
  Cell cell;
  for (int64_t item = items_of(&layout); item--;) {
    const int real = locate(&layout, item, &cell);
    array[item] = real ? (float)fmax(sums[prior_row_at(table, &cell) * groups + cell.index[outcome]], LEAST_SUM) : 1;
  }
  return array;
}

/* 1 for each row that one document group has to itself: `alone` by an axis's value, or else `all`. */
static inline void *owned_array(Pool *pool, const Table *table, int all, int axis, const uint8_t *alone) {
  float *array = take(pool, items_of(&table->totals), sizeof *array);
  Cell cell;
  for (int64_t item = items_of(&table->totals); item--;)
    if (locate(&table->totals, item, &cell)) array[item] = all || (alone && alone[cell.index[axis]]);
  return array;
}

/* The sum over an array's counts of log(Gamma(prior + count) / Gamma(prior)). */
static inline double log_rising(const Table *table, const Layout *layout, const int32_t *counts,
                                double (*prior_of)(const Table *, const Cell *)) {
  double total = 0;
  Cell cell;
  for (int64_t item = items_of(layout); item--;) {
    if (!counts[item] || !locate(layout, item, &cell)) continue;
    const double prior = prior_of(table, &cell);
    total += prior > 0 ? lgamma(prior + counts[item]) - lgamma(prior) : -INFINITY;
  }
  return total;
}

/* Of a Dirichlet node's counts, with its rows integrated out. */
static inline double log_likelihood(const Table *table) {
  const double cells = log_rising(table, &table->counts, table->count_array, prior_at);
  return isinf(cells) ? cells : cells - log_rising(table, &table->totals, table->total_array, prior_sum_at);
}

static inline int64_t largest_set(const Members *set, int64_t documents) {
  int64_t most = 1;
  for (int64_t m = 0; m < documents; m++)
    if (set->offsets[m + 1] - set->offsets[m] > most) most = set->offsets[m + 1] - set->offsets[m];
  return most;
}

/* A member's place in the document's set, or -1. */
static inline int32_t place_in(const Members *set, int64_t m, int32_t value) {
  for (int64_t at = set->offsets[m]; at < set->offsets[m + 1]; at++)
    if (set->values[at] == value) return (int32_t)(at - set->offsets[m]);
  return -1;
}

#endif
