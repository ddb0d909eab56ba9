/* The program's arguments, and the files of prior values that they name. */
#ifndef NOMM_OPTIONS_H
#define NOMM_OPTIONS_H

#include <sys/stat.h>
#include <time.h>

#include "fit.h"
#include "nomm_corpus.h"

static const char USAGE[] =
    "usage: %s CORPUS [options]\n\n%s\n"
    "CORPUS is a file that `nommc pack` wrote%s; - is standard input.\n"
    "Top terms go to standard output.\n\n"
    "  --sweeps N            default: 1000\n"
    "  --seed N              drawn and printed if omitted\n"
    "  --threads N           changes the speed, never the result\n"
    "  --groups N            document and word groups\n"
    "  --prior NAME=VALUES   a number, numbers with commas, or a file of numbers\n"
    "  --seeds NAME=FILE     single components: a row, an outcome and a value on each line\n"
    "  --vocabulary FILE     the terms of an LDA-C file, one a line\n"
    "  -n, --terms N         terms to print for each topic; default: 10\n"
    "  --state FILE          write the hidden variables\n"
    "  --counts FILE         write each node's counts\n"
    "  --trace FILE          write the log joint of every tenth sweep, and of the last\n"
    "  -q, --quiet           print no notices and no progress\n";

/* What the kernel was emitted to take for a prior. */
typedef struct {
  const char *name;
  int vector, seeded, axes;
  const char *ranges[MOST_AXES];
} PriorKind;

enum { STATE_FILE, COUNTS_FILE, TRACE_FILE, OUTPUTS };

typedef struct {
  const char *corpus, *vocabulary, *outputs[OUTPUTS], *values[PRIORS + 1], *seeds[PRIORS + 1];
  int64_t sweeps, terms;
  int quiet, help, seed_drawn;
  Settings settings;
} Options;

