/* The likelihood of a Dirichlet-multinomial regression and its gradient, one distinct design row at a time. */
#include "nomm_random.h"
#include "nomm_team.h"

/* interface */
typedef struct {
  int64_t *starts; /* where each pattern's entries start */
  double *count, *times;
} Tally;

typedef struct {
  int64_t patterns, terms, outcomes, width; /* width: outcomes, padded to a multiple of 8 */
  int64_t *starts;
  int32_t *term;
  double *value; /* the design, as compressed rows */
  double *coefficients, low, high; /* log alpha is clipped to [low, high] */
  Tally cells, rows;
  int32_t *outcome; /* of each cell */
  int64_t *member_starts;
  int32_t *members; /* the outcomes that each row allows; null for all */
  int64_t chunks; /* each has sums of its own, so that threads do not change their order */
  double *likelihood, *gradient, *outcome_tables, *pattern_tables, *workspace;
  double *alpha; /* if not null, alpha is written here and nothing else is done */
} Job;

void run_job(Job *job, int threads);
/* end */

enum { BATCH = 64, PRODUCT_TERMS = 6 };

INLINE double stirling(double x, double log_x, double t) {
  const double s = t * t;
  return (x - 0.5) * log_x - x + t * (1.0 / 12 - s * (1.0 / 360 - s * (1.0 / 1260 - s * (1.0 / 1680))));
}

INLINE double stirling_slope(double log_x, double t) {
  const double s = t * t;
  return log_x - 0.5 * t - s * (1.0 / 12 - s * (1.0 / 120 - s * (1.0 / 252 - s * (1.0 / 240))));
}

typedef struct {
  double base[BATCH], count[BATCH], value[BATCH], slope[BATCH];
} Batch;

/* log Gamma(base + count) - log Gamma(base) and its derivative: a product of the first terms, and
   Stirling's series for the rest. Nothing branches, so the loop becomes vectors. */
static __attribute__((flatten)) void log_rising(Batch *batch, int size) {
  const int padded = (size + 7) & ~7;
  for (int at = size; at < padded; at++) batch->base[at] = batch->count[at] = 1;
  for (int at = 0; at < padded; at++) {
    const double base = batch->base[at], count = batch->count[at];
    double product = base, derivative = 1;
    UNROLL for (int term = 1; term < PRODUCT_TERMS; term++) {
      const double factor = term < count ? base + term : 1;
      derivative = derivative * factor + (term < count ? product : 0);
      product *= factor;
    }
    const double from = base + PRODUCT_TERMS, to = base + (count > PRODUCT_TERMS ? count : PRODUCT_TERMS);
    const double inverse = 1 / (from * to), log_from = exact_log(from), log_to = exact_log(to);
    batch->value[at] =
        exact_log(product) + (stirling(to, log_to, from * inverse) - stirling(from, log_from, to * inverse));
    batch->slope[at] =
        derivative / product + (stirling_slope(log_to, from * inverse) - stirling_slope(log_from, to * inverse));
  }
}

INLINE void add_scaled(double *restrict to, const double *restrict from, double scale, int64_t width) {
  for (int64_t k = 0; k < (width & ~7); k++) to[k] += scale * from[k];
}

static __attribute__((flatten)) void find_alpha(const Job *job, int64_t pattern, double *restrict logs,
                                                double *restrict alpha) {
  const int64_t width = job->width & ~7;
  const double low = job->low, high = job->high;
  for (int64_t k = 0; k < width; k++) logs[k] = 0;
  for (int64_t at = job->starts[pattern]; at < job->starts[pattern + 1]; at++)
    add_scaled(logs, job->coefficients + job->term[at] * width, job->value[at], width);
  for (int64_t k = 0; k < width; k++) alpha[k] = exact_exp(logs[k] < low ? low : logs[k] > high ? high : logs[k]);
}

