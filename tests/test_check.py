"""What a script means, and the scripts that are refused."""

import re
from importlib.resources import files
from pathlib import Path

import pytest

from nommc.errors import ScriptError
from nommc.network.check import read_network
from nommc.network.expr import DOCUMENT, Position, Var
from nommc.network.model import Group, Prior, Range
from nommc.syntax import messages

MODELS = sorted(path.name for path in files("nommc.models").iterdir() if path.name.endswith(".nomm"))
TOPIC, WORD = "m >> theta | alpha >> z", "z >> phi | beta >> w"
LDA = f"{TOPIC} / {WORD}"


def shipped(name):
    return files("nommc.models").joinpath(f"{name}.nomm").read_text(encoding="utf-8")


def script(network=LDA, sequences="w, z : m, n", data="", **sections):
    """A script with the words w. ' / ' separates lines."""
    sections |= {"data": f"w : words(text) / {data}", "sequences": sequences, "network": network}
    return "model = Test\n" + "".join(f"{name}:\n{text}\n" for name, text in sections.items()).replace(
        " / ", "\n"
    )


def changed(name, old, new):
    assert old in shipped(name)
    return shipped(name).replace(old, new)


def selecting(body, prior="beta", ranges="z : K = 4"):
    return script(f"{TOPIC} / z >> phi[k] | {prior} >> w", ranges=ranges) + f"k : {{ {body} }}."


def switched(network, ranges="s : S = 2", **more):
    return script(f"m >> pi >> s / {network}", "w, s, z : m, n", ranges=ranges, **more)


def prior(line):
    return script(priors=f"alpha = {line}")


