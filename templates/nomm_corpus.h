/* Reads a corpus file, and checks all that the kernel trusts. README.md describes the two formats. */
#ifndef NOMM_CORPUS_H
#define NOMM_CORPUS_H

#include "nomm_start.h"
#include "nomm_text.h"

enum { MOST_LEVELS = 3, MOST_DOCUMENTS = 50000000, BYTES_A_TOKEN = 20 };

/* A size that the corpus gives, with what its numbers stand for. */
typedef struct {
  const char *name;
  int64_t *size;
  List starts, letters;
} Range;

/* A variable or a set, with the members of `Corpus` or `State` that hold it. */
typedef struct {
  const char *name, *range;
  int levels; /* of its sequence, below the document */
  const int64_t **offsets[MOST_LEVELS];
  const int32_t **values; /* null for a set, and where only the lengths matter */
  Members *set;
  /* What has been read: */
  List ends[MOST_LEVELS], numbers, weights;
  int64_t document, agreed[MOST_LEVELS], *holder;
} Item;

/* Each list ends at an entry without a name. The first range is the documents'. */
typedef struct {
  Pool pool;
  Range *ranges;
  Item *items;
  int only_words;
} Data;

static inline Range *range_named(const Data *data, const char *name) {
  for (Range *range = data->ranges; range->name; range++)
    if (!strcmp(range->name, name)) return range;
  return 0;
}

static inline const char *label_of(const Range *range, int64_t number) {
  return range && number < range->starts.count ? (char *)range->letters.items + ((int64_t *)range->starts.items)[number]
                                               : 0;
}

static inline void add_label(Text *text, Range *range) {
  const int64_t start = keep_rest(text, &range->letters);
  PUSH(text->pool, &range->starts, int64_t, start);
}

static void publish(Item *item) {
  if (item->set) *item->set = (Members){item->ends[0].items, item->numbers.items, item->weights.items};
  if (item->values) *item->values = item->numbers.items;
  for (int level = 0; level < item->levels; level++) *item->offsets[level] = item->ends[level].items;
}

static int32_t read_label(Text *text, Item *item, int64_t size) {
  if (item->numbers.count == INT32_MAX) refuse(text, "%s has more than 2,147,483,647 values", item->name);
  const int32_t number = (int32_t)read_whole(text, "a label's number", 0, size - 1);
  return PUSH(text->pool, &item->numbers, int32_t, number);
}

static void read_sequence(Text *text, Item *item, int64_t size, int level) {
  const int last = level == item->levels - 1;
  while (last && peek(text) && peek(text) != ']') read_label(text, item, size);
  while (!last && accept_mark(text, '[')) {
    if (item->ends[level + 1].count > INT32_MAX) refuse(text, "%s has more than 2,147,483,647 lists", item->name);
    read_sequence(text, item, size, level + 1);
    if (!accept_mark(text, ']')) expected(text, "']'");
  }
  PUSH(text->pool, &item->ends[level], int64_t, last ? item->numbers.count : item->ends[level + 1].count - 1);
}

static void read_set(Text *text, Item *item, int64_t size) {
  if (!item->holder) item->holder = take(text->pool, size, sizeof *item->holder);
  const int64_t first = item->numbers.count;
  double sum = 0;
  while (peek(text)) {
    const int32_t member = read_label(text, item, size);
    if (item->holder[member] == item->document) refuse(text, "the set %s has the member %d twice", item->name, member);
    item->holder[member] = item->document;
    const double weight = accept_mark(text, ':') ? read_real(text) : 1;
    if (!(weight >= 1e-100 && weight <= 1e100)) refuse(text, "a weight must lie between 1e-100 and 1e100");
    sum += PUSH(text->pool, &item->weights, double, weight);
  }
  /* Weights that sum to one already keep their last bits. */
  for (int64_t at = first; at < item->numbers.count && fabs(sum - 1) > 1e-9; at++)
    ((double *)item->weights.items)[at] /= sum;
  PUSH(text->pool, &item->ends[0], int64_t, item->numbers.count);
}

/* Variables of one sequence have equal lengths, and those of nested ones agree on the levels that they share. */
static void check_lengths(const Text *text, const Data *data, Item *item) {
  for (int level = 0; level < item->levels; level++) {
    const List *own = item->ends + level;
    for (const Item *other = data->items; other->name; other++) {
      if (other->offsets[level] != item->offsets[level] || other->document != item->document) continue;
      const int64_t from = item->agreed[level];
      if (other->ends[level].count != own->count ||
          memcmp((int64_t *)own->items + from, (int64_t *)other->ends[level].items + from,
                 8 * (size_t)(own->count - from)))
        refuse(text, "%s and %s lie on one sequence, and their lengths differ", item->name, other->name);
    }
    item->agreed[level] = own->count;
  }
}

