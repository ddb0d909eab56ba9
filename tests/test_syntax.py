"""The layout of scripts, the form of their error messages, and their limits."""

import random
import re
from importlib.resources import files

import pytest

from nommc.errors import ScriptError
from nommc.network.check import read_network
from nommc.network.expr import DOCUMENT, Const, Op, Position, Var
from nommc.network.show import show
from nommc.network.sizes import extent, resolve_sizes
from nommc.syntax import limits

SHIPPED = {
    path.name: path.read_text(encoding="utf-8")
    for path in sorted(files("nommc.models").iterdir(), key=lambda path: path.name)
    if path.name.endswith(".nomm")
}

PLAIN = """\
model = Plain
data:
  w : words(text)
sequences:
  w, z : m, n
ranges:
  z : K = 20
network:
  m >> theta | alpha >> z
  z >> phi | beta >> w
"""

TERSE = """\
model = Tree
description:
  A tree of topics (two levels)
sequences:
  # drawn at each (m,n)
  w, u, v : m, n
network:
  # a node a line
  m >> top | a >> u
  m,u >> mid | b[u] >> v
  u,v >> leaf[r] >> w
  # the row of the leaf
  r : {
    if (u==0) { r = 0; }
    else if (v==0) r = 1 + u;
    else r = 1 + U + v;
  }.
"""


def mistakes(text):
    with pytest.raises(ScriptError) as caught:
        read_network(text, "my.nomm")
    return str(caught.value)


def places(text):
    return re.findall(r"(?m)^my\.nomm:(\d+:\d+): error", mistakes(text))


def selecting(body):
    return TERSE[: TERSE.index("  r : {")] + f"  r : {{ {body} }}.\n"


def test_a_script_with_only_sequences_a_network_and_a_selector_is_complete():
    network = read_network(TERSE)
    assert network.description == "A tree of topics (two levels)"
    assert (network.data["w"].kind, network.data["w"].column) == ("words", "text")
    assert network.nodes["leaf"].prior == "leaf_prior"
    assert extent(network, network.edges[2].row[0], resolve_sizes(network, {"U": 3, "V": 4})) == 8


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", "  # a 'remark' with /* and >> {\n\n"),
        PLAIN.replace("\n", " // a remark\n"),
        PLAIN.replace("network:", "/* several\nlines: # */ network /* inline */ :"),
        PLAIN.replace(" ", ""),
        PLAIN.replace(" ", "\t"),
        PLAIN.replace(" ", "\u00a0"),
        PLAIN.rstrip(),
        PLAIN.replace(":\n ", ":"),
        PLAIN[PLAIN.index("network:") :] + PLAIN[: PLAIN.index("network:")],
        PLAIN.replace("words(text)", 'words("text")'),
        PLAIN.replace("words(text)", "words"),
        PLAIN.replace("  w : words(text)\n", ""),
    ],
)
def test_layout_does_not_change_the_model(text):
    assert read_network(text) == read_network(PLAIN)


@pytest.mark.parametrize(
    "layout", ["r :\n{\n r = u + v;\n}.", "r:{r=u+v;}", "r : { /* } */ r = u + v; // }.\n } ."]
)
def test_a_selector_may_be_laid_out_freely(layout):
    text = TERSE[: TERSE.index("  r : {")].replace("network:", f"network:\n{layout}")
    assert read_network(text) == read_network(selecting("r = u + v;"))


def test_a_description_is_free_text():
    prose = [
        "It's at http://a.example/* too.",
        "data: the NIPS papers",
        "Notes:",
        "model = topics + words",
        "k : { >>",
    ]
    network = read_network(
        PLAIN.replace("data:", "description: Begins here # not this\n" + "\n".join(prose) + "\ndata:")
    )
    assert network.description == " ".join(["Begins here", *prose])


def test_quoted_columns_keep_spaces_and_comment_signs():
    assert read_network(PLAIN.replace("(text)", '("Résumé #1 // a")')).data["w"].column == "Résumé #1 // a"


