/* Draws each row's logits, given its counts, under a normal prior.

   Given u ~ Gamma(row total, sum of exp(logits)), the counts are Poisson with the rates u exp(logit), so a
   logit meets the others only in its prior. It then takes a Metropolis step, with a logistic proposal that
   is fitted at its conditional mode. Each lane of a vector is a row. */
#include "nomm_random.h"
#include "nomm_team.h"

/* interface */
typedef struct {
  int64_t rows, outcomes, seed, sweep, purpose;
  int64_t steps, averaged; /* the chances are the mean over the last `averaged` steps, or the final ones */
  uint64_t *keys; /* each row's random stream */
  int32_t *pattern; /* each row's mean */
  float *means, *counts;
  uint8_t *allowed; /* null if every outcome is */
  double kappa; /* the precision of a row's common shift, which the counts say nothing about */
  float *precision; /* outcomes by outcomes; null for kappa times the identity */
  float *before, *after, *chances;
  float *workspace; /* 6 * 16 * outcomes for each thread */
} Job;

void run_job(Job *job, int threads);
/* end */

#define EACH_LANE for (int lane = 0; lane < PART; lane++)
#define NEVER (-1e4f)
#define LEAST_CHANCE 1e-20f

typedef struct {
  floats *mean, *residual, *count, *barred, *chance, *sum; /* barred is 0, or NEVER */
  floats total, top, mass; /* mass * exp(top) is the sum of exp(logits) */
  Stream streams[PART];
} Block;

INLINE floats part_abs(floats x) { return (floats)((ints)x & 0x7fffffff); }
INLINE floats part_max(floats a, floats b) { return part_pick(a > b, a, b); }

INLINE floats part_expm1(floats x) {
  const floats series = x * (1.0f + x * (0.5f + x * (1.0f / 6 + x * (1.0f / 24 + x * (1.0f / 120)))));
  return part_pick(part_abs(x) < 0.125f, series, part_exp(part_pick(x < 80.0f, x, part_splat(80))) - 1.0f);
}

INLINE floats part_sqrt(floats x) {
  float roots[PART];
  memcpy(roots, &x, sizeof x);
  EACH_LANE roots[lane] = __builtin_sqrtf(roots[lane]);
  memcpy(&x, roots, sizeof x);
  return x;
}

static void softmax(Block *block, int64_t outcomes) {
  floats top = part_splat(-3e38f), mass = {0};
  for (int64_t k = 0; k < outcomes; k++) top = part_max(top, block->mean[k] + block->residual[k] + block->barred[k]);
  for (int64_t k = 0; k < outcomes; k++)
    mass += block->chance[k] = part_exp(block->mean[k] + block->residual[k] + block->barred[k] - top);
  block->top = top;
  block->mass = mass;
}

/* One step for the density exp(count x - exp(x + exposure) - precision (x - centre)^2 / 2). */
INLINE floats step(floats x, floats count, floats exposure, floats centre, float precision, float log_precision,
                   floats u, floats v) {
  /* At the mode, y = rate / precision solves y + log y = a. Winitzki's formula, then one Newton step. */
  const floats free = centre + count * (1 / precision), a = free + exposure - log_precision;
  const floats soft = part_max(a, part_splat(0)) + part_log1p(part_exp(-part_abs(a)));
  const floats y = soft * (1.0f - part_log1p(soft) / (2.0f + soft));
  floats mode = part_pick(y > 1.0f, part_log1p(part_abs(y - 1.0f)) + log_precision - exposure, free - y);
  const floats rate = part_exp(mode + exposure), variance = 1.0f / (rate + precision);
  mode += (count - rate - precision * (mode - centre)) * variance;
  const floats scale = 0.6f * part_sqrt(variance);

  const floats tail = part_pick(u < 0.5f, u, 1.0f - u), distance = part_log1p((1.0f - 2.0f * tail) / tail);
  const floats proposed = mode + scale * part_pick(u < 0.5f, -distance, distance), move = proposed - x;
  const floats gain =
      move * (count - precision * (x - centre + 0.5f * move)) - part_exp(x + exposure) * part_expm1(move);
  const floats away = part_abs(x - mode) / scale, spread = 1.0f + part_exp(-away);
  return part_pick(v * u * (1.0f - u) * spread * spread < part_exp(gain - away), proposed, x);
}

/* Draws each row's common shift afresh, and returns the logarithm of its u. */
static floats augment(const Job *job, Block *block) {
  floats shift = {0}, exposure = {0};
  for (int64_t k = 0; k < job->outcomes; k++) shift -= block->residual[k];
  shift /= (float)job->outcomes;
  const double deviation = 1 / __builtin_sqrt(job->kappa * (double)job->outcomes);
  EACH_LANE {
    Stream *stream = &block->streams[lane];
    shift[lane] += (float)(deviation * standard_normal(stream));
    exposure[lane] = block->total[lane] > 0 ? (float)(log_gamma_draw(stream, block->total[lane]) -
                                                      exact_log(block->mass[lane]) - block->top[lane] - shift[lane])
                                            : NEVER;
  }
  for (int64_t k = 0; k < job->outcomes; k++) block->residual[k] += shift;
  return exposure;
}