BAD = [
    # Layout and syntax
    ("", "no line 'model = Name'"),
    ("model = A", "no 'sequences:' section"),
    ("model = A\nsequences:\nw : m, n\nnetwork:", "no 'network:' section"),
    (script() + "model = Again", "already has a name"),
    (script().replace("= Test", "= My model"), "expected the end of the line, but found 'model'"),
    (script().replace("model =", "model:"), "expected '='"),
    ("z : m\n" + script(), "in no section"),
    (script() + "network:", "already has a section"),
    (script(prior="alpha = dirichlet(1)"), "'prior' is not a section. Did you mean 'priors'?"),
    (script(extras="x"), "Choose from: description, data"),
    (script() + "/* open", "never closed"),
    (script(f"{TOPIC} / z >> phi"), "but found the end of the line"),
    (script(f"{TOPIC} / z → phi >> w"), "the character '→'"),
    (switched(f"{TOPIC} / {WORD} when s = 0"), "but found '='"),
    (selecting("for (;;) k = 1;"), "but found '('"),
    (selecting("k = z << 1;"), "the character '<'"),
    (selecting('k = system("ls");'), "expected"),
    # Names
    (script().replace("theta", "θ"), "use ASCII letters"),
    (script().replace("theta", "_theta"), "start with a letter"),
    (script().replace("Test", "Tëst"), "use ASCII letters"),
    (script().replace("theta", "t" * 41), "longer than the limit of 40"),
    (script().replace("theta", "z"), "already a variable, so it cannot be a node"),
    (script().replace("alpha", "phi"), "already a prior, so it cannot be a node"),
    (script().replace("alpha", "n"), "already an index"),
    (script(ranges="z : K").replace("theta", "K"), "already a size"),
    (script(sequences="w, z, m : m, n"), "already the document's index"),
    (script().replace("z", "Z"), "the size of 'Z' would be 'Z'"),
    (selecting("k = z;") + "\nk : { k = 0; }.", "already listed in the selectors"),
    # Data and sequences
    (script(data="w : labels(tags)"), "already listed in 'data'"),
    (script(data="a : sets(authors)"), "Did you mean 'set'?"),
    (script(data="c : labels(tags)"), "must be listed in 'sequences'"),
    (script(sequences="w, z : m, n / a : m", data="a : set(authors)"), "Remove it from 'sequences'"),
    (script(data="f : design(year)"), "needs a formula in quotes"),
    (script(data='a : set("")'), "column's name is empty"),
    (script(data='f : design("~ year")'), "no prior uses the design 'f'"),
    (script(sequences="w, z : d, n"), "starts with the document"),
    (script(sequences="w, z : m"), "needs a sequence below m"),
    (script(sequences="w, z : m, n, n"), "already listed in this sequence"),
    (script(sequences="w, z : m, a, b, c, d"), "the limit is 4 indices"),
    (script(sequences="w, z : m, n / z : m"), "already listed in 'sequences'"),
    (
        script(f"{LDA} / m >> t >> x / x >> u >> y", "w, z : m, n / x, y : m, j", ranges="y : Y = 2"),
        "length of",
    ),
    (script("m >> phi >> w", "w : m, n"), "no hidden variable"),
    (script(WORD), "no node emits the hidden variable 'z'"),
    (script(sequences="w, z, t : m, n", data="t : real(t)"), "no node emits the real variable"),
    # Ranges
    (script(ranges="zz : K"), "Did you mean 'z'?"),
    (script(ranges="z : k"), "starts with a capital"),
    (script(ranges="z : M = 5"), "number of documents"),
    (script(ranges="z : K = 0"), "whole number from 1"),
    (script(ranges="z : K = -3"), "whole number from 1"),
    (script(ranges="z : K = 2.5"), "whole number from 1"),
    (script(ranges="z : K = 010"), "octal"),
    (script(ranges="z : K / z : L"), "already listed in 'ranges'"),
    (script(ranges="w : V = 100"), "cannot have a default"),
    (changed("atm", "z : K = 20", "x : A = 20"), "cannot have a default"),
    (changed("atm", "z : K = 20", "x : A\na : B"), "already has the size A"),
    (changed("slda", "z : K = 20", "r : R"), "has no range"),
    (changed("pam4", "y : Y = 20", "y : X = 20"), "another default"),
    (
        changed("ett1", "z, y : K = 20", "z : K\ny : L"),
        "because 'theta' emits both, but their sizes are K and L",
    ),
    (changed("corr_lda", "z, y : K = 20", "z : K\ny : L"), "drawn from the other's values"),
    (changed("ett1", "y >> psi | gamma >> c", "u >> phi | beta >> c"), "one counts labels in the data"),
    (changed("ett1", "u >> theta", "m >> theta"), "only one of them ranges over the documents"),
    (changed("apt", "G[x] = per", "G = per"), "is written 'G[x] = per(20)'"),
    (changed("apt", "per(20)", "4"), "is written 'G[x] = per(20)'"),
    (changed("apt", "G[x]", "G[z]"), "drawn from a set"),
    (changed("apt", "x >> eta", "m >> eta"), "whose row is 'x'"),
    # Priors
    (prior("dirichelt(1)"), "Did you mean 'dirichlet'?"),
    (prior("logistic_normal(kappa = 2)"), "logistic_normal needs a design"),
    (changed("ctm", "= full", "= ful"), "a kind of covariance"),
    (changed("dynamic", "kappa = 1", "kappa = 1e-9"), "kappa must be a number from 0.001"),
    (prior("dirichlet(0)"), "start must be a number"),
    (prior("dirichlet(1e999)"), "start must be a number"),
    (prior("dirichlet(vector)"), "start must be a number"),
    (prior("dirichlet(1, learn = vectors)"), "Did you mean 'vector'?"),
    (prior("dirichlet(1, none, 2)"), "too many arguments"),
    (prior("dirichlet(learn = none, 1)"), "cannot follow a named one"),
    (prior("dirichlet(1, start = 2)"), "already listed in these arguments"),
    (prior("dirichlet(1) / alpha = dirichlet(2)"), "already listed in 'priors'"),
    (prior("dmr(sigma = 2)"), "dmr needs a design"),
    (prior("dmr(w)"), "not a design"),
    (prior("normal()"), "needs dirichlet or dmr"),
    (script(priors="alpah = dirichlet(1)"), "no node uses the prior 'alpah'. Did you mean 'alpha'?"),
    (script().replace("beta", "alpha"), "whose outcomes differ"),
    (
        changed("background_lda", "psi | gamma", "psi | beta").replace("phi | beta", "phi | beta[z]"),
        "groups differ",
    ),
    (changed("dmr", "m >> theta", "1 >> theta"), "must include m"),
    (changed("dmr", "| alpha", "| alpha[m]"), "dmr prior cannot have groups"),
    (changed("gaussian_lda", "| nu", "| nu[z]"), "normal prior cannot have groups"),
    (changed("gaussian_lda", "normal(kappa = 0.01, shape = 1)", "dirichlet(1)"), "needs normal"),
    (changed("pam4", "beta", "beta[x]"), "not a function of the row"),
    (changed("sentence_lda", "alpha", "alpha[s]"), "not a function of the row"),
    (changed("hpam2", "beta", "beta[y]"), "where 'k' is 0, it can be 0 or 1"),
    # Lines
    (script(f"{TOPIC} / z >> phi >> v"), "'v' is not a variable in 'sequences'"),
    (script(f"2 >> theta >> z / {WORD}"), "a lone 1"),
    (script(f"1, m >> theta >> z / {WORD}"), "a lone 1"),
    (script(f"{TOPIC} / z, z >> phi >> w"), "already listed in this list"),
    (script(f"{TOPIC} / {'z, ' * 9}m >> phi >> w"), "the limit is 8 indices"),
    (script(f"{TOPIC} / z >> phi[m] >> w"), "not an input"),
    (changed("hpam2", "x, y >> phi", "x >> phi"), "reads 'y', which is not an input"),
    (changed("mixture", "1 >>", "w >>"), "no single value for 'z'"),
    (changed("mixture", "1 >>", "n >>"), "no single value for 'z'"),
    (changed("ett1", "y >> psi", "z >> psi"), "no single value for 'c'"),
    (changed("ett1", "gamma >> c", "gamma >> c when z >= 0"), "no single value for 'c'"),
    (changed("slda", "m >> theta", "r >> theta"), "'r' is a real number"),
    (script(f"w >> theta >> z / {WORD}"), "depends on itself"),
    (script(f"{TOPIC} when z == 0 / {WORD}"), "depends on itself: z >> z"),
    (changed("bigram", "w[n-1]", "w[n+1]"), "is written 'w[n-1]'"),
    (changed("bigram", "w[n-1]", "w[m-1]"), "is written 'w[n-1]'"),
    (changed("bigram", "w[n-1]", "w[n-0]"), "from 1 to 8"),
    (changed("sentence_lda", "z >> phi", "z[s-1] >> phi"), "output's own sequence"),
    (changed("mixture", "1 >>", "z[m-1] >>"), "must be below m"),
    (changed("atm", "x >> theta", "x[n-1] >> theta"), "earlier values cannot be an input"),
    (changed("hmm_lda", "when c > 0", "when c[n-1] > 0"), "but found '['"),
    (changed("hmm_lda", "c[n-1]", "z[n-1]"), "the next position reads it"),
    (changed("atm", "m >> a", "1 >> a"), "its only input is m"),
    (changed("atm", "m >> a", "m >> a | gamma"), "takes no prior"),
    (script(f"{TOPIC} / m >> a >> w", data="a : set(a)"), "only a hidden variable"),
    (changed("atm", "a >> x", "a >> x in a"), "'in' restricts a learned node"),
    (changed("labeled_lda", "m >> theta", "1 >> theta"), "must include m"),
    (changed("labeled_lda", "in t", "in w"), "not a set"),
    (changed("link_lda", ">> z\n", ">> z in l\n"), "links that no sequence lists"),
    (switched(f"m >> a >> z when s / {TOPIC} when !s / {WORD}", data="a : set(a)"), "must be on every line"),
    (changed("corr_lda", "m >> empirical", "1 >> empirical"), "its only input is m"),
    (changed("corr_lda", "empirical(z)", "emprical(z)"), "Did you mean 'empirical'?"),
    (changed("corr_lda", "empirical(z)", "empirical(w)"), "empirical() reads a hidden variable"),
    (changed("corr_lda", "empirical(z)", "empirical(y)"), "depends on itself"),
    (script(f"y[n-1] >> t >> z / m >> empirical(z) >> y / {WORD}", "w, z, y : m, n"), "its earlier values"),
    (changed("slda", "mean(z) >> eta | rho", "m >> empirical(z)"), "only a normal node or a regression"),
    (changed("slda", "mean(z)", "m, mean(z)"), "cannot stand here"),
    (changed("slda", ">> r\n", ">> r when m > 0\n"), "a regression is one line"),
    (changed("slda", "linear(sigma = 10)", "relation()"), "a relation regression emits links"),
    (changed("slda", "real(rating)", "labels(rating)"), "a linear regression emits a real"),
    (changed("slda", "r : m", "r : m, j"), "on the sequence m"),
    (changed("slda", "linear(sigma = 10)", "dirichlet(1)"), "needs linear"),
    (
        changed("atm", "w, x, z", "r : m\nw, x, z").replace("data:", "data:\nr : real") + "mean(x) >> e >> r",
        "mean()",
    ),
    (
        script(f"{TOPIC} / r, z >> phi >> w / mean(z) >> eta >> r", "r : m / w, z : m, n", "r : labels"),
        "response",
    ),
    (
        script(
            f"{LDA} / mean(z) >> e | o >> r / mean(z) >> f | o >> q",
            "r, q : m / w, z : m, n",
            "r : real / q : real",
        ),
        "its own prior",
    ),
    # Lines of one node
    (changed("ett1", "u >> theta | alpha", "u >> theta | delta"), "must agree on its prior"),
    (changed("ett1", "u >> theta | alpha", "u >> theta"), "must agree on its prior"),
    (changed("ett1", "u >> theta", "m, u >> theta"), "the number of indices"),
    (changed("ett1", "u >> theta | alpha", "u >> theta | alpha[u]"), "its prior's groups"),
    (changed("link_lda", "m >> theta | alpha >> y", "j >> theta | alpha >> y"), "the row's shape"),
    (changed("hmm_lda", "c >> psi | gamma", "c >> pi | delta"), "the row's shape"),
    (
        script(f"{TOPIC} in a / m >> theta | alpha >> y / z, y >> p >> w", "w, z, y : m, n", "a : set"),
        "after 'in'",
    ),
    # Selectors
    (script() + "k : { k = z; }.", "no line uses the selector"),
    (selecting("if (z) k = 1;"), "does not assign 'k'"),
    (selecting("int t; if (z) t = 1; k = t;"), "'t' has no value"),
    (selecting("k += 1;"), "'k' has no value"),
    (selecting("z = 1; k = z;"), "cannot assign to 'z'"),
    (selecting("K = 1; k = z;"), "cannot assign to 'K'"),
    (selecting("k = z + KK;"), "not a size. Did you mean 'K'?"),
    (selecting("k = z + Z;"), "'Z' is not a size"),
    (selecting("k = theta;"), "not a variable, an index or a size"),
    (selecting("k = exit(1);"), "not a function"),
    (selecting("k = min(z);"), "takes two arguments"),
    (selecting("k = z * 0.5;"), "whole number"),
    (selecting("k = 2147483648;"), "whole number"),
    (selecting("k = z - 1;"), "negative when z = 0 (with K = 4)"),
    (selecting("k = z - 1;", ranges="z : K"), "negative when z = 0"),
    (selecting("k = 6/z;"), "divides by zero when z = 0"),
    (selecting("k = z % (K - 4);"), "divides by zero"),
    (selecting("k = z * 2000000000/2000000000;"), "32-bit"),
    # Switches
    (script(f"{LDA} / m >> psi >> w"), "more than one line emits 'w'"),
    (script(f"{TOPIC}, z / {WORD}"), "more than one line emits 'z'"),
    (
        switched(f"{TOPIC} / {WORD} when s >= 0 / 1 >> psi >> w when s == 1"),
        "more than one line emits 'w' when s = 1",
    ),
    (switched(f"{TOPIC} / {WORD} when s == 0"), "no line emits 'w' when s = 1"),
    (switched(f"{TOPIC} / {WORD} when s == 0", ranges=""), "no line emits 'w' when s = 1"),
    (changed("background_lda", "S = 2", "S = 3"), "no line emits 'w' when s = 2 (with S = 3)"),
    (switched(f"{TOPIC} / {WORD} when 1/s >= 0"), "the condition divides by zero"),
    (switched(f"{TOPIC} when s / {WORD}"), "'z' is read when s = 0"),
    (
        switched(f"{TOPIC} when s / 1 >> p >> w when z && s / 1 >> q >> w when !s || !z"),
        "'z' is read when s = 0",
    ),
    (changed("slda", ">> z\n", ">> z when n > 0\n"), "in the whole document"),
    (
        script(
            f"1 >> pi >> s / {TOPIC} when s / {WORD} when s / 1 >> psi >> w when !s", "s : m / w, z : m, n"
        ),
        "'s' is a hidden variable of a sequence above",
    ),
]

