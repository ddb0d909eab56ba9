/* Random numbers, and the functions they need. None comes from libm, whose last bits vary by machine. */
#ifndef NOMM_RANDOM_H
#define NOMM_RANDOM_H

#include <string.h>

#include "nomm_draw.h"

#define RARE static __attribute__((noinline, unused))
#define LOG_ZERO (-1e300)

typedef struct {
  uint64_t state;
} Stream;

INLINE uint64_t fold_product(uint64_t a, uint64_t b) {
  __extension__ const unsigned __int128 product = (unsigned __int128)a * b;
  return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

/* The wyrand generator: a counter, scrambled by one wide product. */
INLINE uint64_t next_bits(Stream *stream) {
  const uint64_t count = stream->state += 0xa0761d6478bd642fULL;
  return fold_product(count, count ^ 0xe7037ed1a0b428dbULL);
}

/* Each task of each sweep has a stream of its own, so no result depends on who runs what. */
INLINE Stream open_stream(int64_t seed, int64_t sweep, int purpose, uint64_t task) {
  const uint64_t words[] = {(uint64_t)seed, (uint64_t)sweep, (uint64_t)purpose, task};
  Stream stream = {0};
  for (int word = 0; word < 4; word++) {
    stream.state ^= words[word];
    stream.state = next_bits(&stream);
  }
  return stream;
}

INLINE float uniform_float(Stream *stream) { return (float)(int32_t)(next_bits(stream) >> 40) * 0x1p-24f; }

/* Never 0 or 1. */
INLINE double uniform_double(Stream *stream) { return ((double)(int64_t)(next_bits(stream) >> 12) + 0.5) * 0x1p-52; }

static inline double exact_exp(double x) {
  if (!(x > -708)) return 0;
  if (x > 709) x = 709;
  const double n = (x * 1.4426950408889634 + 0x1.8p52) - 0x1.8p52;
  const double r = (x - n * 0x1.62e42fee00000p-1) - n * 0x1.a39ef35793c76p-33;
  double sum = 1;
  UNROLL for (int term = 12; term > 0; term--) sum = 1 + sum * (r * (1.0 / term));
  const uint64_t bits = (uint64_t)((int64_t)n + 1023) << 52;
  double power;
  memcpy(&power, &bits, sizeof power);
  return sum * power;
}

/* log((1 + s) / (1 - s)) for |s| below 0.18. */
INLINE double twice_artanh(double s) {
  double sum = 0;
  UNROLL for (int odd = 19; odd > 0; odd -= 2) sum = 2.0 / odd + sum * (s * s);
  return sum * s;
}

static inline double exact_log(double x) {
  if (!(x > 0x1p-1022)) return LOG_ZERO;
  int64_t bits;
  memcpy(&bits, &x, sizeof bits);
  const int64_t exponent = (bits - 0x3fe6a09e667f3bcdLL) >> 52;
  bits -= exponent * (1LL << 52);
  memcpy(&x, &bits, sizeof x);
  return (double)exponent * 0.6931471805599453 + twice_artanh((x - 1) / (x + 1));
}

static inline double exact_log1p(double x) { return x < 0.4 ? twice_artanh(x / (x + 2)) : exact_log(1 + x); }

/* Gamma(a + 1/2) / Gamma(a), by its asymptotic series. */
static inline double half_step_ratio(double a) {
  double factor = 1;
  for (; a < 32; a++) factor *= a / (a + 0.5);
  const double t = 1 / a;
  return factor * __builtin_sqrt(a) * (1 + t * (-1.0 / 8 + t * (1.0 / 128 + t * (5.0 / 1024 - t * 21.0 / 32768))));
}

/* A row's Student-t predictive under a normal-inverse-gamma prior (mean, kappa, shape, scale):
   log density = base - power * log(1 + rate * (value - centre)^2), less a constant. */
RARE void student_t(const double *prior, double count, double sum, double squares, float *centre, float *rate,
                    float *power, float *base) {
  if (count == 0) sum = squares = 0;
  const double kappa = prior[1] + count, shape = prior[2] + count / 2, mean = (prior[1] * prior[0] + sum) / kappa;
  const double spread = squares + prior[1] * prior[0] * prior[0] - kappa * mean * mean;
  const double narrowness = kappa / (2 * (kappa + 1) * (prior[3] + (spread > 0 ? spread : 0) / 2));
  *centre = (float)mean;
  *rate = (float)narrowness;
  *power = (float)(shape + 0.5);
  *base = (float)exact_log(half_step_ratio(shape) * __builtin_sqrt(narrowness));
}

INLINE double standard_normal(Stream *stream) {
  for (;;) {
    const double x = 2 * uniform_double(stream) - 1, y = 2 * uniform_double(stream) - 1, radius = x * x + y * y;
    if (radius < 1) return x * __builtin_sqrt(-2 * exact_log(radius) / radius);
  }
}

/* The logarithm of a gamma variate, by Marsaglia and Tsang's method. A small shape would underflow
   outside log space. */
RARE double log_gamma_draw(Stream *stream, double shape) {
  if (!(shape > 0)) return LOG_ZERO;
  const double boost = shape < 1 ? exact_log(uniform_double(stream)) / shape : 0;
  const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3, c = 1 / __builtin_sqrt(9 * d);
  for (;;) {
    const double x = standard_normal(stream), root = 1 + c * x, v = root * root * root;
    const double u = uniform_double(stream);
    if (v > 0 && (u < 1 - 0.0331 * x * x * x * x || exact_log(u) < x * x / 2 + d * (1 - v + exact_log(v))))
      return boost + exact_log(d * v);
  }
}

/* Turns shapes, `step` floats apart, into a draw from their Dirichlet distribution. */
RARE void draw_dirichlet(Stream *stream, float *values, int64_t count, int64_t step) {
  float top = -1e30f;
  for (int64_t at = 0; at < count * step; at += step) {
    const double drawn = log_gamma_draw(stream, values[at]);
    values[at] = drawn > -1e30 ? (float)drawn : -__builtin_inff();
    if (values[at] > top) top = values[at];
  }
  double total = 0;
  for (int64_t at = 0; at < count * step; at += step) {
    /* What is this far down has no weight, and as a denormal it would be slow. */
    values[at] = values[at] - top > -70 ? (float)exact_exp((double)values[at] - top) : 0;
    total += values[at];
  }
  for (int64_t at = 0; total > 0 && at < count * step; at += step) values[at] = (float)(values[at] / total);
}

/* The sum of weight * exp(log_weight - *scale), with a scale that keeps it in range. `log_weight` may be null. */
RARE double total_weight(const double *weight, const double *log_weight, int64_t count, double *scale) {
  double total = 0;
  *scale = log_weight ? LOG_ZERO : 0;
  for (int64_t at = 0; log_weight && at < count; at++)
    if (weight[at] > 0 && log_weight[at] > *scale) *scale = log_weight[at];
  for (int64_t at = 0; at < count; at++)
    if (weight[at] > 0) total += log_weight ? weight[at] * exact_exp(log_weight[at] - *scale) : weight[at];
  return total;
}

/* Draws an index in proportion to weight * exp(log_weight), or takes the heaviest. `log_weight` may be
   null. The index has a positive weight; it is -1 if none has. */
RARE int64_t draw_index(double *weight, const double *log_weight, int64_t count, double uniform, int64_t greedy) {
  if (log_weight) {
    double top = LOG_ZERO;
    for (int64_t at = 0; at < count; at++)
      if (weight[at] > 0 && log_weight[at] > top) top = log_weight[at];
    for (int64_t at = 0; at < count; at++) weight[at] *= exact_exp(log_weight[at] - top);
  }
  double total = 0, heaviest = 0;
  int64_t chosen = -1;
  if (greedy) {
    for (int64_t at = 0; at < count; at++)
      if (weight[at] > heaviest) heaviest = weight[chosen = at];
    return chosen;
  }
  for (int64_t at = 0; at < count; at++) total += weight[at];
  double rest = total * uniform;
  for (int64_t at = 0; at < count && rest >= 0; rest -= weight[at++])
    if (weight[at] > 0) chosen = at;
  return chosen;
}

#endif
