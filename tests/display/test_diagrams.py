"""Diagrams and formulas of every shipped model, and how quickly the package starts."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest
from pygraphviz import AGraph

import nommc
from nommc.cli import main

SVG = "{http://www.w3.org/2000/svg}"


def texts(svg):
    return ["".join(text.itertext()) for text in ElementTree.fromstring(svg).iter(SVG + "text")]


@pytest.mark.parametrize("name", nommc.shipped())
def test_nodes_hold_the_parameters_and_edges_carry_every_variable(name):
    model = nommc.compile(name)
    graph = AGraph(string=model.draw(format="dot"))
    assert sum(node.attr["shape"] == "ellipse" for node in graph) == len(model.network.nodes)
    assert all(graph.degree(node) for node in graph)
    carried = {each.name + ",".join(each.sequence) for each in model.network.variables.values()}
    assert carried <= set(texts(model.draw()))
    formulas = "".join(ElementTree.fromstring(model._repr_html_()).itertext())
    assert formulas.count("∝") >= 2 and "\\" not in formulas


def test_a_shared_node_is_drawn_once_with_all_its_edges():
    graph = AGraph(string=nommc.compile("ett1").draw(format="dot"))
    (theta,) = (node for node in graph if "θ" in node.attr["label"])
    assert (graph.in_degree(theta), graph.out_degree(theta)) == (2, 2)


def test_the_command_takes_the_format_from_the_suffix(tmp_path, capsys):
    script = tmp_path / "mine.nomm"
    script.write_text(nommc.compile("hmm_lda").script.replace("c > 0", "0 < c && c < C"))
    assert [
        main(["draw", str(script), "-o", str(tmp_path / f"a.{end}")]) for end in ("svg", "gv", "png")
    ] == [0, 0, 1]
    assert "svg or dot" in capsys.readouterr().err
    assert "if 0 < c && c < C" in texts((tmp_path / "a.svg").read_text("utf-8"))
    assert AGraph(str(tmp_path / "a.gv")).number_of_edges() > 5


def test_importing_and_asking_for_help_load_no_numerical_library():
    code = "import nommc.cli, sys\ntry: nommc.cli.main(['--help'])\nfinally: print(sorted(sys.modules))"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "'nommc.cli'" in printed and not any(
        f"'{name}'" in printed for name in ("numpy", "lark", "jinja2")
    )
    assert all(getattr(nommc, name) for name in nommc.__all__) and not hasattr(nommc, "absent")