GOOD = [
    switched(f"{TOPIC} when s / 1 >> p >> w when s && z / 1 >> q >> w when !s || !z"),
    switched(f"{TOPIC} when s / s, z >> phi[k] >> w / k : {{ k = s ? 1 + z : 0; }}."),
    switched(f"{TOPIC} / {WORD} when s == 0 / 1 >> p >> w when s == 1 / 1 >> q >> w when s == 2", ranges=""),
    switched(f"{TOPIC} / {WORD} when s == 0 / s >> psi[k] >> w when s > 0 / k : {{ k = s - 1; }}."),
    script(f"{TOPIC} when c / {WORD} when c / 1 >> psi >> w when !c", "c : m / w, z : m, n", "c : labels"),
    script(f"1 >> pi >> s / {TOPIC} when s / m >> t >> z when !s / {WORD}", "s : m / w, z : m, n"),
    selecting("k = z ? 6/z : 0;"),
    selecting("k = z > 0 && 6/z > 2;"),
    selecting("k = z + K - 5;", ranges="z : K"),
    selecting("k = 2 * z;", prior="beta[z]"),
    selecting("k = z;", prior="beta[j]") + "\nj : { j = z > 0; }.",
    changed("background_lda", "psi | gamma", "psi | beta"),
]


@pytest.mark.parametrize(("text", "expected"), BAD, ids=[expected for _, expected in BAD])
def test_a_bad_script_is_refused_with_its_reason_and_place(text, expected):
    with pytest.raises(ScriptError) as caught:
        read_network(text, "bad.nomm")
    assert re.search(
        rf"(?m)^bad\.nomm:\d+:\d+: error: .*{re.escape(expected)}.*\n.*\n +\^+$", str(caught.value)
    )