@pytest.mark.parametrize(
    "name",
    ["when", "in", "if", "else", "int", "model", "data", "network", "description", "mean", "per", "double"],
)
def test_only_m_is_reserved(name):
    hidden = read_network(re.sub(r"\bz\b", name, PLAIN.replace(">> w", ">> w when z >= 0")))
    assert [variable.name for variable in hidden.hidden] == [name]
    assert name in read_network(re.sub(r"\bw\b", name, PLAIN)).data
    assert name in read_network(PLAIN.replace("alpha", name) + f"priors:\n{name} = dirichlet(2)").priors


def test_a_mistake_shows_its_place_its_line_a_caret_and_the_nearest_name():
    assert mistakes(PLAIN.replace("z >> phi", "zz >> phi")).splitlines() == [
        "my.nomm:10:3: error: 'zz' is not a variable, an index or a selector. Did you mean 'z'?",
        "      zz >> phi | beta >> w",
        "      ^^",
    ]


def test_mistakes_of_syntax_and_meaning_come_together_in_order():
    text = PLAIN.replace("K = 20", "K 20").replace("words(", "wrods(").replace("| alpha", "| | alpha")
    assert places(text + "priors:\n  beta = dirichlet(-1, lern = none)\n") == [
        "3:7",
        "7:9",
        "9:16",
        "12:20",
        "12:24",
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("m >> top", "m > top"),
        ("w, u, v : m, n", "w, u, v m, n"),
        ("leaf[r] >> w", "leaf[r] >>"),
        ("sequences:", "sequnces:"),
        ("network:", "Network:"),
        ("r = 0;", "r = 0"),
        ("  }.", ""),
        ("a >> u", "a >> uu"),
        ("1 + U", "1 + UU"),
    ],
)
def test_one_slip_gives_one_mistake(old, new):
    assert len(places(TERSE.replace(old, new))) == 1


def test_a_mistake_inside_a_selector_has_its_own_line():
    assert places(TERSE.replace("1 + u;", "1 + ;").replace("\n", "\r\n")) == ["15:28"]


def test_an_unclosed_selector_does_not_hide_later_lines():
    assert places(PLAIN.replace("network:", "network:\n  k : { k = z;").replace("z >> phi", "q >> phi")) == [
        "9:15",
        "11:3",
    ]


def test_control_characters_never_reach_the_terminal():
    text = mistakes(PLAIN.replace("theta", "\x1b[2J\x00\ud800"))
    assert "no meaning" in text
    assert all(line.isprintable() for line in text.split("\n"))


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("((u + v)) * 2 - (u - v)", "(u + v) * 2 - (u - v)"),
        ("(u * v) + (u / 2) % 3", "u * v + u / 2 % 3"),
        ("(u < 1) == (v >= 1) || (u && (v != 2))", "u < 1 == v >= 1 || u && v != 2"),
        ("(u || v) && !(u == v)", "(u || v) && !(u == v)"),
        ("- -u - (-v) + +1", "-(-u) - -v + 1"),
        ("(u ? v : 1) ? (u ? 1 : 2) : (v ? 3 : 4)", "(u ? v : 1) ? u ? 1 : 2 : v ? 3 : 4"),
    ],
)
def test_expressions_are_read_and_shown_as_in_c(written, shown):
    def body(expression):
        return read_network(selecting(f"r = 99 + U * V * 9 + ({expression});")).edges[2].row[0].body.args[1]

    assert show(body(written)) == shown
    assert body(shown) == body(written)


def test_positions_selectors_and_earlier_values_show_by_name():
    network = read_network(SHIPPED["bigram.nomm"].replace("m, n", "m, i").replace("[n-1]", "[i - 2]"))
    assert [show(index, network) for index in network.edges[1].row] == ["z", "w[i-2]"]
    assert show(Op("+", (DOCUMENT, Op("*", (Position(("m", "s")), Const(2)))))) == "m + s * 2"
    assert show(Var("w", 1)) == "w[n-1]"
    assert show(read_network(TERSE).edges[2].row[0]) == "r"


