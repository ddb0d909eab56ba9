"""The emitted folder: its program gives the driver's chain, builds cleanly, and refuses what it cannot trust.

NOMMC_TEST_PROGRAMS=200 compares every shipped model and that many random scripts.
"""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from cases import CASES
from enumeration import SHIPPED, network_of
from scripts import numbered_case
from test_kernels import sizes_of

import nommc
from nommc.cli.dispatch import main
from nommc.data.selection import take
from nommc.emit.folder import beyond_program
from nommc.runtime import cells
from nommc.runtime.build import compiler
from nommc.runtime.start import first_state

MORE = int(os.environ.get("NOMMC_TEST_PROGRAMS", "0"))
MODELS = [name for name in SHIPPED if not beyond_program(network_of(name))]
if not MORE:  # between them, these have every kind of field
    MODELS = ["apt", "art", "bigram", "citation_influence", "corr_lda", "hmm_lda", "multigrain"]
RANDOM = [n for n in range(MORE or 3) if not beyond_program(network_of(numbered_case(n).script))]
STRICT = "-Wall -Wextra -Werror"
SANITIZE = "-fsanitize=address,undefined -fno-sanitize-recover=all"

PAPERS = """
model = Papers
data:
  w : words(text)
  c : labels(tags)
  v : labels(venue)
  a : set(authors)
sequences:
  v : m
  w, c, x, z : m, s, n
ranges:
  z : K = 3
network:
  m >> a >> x
  x >> theta | alpha >> z
  z >> phi | beta >> w when v < 2
  1 >> rest | delta >> w when v == 2
  z >> psi | gamma >> c
"""
C_NAMES = """
model = main
data:
  errno : words(text)
  stdin : set(tags)
sequences:
  errno, int, fit : m, corpus
ranges:
  int : NULL = 2
network:
  m >> stdin >> fit
  fit >> table | for >> int
  int, errno[corpus-1] >> pool | state[int] >> errno
"""
PACKED = """nommc corpus 1
labels V 3
ant
bee
big cat
labels C 1
noun
labels V2 2
here
there
labels A 2
Ann
=Bob
documents 2
document: first
v 0
w [0 1] [] [2]
c [0 0] [] [0]
a 0:3 1:1
document: second
a 1
w [2 2]
c [0 0]
v 1
"""
LDAC = "2 3:2 1:1\n0\n\n3 4:1 0:0 5:4\n1 3:1\n"
TERMS = "zeta\nthe\nunused\nbee\nant\nthe\n"


def build(model, folder, flags="-O0", cc=None, **options):
    model.emit(folder, **options)
    command = ["make", "-s", f"CC={shlex.join(cc or compiler())}", f"CFLAGS={STRICT} {flags}", "CPU="]
    made = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert made.returncode == 0, made.stderr
    return folder