@pytest.mark.parametrize("text", GOOD, ids=range(len(GOOD)))
def test_a_script_close_to_a_refused_one_is_accepted(text):
    assert read_network(text).emitters("w")


def test_every_message_of_the_catalogue_is_used():
    package = Path(messages.__file__).parents[1]
    paths = [path for part in ("syntax", "network") for path in (package / part).glob("*.py")]
    source = "".join(path.read_text(encoding="utf-8") for path in paths if path.name != "messages.py")
    assert [key for key in messages.MESSAGES if f'"{key}"' not in source] == []


def test_the_scripts_of_the_reference_are_valid():
    page = (Path(__file__).parents[1] / "docs" / "language.md").read_text(encoding="utf-8")
    scripts = re.findall(r"(?s)```\n(model = .*?)```", page)
    assert scripts
    assert all(read_network(text).hidden for text in scripts)


@pytest.mark.parametrize("name", MODELS)
def test_a_shipped_model_reads_the_same_from_its_rebuilt_lines(name):
    text = shipped(name.removesuffix(".nomm"))
    network = read_network(text)
    rebuilt = "\n".join(dict.fromkeys(edge.text for edge in network.edges))
    assert network.description
    assert read_network(re.sub(r"(?m)^.*>>.*$", "", text) + rebuilt) == network