static int usable_cores(void) {
#ifdef CPU_COUNT
  cpu_set_t cores;
  if (!sched_getaffinity(0, sizeof cores, &cores)) return CPU_COUNT(&cores);
#endif
  return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static int64_t whole_argument(const char *flag, char *value, int64_t least, int64_t most) {
  Text text = {.path = flag, .at = value};
  const int64_t number = read_whole(&text, "a whole number", least, most);
  end_line(&text, "a whole number");
  return number;
}

static void name_prior(const PriorKind *kinds, const char *flag, char *word, const char **values) {
  const size_t length = strcspn(word, "=");
  for (const PriorKind *kind = kinds; kind->name && word[length]; kind++) {
    if (strlen(kind->name) != length || strncmp(kind->name, word, length)) continue;
    values[kind - kinds] = word + length + 1;
    return;
  }
  nomm_fail("%s %s: expected one of the model's priors, = and its value. --help lists the priors.", flag, word);
}

/* Returns 0 if there is no such option. Without a value, that is all that it does. */
static int set_option(Options *options, const PriorKind *kinds, const char *flag, char *value) {
#define OPTION(name, action) \
  if (!strcmp(flag, name)) return value ? (void)(action) : (void)0, 1
  OPTION("--sweeps", options->sweeps = whole_argument(flag, value, 0, INT64_MAX / 2));
  OPTION("--seed", options->settings.seed = whole_argument(flag, value, 0, INT64_MAX));
  OPTION("--threads", options->settings.threads = (int)whole_argument(flag, value, 1, 1 << 16));
  OPTION("--groups", options->settings.groups = whole_argument(flag, value, 1, 1024));
  OPTION("--terms", options->terms = whole_argument(flag, value, 0, INT32_MAX));
  OPTION("-n", options->terms = whole_argument(flag, value, 0, INT32_MAX));
  OPTION("--prior", name_prior(kinds, flag, value, options->values));
  OPTION("--seeds", name_prior(kinds, flag, value, options->seeds));
  OPTION("--vocabulary", options->vocabulary = value);
  OPTION("--state", options->outputs[STATE_FILE] = value);
  OPTION("--counts", options->outputs[COUNTS_FILE] = value);
  OPTION("--trace", options->outputs[TRACE_FILE] = value);
#undef OPTION
  return 0;
}

static Options read_options(char **words, const PriorKind *kinds) {
  Options options = {.sweeps = 1000, .terms = 10, .settings = {.seed = -1, .threads = usable_cores()}};
  for (char *word; (word = *words++);) {
    if (!strcmp(word, "-q") || !strcmp(word, "--quiet")) {
      options.quiet = 1;
    } else if (!strcmp(word, "-h") || !strcmp(word, "--help")) {
      options.help = 1;
    } else if (word[0] == '-' && word[1]) {
      char *value = strchr(word, '=');
      if (value) *value++ = 0;
      if (!set_option(&options, kinds, word, 0)) nomm_fail("there is no option %s. See --help.", word);
      if (!value && !(value = *words++)) nomm_fail("%s needs a value", word);
      set_option(&options, kinds, word, value);
    } else if (word[0] >= 'A' && word[0] <= 'Z' && strchr(word, '=') && access(word, F_OK)) {
      nomm_fail("%s: sizes are compiled in. Give it to `nommc emit`.", word);
    } else if (options.corpus) {
      nomm_fail("give one corpus, not both %s and %s", options.corpus, word);
    } else {
      options.corpus = word;
    }
  }
  options.seed_drawn = options.settings.seed < 0;
  if (options.seed_drawn) options.settings.seed = mix_key((uint32_t)getpid(), (uint32_t)time(0), (uint32_t)clock());
  return options;
}

static void read_numbers(Text *text, List *numbers) {
  for (; peek(text); accept_mark(text, ',')) {
    const double value = read_real(text);
    PUSH(text->pool, numbers, double, value);
  }
}

static void read_values(Pool *pool, const PriorKind *kind, const char *values, Given *given) {
  List numbers = {0};
  Text text = {.pool = pool, .path = kind->name, .at = (char *)values};
  if (!values[strspn(values, "0123456789.,eE+- ")]) {
    read_numbers(&text, &numbers);
  } else {
    for (text = open_text(pool, values); next_filled_line(&text);) read_numbers(&text, &numbers);
    close_text(&text);
  }
  if (!numbers.count) nomm_fail("%s was given no value", kind->name);
  if (numbers.count > 1 && !kind->vector)
    nomm_fail("%s takes one number here. For more, give `nommc emit` the option --vector %s.", kind->name, kind->name);
  given->values = numbers.items;
  given->count = numbers.count;
}

/* A range's labels, sorted by name. */
static List sorted_labels(Pool *pool, const Range *range) {
  List labels = {0};
  for (int32_t at = 0; label_of(range, at); at++) PUSH(pool, &labels, Term, ((Term){at, 0, label_of(range, at)}));
  if (labels.count) qsort(labels.items, (size_t)labels.count, sizeof(Term), compare_names);
  return labels;
}

/* The number of the label that comes next, or -1 if the corpus lacks it. An axis without labels has numbers. */
static int64_t read_index(Text *text, const List *labels, const char *separators) {
  if (!labels->count) return read_whole(text, "an index of the row", 0, INT32_MAX);
  peek(text);
  const Term wanted = {0, 0, text->at};
  text->at += strcspn(text->at, separators);
  while (text->at > wanted.name && text->at[-1] == ' ') text->at--;
  const char after = *text->at;
  *text->at = 0;
  const Term *found = bsearch(&wanted, labels->items, (size_t)labels->count, sizeof wanted, compare_names);
  *text->at = after;
  return found ? found->number : -1;
}

static void read_seeds(Data *data, const PriorKind *kind, const char *path, Given *given) {
  if (!kind->seeded)
    nomm_fail("%s takes no seeds here. Give `nommc emit` the option --seeded %s.", kind->name, kind->name);
  List seeds = {0}, labels[MOST_AXES];
  for (int axis = 0; axis < kind->axes; axis++)
    labels[axis] = sorted_labels(&data->pool, range_named(data, kind->ranges[axis]));
  Text text = open_text(&data->pool, path);
  while (next_filled_line(&text)) {
    const char *line = text.at, *separators = strchr(line, '\t') ? "\t" : " ";
    Seed seed = {{0}, 0};
    for (int axis = 0; axis < kind->axes; axis++) {
      seed.cell[axis] = read_index(&text, labels + axis, separators);
      if (seed.cell[axis] < 0 && axis < kind->axes - 1) refuse(&text, "the corpus has no such row: '%.60s'", line);
    }
    seed.value = read_real(&text);
    end_line(&text, "the end of the line");
    if (seed.cell[kind->axes - 1] >= 0) {
      PUSH(&data->pool, &seeds, Seed, seed);
    } else {
      fprintf(stderr, "warning: %s: this seed is not in the corpus: ", kind->name);
      print_plainly(line, stderr);
      putc('\n', stderr);
    }
  }
  close_text(&text);
  if (!seeds.count) nomm_fail("%s: none of the seeds of %s is in the corpus", kind->name, path);
  given->seeds = seeds.items;
  given->seed_count = seeds.count;
}

static int is_same_file(const char *one, const char *other) {
  struct stat a, b;
  if (!one || !other || stat(one, &a) || (strcmp(other, "-") ? stat(other, &b) : fstat(0, &b))) return 0;
  return S_ISREG(a.st_mode) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* Refuses, before any sampling, an output that cannot be written or that would destroy another file in use. */
static void check_outputs(const Options *options) {
  for (int at = 0; at < OUTPUTS; at++) {
    const char *path = options->outputs[at];
    if (!path || !strcmp(path, "-")) continue;
    int taken = is_same_file(path, options->corpus) || is_same_file(path, options->vocabulary);
    for (int prior = 0; prior < PRIORS; prior++)
      taken |= is_same_file(path, options->values[prior]) || is_same_file(path, options->seeds[prior]);
    for (int other = 0; other < at; other++) taken |= is_same_file(path, options->outputs[other]);
    if (taken) nomm_fail("the output %s is also an input or another output, and would be destroyed", path);
    FILE *file = fopen(path, "a");
    if (!file || fclose(file)) nomm_fail("cannot write %s: %s", path, strerror(errno));
  }
}

#endif
