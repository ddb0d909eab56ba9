"""The hand-written C that every kernel includes, called directly at each vector width."""

import numpy as np
import pytest
from cffi import FFI
from scipy import special, stats

from nommc.emit.kernel import HEADERS, shipped_files
from nommc.runtime.build import SIMD_FLAGS, build, simd_level

LEVELS = list(SIMD_FLAGS)[: list(SIMD_FLAGS).index(simd_level()) + 1]
FUNCTIONS = {
    "void draws(float *weights, int vectors, float *uniforms, int count, int *out)": """
        vec upto[32], sum = vsplat(0);
        for (int row = 0; row < vectors; row++) upto[row] = sum = vadd(sum, vload(weights + 16 * row));
        for (int at = 0; at < count; at++) out[at] = vdraw(upto, vectors, uniforms[at]);""",
    "void abreast(float *weights, float *uniforms, int count, int *out, float *totals)": """
        struct { Draw draw; vec upto[3]; } lanes[8];
        for (int at = 0; at < count; at++) {
          vec sum = vsplat(0);
          for (int row = 0; row < 3; row++)
            lanes[at].upto[row] = sum = vadd(sum, vload(weights + 48 * at + 16 * row));
          start_draw(&lanes[at].draw, 3, uniforms[at], 1);
        }
        finish_draws(&lanes->draw, sizeof *lanes, count, 3, 1);
        for (int at = 0; at < count; at++) {
          out[at] = lanes[at].draw.index;
          totals[at] = draw_total(&lanes[at].draw);
        }""",
    "void curves(float *x, int count, float *exps, float *logs)": """
        for (int at = 0; at < count; at += 16) {
          vstore(exps + at, vexp(vload(x + at)));
          vstore(logs + at, vlog1p(vload(x + at)));
        }""",
    "void log_gammas(double shape, int count, double *out)": """
        Stream stream = open_stream(1, 2, 3, 4);
        for (int at = 0; at < count; at++) out[at] = log_gamma_draw(&stream, shape);""",
    "void first_uniforms(int count, double *out)": """
        for (int at = 0; at < count; at++) {
          Stream stream = open_stream(0, at / 100, 0, at % 100);
          out[at] = uniform_double(&stream);
        }""",
    "int64_t pick(double *weights, int count, double u)": "return draw_index(weights, 0, count, u, 0);",
    "double c_exp(double x)": "return exact_exp(x);",
    "double c_log(double x)": "return exact_log(x);",
    "double c_log1p(double x)": "return exact_log1p(x);",
    "double c_ratio(double x)": "return half_step_ratio(x);",
}
EDGES = np.array([0, 2**-24, 0.5, 1 - 2**-23, 1 - 2**-24], np.float32)


@pytest.fixture(scope="module")
def libraries():
    files = shipped_files(*HEADERS)
    files["probe.c"] = '#include "nomm_random.h"\n' + "".join(
        f"{k} {{ {v} }}\n" for k, v in FUNCTIONS.items()
    )
    ffi, built = FFI(), []
    ffi.cdef(";".join(FUNCTIONS) + ";")
    with pytest.MonkeyPatch.context() as patch:
        for level in LEVELS:
            patch.setenv("NOMMC_SIMD", level)
            built.append(ffi.dlopen(str(build(files))))
    return built


def pointer(array):
    name = {"float32": "float", "float64": "double", "int32": "int"}[array.dtype.name]
    return FFI_ONLY.from_buffer(f"{name}[]", array)


FFI_ONLY = FFI()