def test_lines_of_one_node_share_their_ranges():
    network = read_network(changed("ett1", "z, y : K = 20", "z : K = 20"))
    assert [edge.output for edge in network.nodes["theta"].edges] == ["z", "y"]
    assert {name: v.range for name, v in network.variables.items()} == dict(
        zip("xzwuyc", "AKVAKC", strict=True)
    )
    assert network.ranges["K"] == Range("K", 20)
    assert network.ranges["A"] == Range("A", from_data=True)
    assert (network.nodes["a"].kind, network.nodes["a"].prior, network.variables["u"].within) == (
        "given",
        None,
        "a",
    )


def test_observed_variables_that_index_one_node_share_their_labels():
    data = read_network(shipped("mmsb")).data
    assert data["i"].range == data["j"].range != data["e"].range


def test_links_index_the_rows_of_documents():
    network = read_network(shipped("citation_influence"))
    assert network.variables["x"].range == network.data["l"].range == "M"
    assert [edge.row for edge in network.nodes["theta"].edges] == [(DOCUMENT,), (Var("x"),)]


def test_a_ranges_line_ties_and_names_observed_variables():
    network = read_network(changed("polylingual", "ranges:", "ranges:\nw, v : W"))
    assert network.data["w"].range == network.data["v"].range == "W"
    assert network.ranges["W"].from_data


