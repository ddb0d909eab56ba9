/* What the program writes: top terms, the state and the counts. */
#ifndef NOMM_RESULTS_H
#define NOMM_RESULTS_H

#include "nomm_corpus.h"
#include "nomm_tables.h"

static void print_label(FILE *file, const Data *data, const char *range, int64_t number) {
  const char *label = label_of(range_named(data, range), number);
  if (label && *label)
    print_plainly(label, file);
  else
    fprintf(file, "%" PRId64, number);
}

static int emits_terms(const Table *table) { return table->dirichlet && table->roles[table->axes - 1] == 'o'; }

/* A topic is a combination of a row's hidden indices. Observed ones, like the word before, are pooled. */
static int64_t count_topics(const Table *table, int from) {
  int64_t topics = 1;
  for (int axis = from; axis < table->axes - 1; axis++) topics *= table->roles[axis] == 'h' ? table->extents[axis] : 1;
  return topics;
}

typedef struct {
  int64_t topic;
  int32_t term, count;
} Use;

static int compare_terms(const void *left, const void *right) {
  const Use *a = left, *b = right;
  return a->topic != b->topic ? (a->topic > b->topic) - (a->topic < b->topic) : a->term - b->term;
}

static int compare_counts(const void *left, const void *right) {
  const Use *a = left, *b = right;
  return a->topic == b->topic && a->count != b->count ? b->count - a->count : compare_terms(a, b);
}

/* How often each topic has each of its terms: topic by topic, and the most frequent first. */
static List uses_of(Pool *pool, const Table *table) {
  List list = {0};
  Cell cell;
  for (int64_t item = items_of(&table->counts); item--;) {
    if (!table->count_array[item] || !locate(&table->counts, item, &cell)) continue;
    Use use = {0, (int32_t)cell.index[table->axes - 1], table->count_array[item]};
    for (int axis = 0; axis < table->axes - 1; axis++)
      if (table->roles[axis] == 'h') use.topic = use.topic * table->extents[axis] + cell.index[axis];
    PUSH(pool, &list, Use, use);
  }
  if (!list.count) return list;
  Use *uses = list.items, *last = uses;
  qsort(uses, (size_t)list.count, sizeof *uses, compare_terms);
  for (const Use *use = uses + 1; use < uses + list.count; use++) {
    if (compare_terms(use, last))
      *++last = *use;
    else
      last->count += use->count;
  }
  list.count = last + 1 - uses;
  qsort(uses, (size_t)list.count, sizeof *uses, compare_counts);
  return list;
}

static void print_topics(Data *data, const Table *table, int64_t most) {
  const List list = uses_of(&data->pool, table);
  const Use *uses = list.items;
  for (int64_t at = 0, rank = 0; at < list.count; at++) {
    for (int axis = 0, named = 0; axis < table->axes && !rank; axis++) {
      if (axis == table->axes - 1) fputs(named ? " " : "0 ", stdout);
      if (table->roles[axis] != 'h') continue;
      if (named++) putchar(',');
      print_label(stdout, data, table->ranges[axis],
                  uses[at].topic / count_topics(table, axis + 1) % table->extents[axis]);
    }
    if (rank++ < most) {
      putchar(' ');
      print_label(stdout, data, table->ranges[table->axes - 1], uses[at].term);
    }
    if (at + 1 == list.count || uses[at + 1].topic != uses[at].topic) rank = 0, putchar('\n');
  }
  give_back(&data->pool, list.items);
}

/* Under its node's name, if several nodes emit data. */
static void print_top_terms(Data *data, const Table *tables, int count, int64_t most) {
  int nodes = 0;
  for (int at = 0; at < count; at++) nodes += emits_terms(tables + at);
  for (int at = 0; at < count && most > 0; at++) {
    if (!emits_terms(tables + at)) continue;
    if (nodes > 1) printf("%s:\n", tables[at].name);
    print_topics(data, tables + at, most);
  }
}

/* The values below one position of the level above, or the position's own. */
static void write_values(FILE *file, const Item *variable, int level, int64_t parent) {
  if (level == variable->levels) {
    fprintf(file, "%d", (*variable->values)[parent]);
    return;
  }
  const int64_t *offsets = *variable->offsets[level] + parent;
  if (level) putc('[', file);
  for (int64_t at = offsets[0]; at < offsets[1]; at++) {
    if (at > offsets[0]) putc(' ', file);
    write_values(file, variable, level + 1, at);
  }
  if (level) putc(']', file);
}

static void write_state(FILE *file, const Data *data, const Item *hidden) {
  for (int64_t m = 0; m < *data->ranges->size; m++) {
    fputs("document: ", file);
    print_label(file, data, data->ranges->name, m);
    for (const Item *variable = hidden; variable->name; variable++) {
      fprintf(file, "\n%s ", variable->name);
      write_values(file, variable, 0, m);
    }
    putc('\n', file);
  }
}

/* A field of a table. Text that a spreadsheet would run as a formula gets an apostrophe. */
static void write_field(FILE *file, const Data *data, const char *range, int64_t number) {
  const char *label = label_of(range_named(data, range), number);
  char *end;
  putc('\t', file);
  if (label && *label && strchr("=+-@\"", *label) && (strtod(label, &end), *end)) putc('\'', file);
  print_label(file, data, range, number);
}

static void write_counts(FILE *file, const Data *data, const Table *tables, int count) {
  Cell cell;
  for (const Table *table = tables; table < tables + count; table++) {
    for (int64_t item = 0, items = table->dirichlet ? items_of(&table->counts) : 0; item < items; item++) {
      if (!table->count_array[item] || !locate(&table->counts, item, &cell)) continue;
      fputs(table->name, file);
      for (int axis = 0; axis < table->axes; axis++) write_field(file, data, table->ranges[axis], cell.index[axis]);
      fprintf(file, "\t%d\n", table->count_array[item]);
    }
  }
}

#endif
