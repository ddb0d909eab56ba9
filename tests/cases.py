"""A tiny corpus for each shipped model, and for variants that reach what its own script does not."""

from enumeration import Case, script_text


def tokens(*documents):
    """One letter a token."""
    return [list(document) for document in documents]


def sentences(*documents):
    return [tokens(*document.split()) for document in documents]


def variant(name, old, new):
    text = script_text(name)
    assert old in text
    return text.replace(old, new)


EIGHT = tokens("aab", "bc", "", "cad")
SIX = tokens("aab", "bc", "a")
FIVE = tokens("aa", "ba", "b")
FOUR = tokens("aa", "b", "a")
IDS = ["d0", "d1", "d2", "d3"]
TWO = {"K": 2}
YEAR = {"formula": "~ year"}
PATHS = {"X": 2, "Y": 2}
RATED = {"text": EIGHT, "rating": [1.5, None, 0.3, -0.4]}
PERSONAS = {"text": tokens("aa", "b", "a", "b"), "authors": tokens("p", "pq", "p", "q")}
# Topic 0 forbids b, and topic 2 leaves c at the script's value.
SEEDS = {0: {"a": 1.0, "b": 0, "c": 0.5}, 1: {"a": 0.4, "b": 0.7, "c": 1.3}, 2: {"a": 0.6, "b": 1.1}}

CASES = {
    "apt": Case("apt", {"text": FOUR, "authors": tokens("pq", "p", "q")}, {"K": 2, "G": 2}),
    "art": Case("art", {"text": SIX, "sender": list("sts"), "recipients": tokens("pq", "p", "pq")}, TWO),
    "atm": Case("atm", {"text": SIX, "authors": [{"p": 3, "q": 1}, {"q": 1}, {"p": 1, "r": 1}]}, TWO),
    "background_lda": Case("background_lda", {"text": SIX}, TWO),
    "bigram": Case("bigram", {"text": tokens("aaab", "ab", "", "bab")}, TWO),
    "citation_influence": Case(
        "citation_influence", {"id": IDS[:3], "text": FIVE, "links": [["d1", "d2"], [], ["d1"]]}, TWO
    ),
    "corr_lda": Case("corr_lda", {"text": tokens("aab", "ba", ""), "tags": tokens("tu", "t", "u")}, TWO),
    "dmr": Case("dmr", {"text": EIGHT, "year": [-1.0, 0.5, 0.0, 2.0]}, TWO, reading=YEAR),
    "ctm": Case("ctm", {"text": SIX}, {"K": 3}),
    "dynamic": Case("dynamic", {"text": EIGHT, "year": [1990, 1991, 1991, 1994]}, TWO),
    "logistic_normal": Case("logistic_normal", {"text": SIX, "year": [-1, 0.5, 2]}, {"K": 3}, reading=YEAR),
    "ett1": Case(
        "ett1", {"text": FOUR, "tags": tokens("t", "tu", ""), "authors": tokens("pq", "p", "q")}, TWO
    ),
    "gaussian_lda": Case("gaussian_lda", {"values": [[0.1, 1.3, 1.6], [1.4, 2.9], [], [1.7, 1.2, 1.2]]}, TWO),
    "hmm_lda": Case("hmm_lda", {"text": tokens("aaba", "b", "a")}, {"K": 2, "C": 2}),
    "hpam1": Case("hpam1", {"text": tokens("ab", "a")}, PATHS),
    "hpam2": Case("hpam2", {"text": FOUR}, {"X": 3, "Y": 2}),
    "labeled_lda": Case("labeled_lda", {"text": EIGHT, "tags": tokens("tu", "tuv", "t", "uv")}),
    "lda": Case("lda", {"text": SIX}, {"K": 3}),
    "link_lda": Case("link_lda", {"id": IDS[:3], "text": FIVE, "links": [["d1", "d2"], ["d2"], ["d0"]]}, TWO),
    "mixture": Case("mixture", {"text": tokens("aab", "bc", "", "cca", "a")}, {"K": 3}),
    # The last pair is an actor with itself, whose two draws share a row.
    "mmsb": Case("mmsb", {"sender": list("ppqr"), "receiver": list("qrpr"), "tie": list("yyny")}, TWO),
    "multigrain": Case("multigrain", {"text": sentences("a b", "a")}, {"T": 2, "K": 2, "L": 2}),
    "pam4": Case("pam4", {"text": FOUR}, {"X": 2, "Y": 3}),
    "pam5": Case("pam5", {"text": tokens("ab", "a")}, PATHS | TWO),
    "polylingual": Case("polylingual", {"text": FIVE, "translation": tokens("uv", "", "uu")}, TWO),
    "relational": Case("relational", {"sender": list("ppqrs"), "receiver": list("qqrrp")}, {"K": 3}),
    "rtm": Case("rtm", {"id": IDS, "text": EIGHT, "links": [["d1", "d3"], ["d0", "d2"], ["d3"], []]}, TWO),
    "seeded_lda": Case("seeded_lda", {"text": SIX}, {"K": 3}, {"beta": SEEDS}),
    "sentence_lda": Case("sentence_lda", {"text": sentences("aab b", "bc cca", "", "a")}, {"K": 3}),
    "slda": Case("slda", RATED, TWO),
    "word_label": Case("word_label", {"text": EIGHT, "tags": tokens("ttu", "uu", "", "tut")}, TWO),
    # Author p has three documents, and so two personas; q has one.
    "apt, unequal personas": Case(variant("apt", "per(20)", "per(2)"), PERSONAS, TWO),
    "hmm_lda, three classes": Case("hmm_lda", {"text": tokens("aab", "ba")}, {"K": 2, "C": 3}),
    "lda, a prior for each word": Case("lda", {"text": SIX}, {"K": 3}, vectors=True),
    "lda, more words than groups": Case("lda", {"text": tokens("ab", *"cdefghia")}, TWO),
    "slda, binary": Case(variant("slda", "linear(", "logistic("), RATED | {"rating": [1, None, 1, 0]}, TWO),
}
