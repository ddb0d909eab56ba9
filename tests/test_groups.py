"""A fit says how many groups it has, and when they leave threads idle; and how cells are stored."""

import pytest

import nommc
from nommc.cli import main

TEXTS = [list("abcdefgh"[start:]) * 3 for start in range(8)] * 4


def idle(fit):
    return [notice for notice in fit.notices if "threads" in notice]


def start(texts=TEXTS, **options):
    return nommc.compile("lda").fit(texts, K=3, sweeps=0, seed=1, **options)


@pytest.mark.parametrize(("groups", "threads", "busy"), [(1, 2, 1), (2, 8, 2), (16, 12, 8)])
def test_too_few_groups_for_the_threads_give_a_notice(groups, threads, busy):
    fit = start(groups=groups, threads=threads)
    (notice,) = idle(fit)
    assert fit.groups == groups
    assert f"about {busy} of {threads} threads" in notice
    assert f"groups={4 * threads}" in notice


@pytest.mark.parametrize(
    "options",
    [{"groups": 8, "threads": 8}, {"groups": 16, "threads": 3}, {}, {"groups": 2, "sampler": "plain"}],
)
def test_there_is_no_notice_where_more_groups_would_not_help(options):
    assert not idle(start(**{"threads": 8} | options))


def test_the_default_groups_of_a_large_corpus_give_a_notice_on_many_cores():
    texts = [[f"w{(7 * document + place) % 500}" for place in range(1000)] for document in range(1200)]
    fit = start(texts, threads=64)
    assert f"With {fit.groups} groups" in idle(fit)[0]


def test_the_notice_is_about_the_machine_that_loads_a_fit(tmp_path):
    start(groups=2, threads=8).save(tmp_path / "fit.nommc")
    assert not idle(nommc.load(tmp_path / "fit.nommc", threads=2))
    assert idle(nommc.load(tmp_path / "fit.nommc", threads=4))


def test_the_command_prints_the_notice(tmp_path, capsys):
    (tmp_path / "texts.txt").write_text("apple pear\nplum pear\n")
    main(
        ["fit", "lda", str(tmp_path / "texts.txt"), "K=3", "--sweeps", "0", "--groups", "1", "--threads", "4"]
    )
    assert "about 1 of 4 threads" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["lda", "bigram"])
def test_a_large_corpus_whose_order_is_not_held_has_the_same_chain(name, monkeypatch):
    def states():
        fit = nommc.compile(name).fit(TEXTS, K=3, sweeps=2, seed=1, groups=3)
        fit.assign(z=fit.state("z")[::-1])
        return fit.sweep(2).state("z").tolist()

    held = states()
    monkeypatch.setattr("nommc.runtime.cells.MOST_HELD", 0)
    assert states() == held


@pytest.mark.parametrize("terms", [(1 << 16) - 1, 1 << 16, (1 << 16) + 1])
def test_words_are_counted_rightly_around_the_limit_of_narrow_columns(terms):
    words = [f"w{number}" for number in range(terms)]
    fit = nommc.compile("lda").fit([words[::2], words[1::2]], K=3, sweeps=1, seed=1)
    last = fit.labels("w")[-1]
    assert sum(row.count for row in fit.top_terms(terms, frame=False) if row.term == last) == 1