INLINE floats weighted_sum(const float *weights, const floats *values, int64_t count) {
  floats sums[4] = {{0}};
  int64_t at = 0;
  for (; at + 4 <= count; at += 4)
    UNROLL for (int i = 0; i < 4; i++) sums[i] += weights[at + i] * values[at + i];
  for (; at < count; at++) sums[0] += weights[at] * values[at];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static void advance(const Job *job, Block *block) {
  const int64_t outcomes = job->outcomes;
  const floats exposure = augment(job, block);
  float precision = (float)job->kappa, log_precision = (float)exact_log(precision);
  for (int64_t k = 0; k < outcomes; k++) {
    ints first = {0}, second = {0};
    EACH_LANE {
      const uint64_t drawn = next_bits(&block->streams[lane]);
      first[lane] = (int32_t)(drawn >> 40) | 1;
      second[lane] = (int32_t)(drawn & 0xffffff) | 1;
    }
    floats centre = {0};
    if (job->precision) {
      const float *row = job->precision + k * outcomes;
      log_precision = (float)exact_log(precision = row[k]);
      centre = block->residual[k] - weighted_sum(row, block->residual, outcomes) * (1 / precision);
    }
    block->residual[k] = step(block->residual[k], block->count[k], exposure + block->mean[k] + block->barred[k],
                              centre, precision, log_precision, __builtin_convertvector(first, floats) * 0x1p-24f,
                              __builtin_convertvector(second, floats) * 0x1p-24f);
  }
}

static void load(const Job *job, Block *block, int64_t first) {
  const int64_t outcomes = job->outcomes;
  EACH_LANE {
    const int64_t row = first + lane < job->rows ? first + lane : first;
    const float *means = job->means + job->pattern[row] * outcomes;
    block->streams[lane] = open_stream(job->seed, job->sweep, (int)job->purpose, job->keys[row]);
    for (int64_t k = 0; k < outcomes; k++) {
      block->mean[k][lane] = means[k];
      block->residual[k][lane] = job->before[row * outcomes + k];
      block->count[k][lane] = job->counts[row * outcomes + k];
      if (job->allowed) block->barred[k][lane] = job->allowed[row * outcomes + k] ? 0 : NEVER;
    }
  }
  block->total = part_splat(0);
  for (int64_t k = 0; k < outcomes; k++) {
    block->residual[k] -= block->mean[k];
    block->total += block->count[k];
    block->sum[k] = part_splat(0);
  }
}

/* Logits are kept centred. */
static void store(const Job *job, Block *block, int64_t first) {
  const int64_t outcomes = job->outcomes;
  const floats *chances = job->averaged ? block->sum : block->chance;
  const floats scale = job->averaged ? part_splat(1.0f / (float)job->averaged) : 1.0f / block->mass;
  floats level = {0};
  for (int64_t k = 0; k < outcomes; k++) level += block->residual[k] += block->mean[k];
  for (int64_t k = 0; k < outcomes; k++) {
    block->residual[k] -= level / (float)outcomes;
    block->chance[k] =
        part_pick(block->barred[k] < 0.0f, part_splat(0), part_max(chances[k] * scale, part_splat(LEAST_CHANCE)));
  }
  for (int lane = 0; lane < PART && first + lane < job->rows; lane++)
    for (int64_t k = 0; k < outcomes; k++) {
      job->after[(first + lane) * outcomes + k] = block->residual[k][lane];
      job->chances[(first + lane) * outcomes + k] = block->chance[k][lane];
    }
}

static void work(Member *member) {
  const Job *job = member->team->shared;
  const int64_t outcomes = job->outcomes, blocks = (job->rows + PART - 1) / PART;
  floats *room = (floats *)(job->workspace + 6 * 16 * outcomes * member->rank);
  Block block = {.mean = room, .residual = room + outcomes, .count = room + 2 * outcomes,
                 .barred = room + 3 * outcomes, .chance = room + 4 * outcomes, .sum = room + 5 * outcomes};
  for (int64_t number = share_start(member, blocks); number < share_end(member, blocks); number++) {
    load(job, &block, number * PART);
    softmax(&block, outcomes);
    for (int64_t left = job->steps; left > 0; left--) {
      advance(job, &block);
      softmax(&block, outcomes);
      const floats scale = 1.0f / block.mass;
      for (int64_t k = 0; left <= job->averaged && k < outcomes; k++) block.sum[k] += block.chance[k] * scale;
    }
    store(job, &block, number * PART);
  }
}

void run_job(Job *job, int threads) { run_team(work, job, threads); }