def draws(library, weights, uniforms):
    out = np.empty(len(uniforms), np.int32)
    library.draws(pointer(weights), len(weights) // 16, pointer(uniforms), len(uniforms), pointer(out))
    return out


def test_a_draw_is_the_same_at_every_width_and_never_has_zero_weight(libraries):
    random = np.random.default_rng(0)
    for _ in range(2000):
        size = 16 * random.choice([1, 2, 7, 19, 21, 31])
        weights = (10 ** random.uniform(-20, 3, size) * (random.random(size) < random.random())).astype(
            np.float32
        )
        uniforms = np.concatenate([EDGES, random.random(8, np.float32)])
        first, *others = (draws(library, weights, uniforms) for library in libraries)
        assert all(np.array_equal(np.minimum(first, size), np.minimum(other, size)) for other in others)
        assert (weights[first[first < size]] > 0).all()
        assert (first[len(EDGES) :] < size).all() == weights.any()


def test_draws_that_go_abreast_are_those_made_one_by_one(libraries):
    random = np.random.default_rng(2)
    for _ in range(3000):
        count = random.choice([1, 5, 8, 8, 8])
        weights = (10 ** random.uniform(-9, 1, (count, 48))).astype(np.float32)
        weights *= random.random(weights.shape) < random.uniform(0.1, 1)
        if random.random() < 0.1:
            weights[random.integers(count)] = random.choice([0, 1e-38, np.inf, np.nan])
        uniforms = random.choice(np.concatenate([EDGES, random.random(20, np.float32)]), count)
        alone = [draws(libraries[0], row, uniforms[at : at + 1])[0] for at, row in enumerate(weights)]
        totals = np.empty((len(libraries), count), np.float32)
        for library, total in zip(libraries, totals, strict=True):
            out = np.empty(count, np.int32)
            library.abreast(pointer(weights), pointer(uniforms), count, pointer(out), pointer(total))
            assert np.array_equal(np.minimum(out, 48), np.minimum(alone, 48))
            assert np.array_equal(total, totals[0], equal_nan=True)
        np.testing.assert_allclose(totals[0], weights.sum(1), rtol=1e-5)


def test_draws_follow_the_weights(libraries):
    weights = np.random.default_rng(1).random(48, np.float32) ** 4
    grid = ((np.arange(1 << 20) + 0.5) / (1 << 20)).astype(np.float32)
    shares = np.bincount(draws(libraries[-1], weights, grid), minlength=48)[:48] / len(grid)
    np.testing.assert_allclose(shares, weights / weights.sum(), atol=2e-6)


@pytest.mark.parametrize("value", [0, 1e-38, np.inf, np.nan])
def test_unsound_weights_ask_for_a_draw_in_double_precision(libraries, value):
    for library in libraries:
        assert (draws(library, np.full(32, value, np.float32), EDGES) >= 32).all()


@pytest.mark.parametrize(("uniform", "expected"), [(0.0, 1), (1 - 2**-53, 3)])
def test_the_double_draw_skips_zeros_at_both_ends(libraries, uniform, expected):
    assert libraries[0].pick(pointer(np.array([0, 1e-300, 0, 0.1, 0])), 5, uniform) == expected


def test_vector_exp_and_log_are_accurate_and_the_same_at_every_width(libraries):
    x = np.concatenate([np.linspace(-86, 87, 800), np.logspace(-30, 30, 800)]).astype(np.float32)
    results = np.empty((len(libraries), 2, len(x)), np.float32)
    for library, (exps, logs) in zip(libraries, results, strict=True):
        library.curves(pointer(x), len(x), pointer(exps), pointer(logs))
    assert all(np.array_equal(results[0], other, equal_nan=True) for other in results)
    np.testing.assert_allclose(results[0, 0, x < 88], np.exp(x[x < 88].astype(float)), rtol=5e-7)
    np.testing.assert_allclose(results[0, 1, x > 0], np.log1p(x[x > 0].astype(float)), rtol=5e-7)
    assert np.isinf(results[0, 0, x > 89]).all()


@pytest.mark.parametrize(
    ("name", "truth", "points", "tolerance"),
    [
        ("c_exp", np.exp, np.linspace(-700, 700, 999), 1e-14),
        ("c_log", np.log, np.logspace(-300, 300, 1000), 1e-14),
        ("c_log1p", np.log1p, np.logspace(-20, 3, 999), 1e-14),
        ("c_ratio", lambda a: special.poch(a, 0.5), np.logspace(-3, 3, 99), 1e-9),
    ],
)
def test_scalar_functions_are_accurate(libraries, name, truth, points, tolerance):
    np.testing.assert_allclose(list(map(getattr(libraries[0], name), points)), truth(points), rtol=tolerance)


@pytest.mark.parametrize("shape", [0.01, 0.7, 1, 3.5, 1e6])
def test_gamma_variates_have_their_distribution(libraries, shape):
    out = np.empty(50_000)
    libraries[0].log_gammas(shape, len(out), pointer(out))
    assert stats.kstest(out, stats.loggamma(shape).cdf).pvalue > 1e-4


def test_neighbouring_streams_are_unrelated(libraries):
    out = np.empty(100_000)
    libraries[0].first_uniforms(len(out), pointer(out))
    assert stats.kstest(out, "uniform").pvalue > 1e-4
    assert all(abs(np.corrcoef(out[lag:], out[:-lag])[0, 1]) < 0.015 for lag in (1, 100, 101))
