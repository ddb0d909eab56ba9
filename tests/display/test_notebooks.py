"""What a notebook shows, in a real kernel, and figures for a paper."""

import numpy as np
import pytest
from jupyter_client.manager import start_new_kernel

import nommc
from nommc.cli import main
from nommc.display.topic_map import lay_out

TEXTS = [["cat", "$x^$", "cat"], ["tin", "<b>", "tin"]] * 6


def test_a_kernel_compiles_a_cell_and_shows_the_model_progress_topics_and_a_figure(tmp_path, monkeypatch):
    for variable in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    manager, client = start_new_kernel(cwd=str(tmp_path))

    def run(cell):
        shown = {}

        def keep(message):
            content = message["content"]
            shown.update(content.get("data", {}))
            if message["msg_type"] == "stream":
                shown[content["name"]] = shown.get(content["name"], "") + content["text"]

        client.execute_interactive(cell, output_hook=keep, timeout=120)
        return shown

    try:
        run("import nommc\n%load_ext nommc")
        model = run("%%nomm mine\n" + nommc.compile("lda").script)["text/html"]
        fitted = run(
            f"fit = mine.fit({TEXTS}, K=2, sweeps=20, seed=1, threads=1)\nfit.name_topics(['<i>', ''])"
        )
        figure = run("nommc.plot_terms(fit)")
        mistake = run("%%nomm\nmodel = A\nsequences:\n  w : m, n\nnetwork:\n  q >> phi >> w")
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert "<svg" in model and "<math" in model
    assert "20/20" in fitted["stdout"] and "stderr" not in fitted
    assert "0 &lt;i&gt;" in fitted["text/html"] and "&lt;b&gt;" in fitted["text/html"]
    assert "image/png" in figure and "<cell>:6:" in mistake["stderr"]


def test_figures_show_the_fit_with_its_names_and_are_saved(tmp_path):
    fit = nommc.compile("lda").fit(TEXTS, K=2, sweeps=30, seed=1, threads=1).name_topics({1: "$_$"})
    (axes,) = nommc.plot_terms(fit, tmp_path / "terms.pdf", topics=["$_$"], n=2).axes
    assert [bar.get_width() for bar in axes.patches] == list(fit.top_terms(2)["probability"][2:])
    assert axes.get_title("left") == r"1 \$_\$"
    assert (nommc.plot_convergence(fit).axes[0].lines[0].get_xydata() == fit.trace.to_numpy()).all()
    fit.save(tmp_path / "run.nommc")
    assert main(["plot", str(tmp_path / "run.nommc"), "map", "-o", str(tmp_path / "map.svg")]) == 0
    assert (tmp_path / "terms.pdf").read_bytes()[:4] == b"%PDF" and "<svg" in (
        tmp_path / "map.svg"
    ).read_text()
    with pytest.raises(nommc.ScriptError, match="no topic '7'"):
        nommc.plot_terms(fit, topics=[7])


def test_on_the_map_similar_topics_are_neighbours_and_no_circle_covers_another():
    kinds = np.arange(16) % 4
    placed = lay_out(np.where(kinds[:, None] == kinds, 0.8, 0.05) + 0.2 * np.eye(16), np.arange(16) + 10)
    apart = np.linalg.norm(placed.points[:, None] - placed.points, axis=2) + 9 * np.eye(16)
    assert (kinds[apart.argmin(1)] == kinds).mean() > 0.8 and len(
        set(zip(kinds, placed.groups, strict=True))
    ) == 4
    assert (apart > placed.radii[:, None] + placed.radii).all()
    assert np.allclose(placed.radii**2 / (np.arange(16) + 10), placed.radii[0] ** 2 / 10)