def run(folder, *words, **options):
    command = [folder / "fit", "--threads", "2", *map(str, words)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", **options)


def assert_same_chain(folder, fit, corpus, *words):
    outputs = "--state", "state.txt", "--trace", "trace.tsv"
    result = run(folder, corpus, "--sweeps", fit.sweeps, "--seed", fit.seed, *outputs, *words)
    assert result.returncode == 0, result.stderr
    lines = [line.partition(" ") for line in (folder / "state.txt").read_text().splitlines()]
    for variable in fit.model.network.hidden:
        found = re.findall(r"-?\d+", " ".join(rest for name, _, rest in lines if name == variable.name))
        assert list(map(int, found)) == fit.state(variable.name).tolist(), variable.name
    log_joint = float((folder / "trace.tsv").read_text().split()[-1])
    assert log_joint == pytest.approx(fit.log_joint(), rel=1e-9)
    return result


def assert_refused(result, message):
    assert result.returncode == 1 and message in result.stderr, result.stderr
    assert result.stderr.splitlines()[-1].startswith("error: "), result.stderr


@pytest.mark.parametrize("name", MODELS)
def test_a_shipped_models_program_gives_the_drivers_chain(name, tmp_path):
    model = nommc.compile(name)
    sizes = {size: value for size, value in sizes_of(model).items() if size != "G"}
    data = model.simulate(documents=400, length=25, seed=1, **sizes_of(model)).data
    corpus = model.pack(data, build(model, tmp_path, **sizes) / "corpus.txt")
    for groups in (None, 1, 5):
        fit = model.fit(corpus, sweeps=3, seed=2**40 + 1, groups=groups, threads=1, learn=False, **sizes)
        assert_same_chain(tmp_path, fit, "corpus.txt", *(("--groups", groups) if groups else ()))
    example = re.search(r"^nommc corpus 1.*?(?=```)", (tmp_path / "README.md").read_text(), re.S | re.M)[0]
    assert run(tmp_path, "-", "--sweeps", 1, input=example).returncode == 0


@pytest.mark.parametrize("number", RANDOM)
def test_a_random_scripts_program_gives_the_drivers_chain_with_uneven_priors(number, tmp_path):
    case = numbered_case(number)
    model, priors = nommc.compile(case.script), case.oracle.priors
    vector = [name for name, value in priors.items() if np.ndim(value)]
    build(model, tmp_path, "-O0 " + SANITIZE * bool(MORE), vector=vector, **case.sizes)
    model.pack(case.data, tmp_path / "corpus.txt", **case.reading)
    words = [f"--prior={name}={','.join(map(repr, np.ravel(v).tolist()))}" for name, v in priors.items()]
    assert_same_chain(tmp_path, case.fit(groups=3, sweeps=9), "corpus.txt", "--groups", 3, *words)


def test_seeds_and_forbidden_words_start_and_go_on_as_in_the_driver(tmp_path):
    case, model = CASES["seeded_lda"], nommc.compile("seeded_lda")
    model.pack(case.data, build(model, tmp_path, seeded=["beta"], **case.sizes) / "corpus.txt")
    seeds = [f"{k} {w} {value}" for k, row in case.priors["beta"].items() for w, value in row.items()]
    (tmp_path / "seeds.txt").write_text("\n".join([*seeds, "1\tno such word\t2"]))
    for sweeps in (0, 9):
        fit = model.fit(case.data, sweeps=sweeps, seed=4, learn=False, priors=case.priors, **case.sizes)
        result = assert_same_chain(tmp_path, fit, "corpus.txt", "--seeds", "beta=seeds.txt")
    assert "not in the corpus: 1?no such word" in result.stderr
    for text, message in [
        ("3 a 1", "has 0 to 2"),
        ("0 a 0\n1 a 0\n2 a 0", "in every row"),
        ("0 q 1", "none"),
    ]:
        (tmp_path / "seeds.txt").write_text(text)
        assert_refused(run(tmp_path, "corpus.txt", "--seeds", "beta=seeds.txt"), message)


def test_names_that_mean_something_in_c_stay_the_scripts_own_in_the_program(tmp_path):
    model = nommc.compile(C_NAMES)
    corpus = model.pack({"text": [list("abca"), list("bb")], "tags": [["p", "q"], ["q"]]}, tmp_path / "c.txt")
    assert_same_chain(build(model, tmp_path), model.fit(corpus, sweeps=2, seed=1, learn=False), "c.txt")


def sanitizers():
    """Zig has no address sanitizer."""
    return "" if "ziglang" in compiler() else SANITIZE


@pytest.fixture(scope="module")
def lda(tmp_path_factory):
    folder = build(nommc.compile("lda"), tmp_path_factory.mktemp("lda"), f"-O0 {sanitizers()}", K=3)
    (folder / "tiny.ldac").write_text(LDAC)
    (folder / "tiny.vocab").write_text(TERMS)
    return folder


@pytest.fixture(scope="module")
def papers(tmp_path_factory):
    model = nommc.compile(PAPERS)
    return build(model, tmp_path_factory.mktemp("papers"), f"-O0 {sanitizers()}")


@pytest.mark.parametrize("named", [True, False])
def test_lda_c_is_read_as_nommc_reads_it(lda, named):
    path = lda / ("tiny.ldac" if named else "bare.ldac")
    path.write_bytes(b"\xef\xbb\xbf" + LDAC.replace("\n", " \r\n").replace(":4", ":4.0").encode())
    fit = nommc.compile("lda").fit(path, K=3, sweeps=5, seed=1, learn=False, priors={"alpha": [1, 2, 3]})
    result = assert_same_chain(lda, fit, path, "--prior", "alpha=1,2,3", "--counts", "counts.tsv")
    terms = fit.top_terms().query("count > 0")
    expected = [[str(topic), *map(str, top["term"])] for topic, top in terms.groupby("topic")]
    assert [line.split() for line in result.stdout.splitlines()] == expected
    counts = {f"phi\t{row.topic}\t{row.term}\t{row[-1]}" for row in terms.itertuples()}
    assert {line for line in (lda / "counts.tsv").read_text().splitlines() if "phi" in line} == counts


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("0\n", "no tokens"),
        ("1 0:1\n2 0:1\n", "line 2: it announces 2 terms and has 1"),
        ("1 6:1", "a term's number from 0 to 5"),
        ("1 -1:1", "a term's number"),
        ("1 0:0.5", "a whole count"),
        ("1 0", "term:count"),
        ("1 0:99999999999999999999999", "a whole count from 0"),
        ("2 0:2000000000 1:2000000000", "more than 2,147,483,647 tokens"),
        ("1\x00 \x000\x00", "not UTF-8"),
        ("id,text\n", "nommc pack"),
    ],
)
def test_faulty_lda_c_is_refused_with_its_cause(lda, text, message):
    assert_refused(run(lda, "-", "--vocabulary", "tiny.vocab", input=text), message)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--groups 1025", "from 1 to 1024"),
        ("--sweeps", "needs a value"),
        ("--sweps 3", "no option --sweps"),
        ("K=50", "compiled in"),
        ("--prior gamma=1", "one of the model's priors"),
        ("--prior alpha=-1", "never negative"),
        ("--prior alpha=0", "forbids every outcome"),
        ("--prior alpha=1,2", "was given 2 values"),
        ("--prior beta=1,2,3", "--vector beta"),
        ("--seeds beta=tiny.vocab", "--seeded beta"),
        ("--state tiny.ldac", "would be destroyed"),
        ("--counts ./tiny.vocab", "would be destroyed"),
        ("--state both --trace both", "would be destroyed"),
        ("--state no/such", "cannot write no/such"),
    ],
)
def test_faulty_arguments_are_refused_and_destroy_nothing(lda, words, message):
    assert_refused(run(lda, "tiny.ldac", *words.split()), message)
    assert (lda / "tiny.vocab").read_text() == TERMS and (lda / "tiny.ldac").stat().st_size