static double weigh_cells(const Job *job, int64_t pattern, const double *alpha, double *up) {
  Batch batch ALIGNED;
  double sum = 0;
  const int64_t end = job->cells.starts[pattern + 1];
  for (int64_t first = job->cells.starts[pattern]; first < end; first += BATCH) {
    const int size = end - first < BATCH ? (int)(end - first) : BATCH;
    for (int at = 0; at < size; at++) {
      batch.base[at] = alpha[job->outcome[first + at]];
      batch.count[at] = job->cells.count[first + at];
    }
    log_rising(&batch, size);
    for (int at = 0; at < size; at++) {
      sum += job->cells.times[first + at] * batch.value[at];
      up[job->outcome[first + at]] += job->cells.times[first + at] * batch.slope[at];
    }
  }
  return sum;
}

INLINE double sum_of(const double *values, int64_t count) {
  double sums[4] = {0};
  int64_t at = 0;
  for (; at + 4 <= count; at += 4) UNROLL for (int lane = 0; lane < 4; lane++) sums[lane] += values[at + lane];
  for (; at < count; at++) sums[0] += values[at];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static double weigh_rows(const Job *job, int64_t pattern, const double *alpha, double *down) {
  Batch batch ALIGNED;
  const double whole = job->members ? 0 : sum_of(alpha, job->outcomes);
  double sum = 0, common = 0;
  const int64_t end = job->rows.starts[pattern + 1];
  for (int64_t first = job->rows.starts[pattern]; first < end; first += BATCH) {
    const int size = end - first < BATCH ? (int)(end - first) : BATCH;
    for (int at = 0; at < size; at++) {
      batch.base[at] = whole;
      batch.count[at] = job->rows.count[first + at];
      if (job->members)
        for (int64_t i = job->member_starts[first + at]; i < job->member_starts[first + at + 1]; i++)
          batch.base[at] += alpha[job->members[i]];
    }
    log_rising(&batch, size);
    for (int at = 0; at < size; at++) {
      const double slope = job->rows.times[first + at] * batch.slope[at];
      sum += job->rows.times[first + at] * batch.value[at];
      if (!job->members) common += slope;
      else
        for (int64_t i = job->member_starts[first + at]; i < job->member_starts[first + at + 1]; i++)
          down[job->members[i]] += slope;
    }
  }
  for (int64_t k = 0; k < job->outcomes; k++) down[k] += common;
  return sum;
}

static void run_chunk(const Job *job, int64_t chunk) {
  const int64_t width = job->width & ~7;
  const double low = job->low, high = job->high;
  double *restrict logs = job->workspace + 4 * width * chunk, *restrict alpha = logs + width;
  double *restrict up = alpha + width, *restrict down = up + width;
  double *gradient = job->gradient + chunk * job->terms * width, likelihood = 0;
  for (int64_t p = job->patterns * chunk / job->chunks; p < job->patterns * (chunk + 1) / job->chunks; p++) {
    find_alpha(job, p, logs, alpha);
    if (job->alpha) {
      memcpy(job->alpha + p * job->outcomes, alpha, (size_t)job->outcomes * sizeof *alpha);
      continue;
    }
    for (int64_t k = 0; k < width; k++) up[k] = down[k] = 0;
    likelihood += weigh_cells(job, p, alpha, up) - weigh_rows(job, p, alpha, down);
    INDEPENDENT for (int64_t k = 0; k < width; k++) {
      const double slope = (up[k] - down[k]) * alpha[k];
      down[k] = (logs[k] < low) | (logs[k] > high) ? 0 : slope;
      up[k] *= alpha[k]; /* the expected number of tables in the Chinese restaurant */
    }
    job->pattern_tables[p] = sum_of(up, width);
    add_scaled(job->outcome_tables + chunk * width, up, 1, width);
    for (int64_t at = job->starts[p]; at < job->starts[p + 1]; at++)
      add_scaled(gradient + job->term[at] * width, down, job->value[at], width);
  }
  job->likelihood[chunk] = likelihood;
}

static void work(Member *member) {
  const Job *job = member->team->shared;
  for (int64_t chunk = member->rank; chunk < job->chunks; chunk += member->size) run_chunk(job, chunk);
}

void run_job(Job *job, int threads) { run_team(work, job, threads); }