@pytest.mark.parametrize(
    ("text", "refusal"),
    [
        (PLAIN + "#" * limits.SCRIPT_LENGTH, "longer than the limit"),
        (selecting("r = " + "-" * 20_000 + "u;"), "nested deeper"),
        (selecting("r = u" + " + u" * 10_000 + ";"), "nested deeper"),
        (selecting("{" * 10_000 + "}" * 10_000), "nested deeper"),
        (selecting("if (u) r = 0; else " * 2_000 + "r = 1;"), "nested deeper"),
        (selecting("r = " + "(" * 20_000), "expected"),
        (selecting("r = u; " + "r = r + r;" * 200), "written out"),
        (selecting("r = u; " + "r += 1;" * 200), "written out"),
        (selecting("r = u; " + "if (r > v) r = r - 1;" * 200), "written out"),
        (selecting("r = " + "abs(" * 50 + "u" + ")" * 50 + ";"), "written out"),
        (selecting("".join(f"t{i} = 1;" for i in range(100))), "temporaries"),
        (selecting("r = " + "9" * 10_000 + ";"), "whole number"),
        (PLAIN + "?\n" * 20_000, "Stopped after"),
        (PLAIN + "m >> theta | alpha >> z\n" * 500, "outputs of network lines"),
        (PLAIN.replace("w, z", "w, z" + "".join(f", v{i}" for i in range(500))), "64 variables"),
    ],
    ids=range(15),
)
def test_a_script_past_a_limit_is_refused_briefly(text, refusal):
    assert refusal in mistakes(text)
    assert len(mistakes(text)) < 30_000


def test_a_selector_at_the_limits_is_accepted():
    chain = (
        "".join(f"if (u == {i}) r = {i} + v; else " for i in range(90))
        + "r = "
        + "(" * 5_000
        + "0"
        + ")" * 5_000
    )
    network = read_network(selecting(chain + ";"))
    assert extent(network, network.edges[2].row[0], {"U": 200, "V": 3}) == 92


def mutant(rng, scripts, words):
    lines = rng.choice(scripts).split("\n")
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        at, action = rng.randrange(len(lines)), rng.random()
        tokens = re.findall(r"\w+|>>|\s+|.", lines[at]) or [""]
        names = [place for place, token in enumerate(tokens) if token.isalnum()]
        if action < 0.5 and names:
            tokens[rng.choice(names)] = rng.choice(re.findall(r"\b\w\b", "\n".join(lines)) + words[:9])
        elif action < 0.75:
            tokens[rng.randrange(len(tokens))] = rng.choice(words)
        elif action < 0.85:
            tokens = []
        else:
            tokens += ["\n", rng.choice(rng.choice([lines, rng.choice(scripts).split("\n")]))]
        lines[at] = "".join(tokens)
    return "\n".join(lines)


def test_no_mutated_script_gives_a_traceback_or_a_broken_network(count=4_000, seed=0):
    scripts = list(SHIPPED.values())
    words = [
        "M",
        "K",
        "theta",
        "real",
        "links",
        "set",
        "labels",
        "mean(z)",
        "z[n-1]",
        " in a",
        " when z",
        "\x00",
        "é",
    ]
    words += ["/*", '"', "1e999", "\n", *sorted(set(re.findall(r"\w+|>>|\S", "".join(scripts))))]
    rng, accepted = random.Random(seed), 0
    for _ in range(count):
        try:
            network = read_network(mutant(rng, scripts, words))
        except ScriptError as error:
            assert re.match(r"<script>:\d+:\d+: error: ", str(error))
            continue
        accepted += 1
        order = list(network.variables)
        names = [*order, *network.nodes, *network.priors, *network.ranges]
        assert len(names) == len(set(names))
        assert all(network.emitters(variable.name) for variable in network.hidden)
        assert all(v.range in network.ranges for v in network.hidden)
        for edge in network.edges:
            assert all(leaf.lag or order.index(leaf.name) < order.index(edge.output) for leaf in edge.reads())
    assert count / 10 < accepted < count * 0.9
