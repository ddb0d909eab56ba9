"""What `explain` prints, for a few models whose conditionals are in the literature."""

import pytest

import nommc

UNSIZED = """
model = HPAM2
sequences:
  w, x, y : m, n
network:
  m >> theta | alpha >> x
  m,x >> thetax | alphax[x] >> y
  x,y >> phi[k] >> w
  k : {
    if (x==0) { k = 0; }
    else if (y==0) k = 1 + x;
    else k = 1 + X + y;
  }.
"""
Q_PRODUCTS = {
    "lda": "q(m, z) q(z, w)",
    "ett1": "a[m,x] q(x, z ⊕ y) q(z, w) q(y, c)",
    "hpam2": "q(m, x) q((m,x), y) q(k, w)",
    "mmsb": "q(i ⊕ j, z ⊕ y) q((z,y), e)",
    "background_lda": "q(m, s) q(m, z)^[s == 1] q(1, w)^[s == 0] q(z, w)^[s == 1]",
}
CONDITIONALS = {
    "lda": ["(n_theta[m,z] + alpha[z])", "(n_phi[z,w] + beta) / (n_phi[z] + V beta)"],
    "mixture": ["(n_theta[z] + alpha[z])", "Π[n] (n_phi[z,w] + beta) / (n_phi[z] + V beta)"],
    "pam4": [
        "(n_theta[m,x] + alpha[x])",
        "(n_thetax[m,x,y] + alphax[x,y]) / (n_thetax[m,x] + Σ alphax[x,·])",
        "(n_phi[y,w] + beta) / (n_phi[y] + V beta)",
    ],
    "relational": [
        "(n_theta[z] + alpha[z])",
        "(n_phi[z,i] + beta) / (n_phi[z] + I beta)",
        "(n_phi[z,j] + beta + [i = j]) / (n_phi[z] + I beta + 1)",
    ],
}


@pytest.mark.parametrize("name", Q_PRODUCTS)
def test_the_q_product(name):
    assert nommc.compile(name).explain().split("∝ ")[1].splitlines()[0] == Q_PRODUCTS[name]


@pytest.mark.parametrize("name", CONDITIONALS)
def test_the_full_conditional(name):
    text = nommc.compile(name).explain().split("∝ ")[2].split("\n  Counts")[0]
    assert [line.lstrip(" ·") for line in text.splitlines()] == CONDITIONALS[name]


def test_latex_has_the_same_product():
    assert r"a_{m,x} \, q(x, z \oplus y) \, q(z, w) \, q(y, c)" in nommc.compile("ett1").explain(latex=True)


def test_names_stay_text_in_latex():
    latex = nommc.compile(UNSIZED.replace("HPAM2", "my_model").replace("thetax", "sub_topics")).explain(True)
    assert r"my\_model" in latex and r"sub\_topics" in latex and "sub_topics" not in latex


def test_sizes_without_values_are_symbols_in_explain_and_errors_in_fit():
    model = nommc.compile(UNSIZED)
    assert "\nPlan\n" in model.explain() and "operations" not in model.explain()
    assert "1 + X + y" in model.explain() and "48" not in model.explain()
    assert "Plan for X = 2, Y = 3" in model.explain(X=2, Y=3)
    with pytest.raises(nommc.ScriptError, match=r"(?s)X has no value.*Y has no value"):
        model.fit(["cat dog"])
    assert model.fit(["cat dog"], X=2, Y=3, sweeps=1).estimate("phi").shape == (6, 2)