def test_a_corpus_written_by_hand_is_fitted_and_its_labels_stay_text(papers):
    result = run(papers, "-", "--sweeps", 2, "-n", 0, "--state", "-", "--counts", "counts.tsv", input=PACKED)
    shape = re.sub(r"\d", "#", result.stdout).splitlines()
    assert shape[:3] == ["document: first", "x [# #] [] [#]", "z [# #] [] [#]"]
    assert "x [1 1]" in result.stdout and "theta\t'=Bob\t" in (papers / "counts.tsv").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("corpus 1", "corpus 2", "line 1: expected 'nommc corpus 1'"),
        ("labels C 1\nnoun\n", "", "needs 'labels C'"),
        ("labels A 2", "labels A 2000000000", "ends within the labels"),
        ("documents 2", "documents 3", "announces 3 documents and has 2"),
        ("documents 2", "documents 1", "more documents"),
        ("w [2 2]", "w [2 3]", "line 22: expected a label's number from 0 to 2, and found 3"),
        ("w [2 2]", "w 2 2", "lists in brackets"),
        ("w [2 2]", "w [2 2", "expected ']'"),
        ("w [2 2]", "w [2] [2]", "lengths differ"),
        ("c [0 0] [] [0]", "c [0] [0] [0]", "lengths differ"),
        ("v 1", "v 1 1", "the end of the line"),
        ("v 1", "", "line 20: this document has no line for v"),
        ("v 1", "v 1\nv 1", "has v twice"),
        ("a 1\n", "a\n", "document 2, counted from 1, x must come from an empty set"),
        ("a 1\n", "a 1 1\n", "the member 1 twice"),
        ("0:3", "0:0", "a weight must"),
        ("0:3", "0:nan", "expected a number"),
        ("labels V2 2", "labels V2 4\nelse\nwhere", "no line emits 'w'"),
    ],
)
def test_a_faulty_corpus_file_is_refused_with_its_cause(papers, old, new, message):
    assert old in PACKED
    assert_refused(run(papers, "-", input=PACKED.replace(old, new)), message)