def test_made_up_names_give_way_to_the_users():
    network = read_network(script("m >> theta | phi_prior >> v / v >> phi >> w", "w, v : m, n"))
    assert (network.variables["v"].range, network.data["w"].range) == ("V", "W")
    assert network.nodes["phi"].prior == "phi_prior2"


def test_variables_follow_what_they_read_whatever_the_order_of_lines():
    assert list(read_network(script(f"{WORD} / {TOPIC}")).variables) == ["z", "w"]


def test_dirichlet_defaults_depend_on_whether_the_output_is_observed():
    priors = read_network(script(priors="beta = dirichlet(0.5)")).priors
    assert priors["alpha"] == Prior("alpha", "dirichlet", 0.1, "vector")
    assert priors["beta"] == Prior("beta", "dirichlet", 0.5, "scalar")


def test_other_families_fill_in_their_defaults():
    dmr = read_network(changed("dmr", "dmr(f, sigma = 1)", "dmr(f)"))
    assert dmr.priors["alpha"] == Prior("alpha", "dmr", 0.1, "vector", "f", {"sigma": 1})
    normal = read_network(changed("gaussian_lda", "kappa = 0.01, shape = 1", "mean = -2"))
    assert normal.priors["nu"].options == {"mean": -2, "kappa": 0.01, "shape": 1}


@pytest.mark.parametrize(
    ("kind", "sequence", "family"),
    [("real", "m", "linear"), ("labels", "m", "logistic"), ("links", "m, j", "relation")],
)
def test_a_regression_without_a_prior_follows_its_response(kind, sequence, family):
    network = read_network(
        script(f"{LDA} / mean(z) >> eta >> r", f"w, z : m, n / r : {sequence}", f"r : {kind}")
    )
    node = network.nodes["eta"]
    assert (node.kind, node.over, node.edges[0].row) == (family, "z", ())
    assert network.priors["eta_prior"].family == family


def test_a_group_is_an_index_of_the_row_or_a_function_of_one():
    network = script(
        f"{TOPIC.replace('alpha', 'alpha[c]')} / m, z >> phi | beta[z] >> w",
        "c : m / w, z : m, n",
        "c : labels",
    )
    nodes = read_network(network).nodes
    assert (nodes["theta"].groups, nodes["phi"].groups) == ((Group(0, Var("c")),), (Group(1),))
    assert read_network(changed("hpam1", "| beta", "| beta[l]")).nodes["phi"].groups == (Group(0, Var("l")),)


def test_an_index_means_the_place_on_the_outputs_sequence():
    assert read_network(shipped("multigrain")).edges[0].row == (DOCUMENT, Position(("m", "s")))


def test_empirical_nodes_and_sizes_per_member_are_recorded():
    node = read_network(shipped("corr_lda")).nodes["empirical_z"]
    assert (node.kind, node.over, node.edges[0].row) == ("empirical", "z", (DOCUMENT,))
    assert read_network(shipped("apt")).ranges["G"] == Range("G", per=("x", 20))


def test_an_unread_variable_with_a_default_size_stays_hidden():
    network = read_network(script(f"{TOPIC}, y / {WORD}", "w, z, y : m, n", ranges="z, y : K = 3"))
    assert [variable.name for variable in network.hidden] == ["z", "y"]