static void read_item(Text *text, const Data *data, int64_t document) {
  Item *item = data->items;
  while (item->name && !accept_word(text, item->name)) item++;
  if (!item->name) expected(text, "'document:' or the name of one of the model's data");
  if (item->document == document) refuse(text, "this document has %s twice", item->name);
  item->document = document;
  const int64_t size = *range_named(data, item->range)->size;
  if (item->set)
    read_set(text, item, size);
  else if (item->levels)
    read_sequence(text, item, size, 0);
  else
    read_label(text, item, size);
  end_line(text, item->levels > 1 ? "lists in brackets" : "the end of the line");
  check_lengths(text, data, item);
}

static void read_labels(Text *text, const Data *data) {
  Range *range = data->ranges + 1;
  while (range->name && !accept_word(text, range->name)) range++;
  if (!range->name) expected(text, "a size that this model takes from its data");
  if (*range->size) refuse(text, "the labels of %s are given twice", range->name);
  *range->size = read_whole(text, "the number of labels", 1, INT32_MAX - 1);
  end_line(text, "the end of the line");
  while (range->starts.count < *range->size) {
    if (!next_line(text)) refuse(text, "the file ends within the labels of %s", range->name);
    add_label(text, range);
  }
}

static void read_packed(Text *text, Data *data) {
  Range *documents = data->ranges;
  if (!accept_word(text, "corpus") || !accept_word(text, "1") || peek(text)) refuse(text, "expected 'nommc corpus 1'");
  while (next_filled_line(text) && accept_word(text, "labels")) read_labels(text, data);
  if (!accept_word(text, "documents")) expected(text, "'labels' or 'documents'");
  *documents->size = read_whole(text, "the number of documents", 1, MOST_DOCUMENTS);
  end_line(text, "the end of the line");
  for (Range *range = documents; range->name; range++)
    if (!*range->size) refuse(text, "the model needs 'labels %s' before the documents", range->name);
  for (Item *item = data->items; item->name; item++)
    for (int level = 0; level < MOST_LEVELS; level++) PUSH(text->pool, &item->ends[level], int64_t, 0);
  for (int more = next_filled_line(text); more;) {
    if (!accept_word(text, "document:")) expected(text, "'document:'");
    if (documents->starts.count == *documents->size) refuse(text, "there are more documents than the file announces");
    const Text start = *text;
    add_label(text, documents);
    while ((more = next_filled_line(text)) && strncmp(text->at, "document:", 9))
      read_item(text, data, documents->starts.count);
    for (Item *item = data->items; item->name; item++)
      if (item->document != documents->starts.count) refuse(&start, "this document has no line for %s", item->name);
  }
  if (documents->starts.count < *documents->size)
    nomm_fail("%s announces %" PRId64 " documents and has %" PRId64, text->path, *documents->size,
              documents->starts.count);
}

typedef struct {
  int32_t number, count;
} Pair;

typedef struct {
  int32_t number, place;
  const char *name;
} Term;

static int compare_numbers(const void *a, const void *b) {
  return ((const Term *)a)->number - ((const Term *)b)->number;
}
static int compare_names(const void *a, const void *b) {
  return strcmp(((const Term *)a)->name, ((const Term *)b)->name);
}

static Range read_vocabulary(Pool *pool, const char *path) {
  Range terms = {0};
  Text text = open_text(pool, path);
  while (next_filled_line(&text)) {
    if (text.number != terms.starts.count + 1) {
      text.number = terms.starts.count + 1;
      refuse(&text, "a blank line leaves a number without a term");
    }
    add_label(&text, &terms);
  }
  close_text(&text);
  if (!terms.starts.count) nomm_fail("%s has no terms", path);
  return terms;
}

/* The distinct terms, by rising number. */
static List distinct_terms(Pool *pool, const Pair *pairs, int64_t count) {
  List terms = {0};
  int32_t bound = 0;
  for (const Pair *pair = pairs; pair < pairs + count; pair++) bound |= pair->number;
  uint64_t *seen = take(pool, (bound >> 6) + 1, sizeof *seen);
  for (const Pair *pair = pairs; pair < pairs + count; pair++) {
    if (!(seen[pair->number >> 6] >> (pair->number & 63) & 1)) PUSH(pool, &terms, Term, ((Term){pair->number, 0, 0}));
    seen[pair->number >> 6] |= (uint64_t)1 << (pair->number & 63);
  }
  give_back(pool, seen);
  qsort(terms.items, (size_t)terms.count, sizeof(Term), compare_numbers);
  return terms;
}