def test_a_damaged_corpus_file_is_fitted_or_refused_but_never_crashes(papers):
    random = np.random.default_rng(0)
    for _ in range(60 + 10 * MORE):
        words = re.findall(r"\w+|.", PACKED, re.DOTALL)
        for at in random.integers(4, len(words), 2):
            words[at] = random.choice(
                ["", "0", "1", "2", "9" * 10, "[", "]", ":", "\n", " ", "-1", *words[-9:]]
            )
        result = run(papers, "-", "--sweeps", 2, "--groups", 2, "--state", "-", input="".join(words))
        if result.returncode:
            assert_refused(result, "error: ")


def other_compilers():
    found = {name: [name] for name in ("gcc", "clang") if shutil.which(name)}
    if importlib.util.find_spec("ziglang"):
        found["zig"] = [sys.executable, "-m", "ziglang", "cc"]
    return found


@pytest.mark.parametrize("name", other_compilers())
def test_each_compiler_builds_without_warnings_and_gives_one_chain(name, lda, tmp_path):
    build(
        nommc.compile("lda"),
        tmp_path,
        "-O2" if name == "gcc" or MORE else "-O0",
        other_compilers()[name],
        K=3,
    )
    words = lda / "tiny.ldac", "--seed", 1, "--groups", 2, "--state", "-"
    assert "z " in run(lda, *words).stdout == run(tmp_path, *words).stdout


def test_a_model_with_a_regression_gets_its_kernel_and_says_so(tmp_path, capsys):
    assert main(["emit", "slda", "-o", str(tmp_path)]) == 0
    assert "no program" in capsys.readouterr().err and "no program" in (tmp_path / "README.md").read_text()
    assert (build(nommc.compile("slda"), tmp_path) / "libmodel_slda.a").exists()
    with pytest.raises(nommc.ScriptError, match="linear prior"):
        nommc.compile("slda").pack({"text": [["a"]], "rating": [1]}, tmp_path / "corpus.txt")


def test_emit_leaves_a_users_own_makefile_alone(tmp_path, capsys):
    (tmp_path / "Makefile").write_text("mine")
    assert main(["emit", "lda", "-o", str(tmp_path)]) == 1
    assert "will not replace" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_pack_command_writes_what_the_program_reads(lda, tmp_path):
    (tmp_path / "a.csv").write_text("id,body\nx,apples and pears\ny,pears or plums\n")
    arguments = ["pack", "lda", str(tmp_path / "a.csv"), "--column", "w=body", "-o"]
    assert main([*arguments, str(tmp_path / "a.csv")]) == 2
    assert main([*arguments, str(tmp_path / "a.txt")]) == 0
    assert "pears" in run(lda, tmp_path / "a.txt").stdout


def test_some_documents_start_and_are_sorted_as_they_are_in_the_whole_corpus():
    model, words, some = nommc.compile("lda"), ("m", "n"), np.array([1, 4, 5, 17])
    data = model.simulate(documents=20, length=9, K=3, seed=1).data
    chain = model.fit(data, K=3, sweeps=0, seed=7, groups=3)._run.driver.chain
    whole, sources = chain.columns, chain.sources
    part = replace(whole, corpus=take(model.network, whole.corpus, ("m",), some))
    kept = np.flatnonzero(np.isin(whole.corpus.ancestors(words), some))
    state = first_state(part, sources.geometries, sources.hypers, 7, some)
    assert state["z"].tolist() == chain.state("z")[kept].tolist()
    frequencies = cells.frequencies_of(chain.plan, whole, words)
    groups = cells.choose_groups(chain.plan, sources.geometries, whole, words, frequencies, 3)
    groups = replace(groups, document_group=groups.document_group[some], colour=groups.colour[some])
    order = sources.dealings[words].order.positions()
    dealt = cells.sort_cells(groups, part.lengths(words), part.corpus.values["w"])
    assert kept[dealt.order.positions()].tolist() == order[np.isin(order, kept)].tolist()