/* As in nommc, the labels are the terms in use: sorted by name, with equal names joined, or else by number. */
static void number_terms(Text *text, Range *range, const Range *vocabulary, const List *used) {
  Term *terms = used->items;
  for (Term *term = terms; term < terms + used->count; term++) term->name = label_of(vocabulary, term->number);
  if (vocabulary) qsort(terms, (size_t)used->count, sizeof *terms, compare_names);
  for (Term *term = terms; term < terms + used->count; term++) {
    char digits[12];
    snprintf(digits, sizeof digits, "%d", term->number);
    text->at = vocabulary ? (char *)term->name : digits;
    if (!vocabulary || term == terms || compare_names(term, term - 1)) add_label(text, range);
    term->place = (int32_t)range->starts.count - 1;
  }
  text->at = 0;
  *range->size = range->starts.count;
  qsort(terms, (size_t)used->count, sizeof *terms, compare_numbers);
}

/* Adds a line of LDA-C to the pairs, and returns how many tokens it has. */
static int64_t read_pairs(Text *text, List *pairs, int64_t terms) {
  const int64_t announced = read_whole(text, "the number of terms that starts a line of LDA-C", 0, INT32_MAX);
  int64_t found = 0, tokens = 0;
  for (; peek(text) && tokens <= INT32_MAX; found++) {
    const int32_t number = (int32_t)read_whole(text, "a term's number", 0, terms - 1);
    if (!accept_mark(text, ':')) expected(text, "term:count");
    const int32_t count = (int32_t)read_whole(text, "a whole count", 0, INT32_MAX);
    if (count) PUSH(text->pool, pairs, Pair, ((Pair){number, count}));
    tokens += count;
  }
  if (!peek(text) && found != announced)
    refuse(text, "it announces %" PRId64 " terms and has %" PRId64, announced, found);
  return tokens;
}

static void read_ldac(Text *text, Data *data, const char *vocabulary_path) {
  Pool *pool = text->pool;
  const Range vocabulary = vocabulary_path ? read_vocabulary(pool, vocabulary_path) : (Range){0};
  Item *item = data->items;
  List pairs = {0};
  int64_t tokens = PUSH(pool, &item->ends[0], int64_t, 0);
  do {
    tokens += read_pairs(text, &pairs, vocabulary_path ? vocabulary.starts.count : INT32_MAX);
    if (tokens > INT32_MAX) refuse(text, "there are more than 2,147,483,647 tokens");
    if (++*data->ranges->size > MOST_DOCUMENTS) refuse(text, "there are more than 50,000,000 documents");
    PUSH(pool, &item->ends[0], int64_t, tokens);
  } while (next_filled_line(text));
  if (!tokens) nomm_fail("%s has no tokens", text->path);
  require_memory((double)tokens * BYTES_A_TOKEN);
  const List used = distinct_terms(pool, pairs.items, pairs.count);
  number_terms(text, range_named(data, item->range), vocabulary_path ? &vocabulary : 0, &used);
  int32_t *words = item->numbers.items = take(pool, item->numbers.count = tokens, sizeof *words);
  for (const Pair *pair = pairs.items; pair < (Pair *)pairs.items + pairs.count; pair++) {
    const Term *term =
        bsearch(&(Term){pair->number, 0, 0}, used.items, (size_t)used.count, sizeof *term, compare_numbers);
    for (int32_t copy = 0; copy < pair->count; copy++) *words++ = term->place;
  }
  give_back(pool, pairs.items);
}

/* NAME.vocab or vocab.txt beside the file, or null. */
static const char *vocabulary_beside(Pool *pool, const char *path) {
  const char *base = strrchr(path, '/') ? strrchr(path, '/') + 1 : path, *end = base + strlen(base);
  const char *const cuts[] = {strrchr(base, '.') ? strrchr(base, '.') : end, end, base};
  char *name = take(pool, end - path + 10, 1);
  for (int at = 0; at < 3 && strcmp(path, "-"); at++) {
    memcpy(name, path, (size_t)(cuts[at] - path));
    strcpy(name + (cuts[at] - path), at < 2 ? ".vocab" : "vocab.txt");
    if (!access(name, F_OK)) return name;
  }
  return 0;
}

/* Fills the corpus that `data` points into. Returns the vocabulary file that was read, if any. */
static const char *read_corpus(Data *data, const char *path, const char *vocabulary) {
  Text text = open_text(&data->pool, path);
  if (!next_filled_line(&text)) nomm_fail("%s is empty", text.path);
  if (accept_word(&text, "nommc")) {
    if (vocabulary) nomm_fail("%s has its own labels, so it takes no vocabulary", text.path);
    read_packed(&text, data);
  } else if (data->only_words && is_digit(peek(&text))) {
    read_ldac(&text, data, vocabulary = vocabulary ? vocabulary : vocabulary_beside(&data->pool, path));
  } else {
    refuse(&text, "expected %s'nommc corpus 1', and found '%.30s'. `nommc pack` writes such a file from any corpus.",
           data->only_words ? "LDA-C or " : "", text.at);
  }
  close_text(&text);
  for (Item *item = data->items; item->name; item++) publish(item);
  return vocabulary;
}

#endif
