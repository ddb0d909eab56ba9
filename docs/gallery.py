"""Writes gallery.md, beside this file, from the shipped scripts. Run it after changing one."""

from pathlib import Path

import nommc

CREDITS = {
    "apt": "Mimno and McCallum (2007)",
    "art": "McCallum, Corrada-Emmanuel and Wang (2005)",
    "atm": "Rosen-Zvi, Griffiths, Steyvers and Smyth (2004)",
    "background_lda": "Chemudugunta, Smyth and Steyvers (2006), without their special words",
    "bigram": "Wallach (2006)",
    "citation_influence": "Dietz, Bickel and Scheffer (2007), with one mixture of topics a document",
    "corr_lda": "Blei and Jordan (2003), with words in the place of image regions",
    "ctm": "Blei and Lafferty (2007)",
    "dmr": "Mimno and McCallum (2008)",
    "dynamic": "Mimno (2012), after Blei and Lafferty (2006), with topics whose words do not change",
    "ett1": "Heinrich (2011)",
    "gaussian_lda": "the Gaussian topics of Blei and Jordan (2003), in one dimension",
    "hmm_lda": "Griffiths, Steyvers, Blei and Tenenbaum (2004)",
    "hpam1": "Mimno, Li and McCallum (2007)",
    "hpam2": "Mimno, Li and McCallum (2007), as Heinrich writes it",
    "labeled_lda": "Ramage, Hall, Nallapati and Manning (2009)",
    "lda": "Blei, Ng and Jordan (2003), with the sampler of Griffiths and Steyvers (2004)",
    "link_lda": "Erosheva, Fienberg and Lafferty (2004)",
    "logistic_normal": "Mimno, Wallach and McCallum (2008)",
    "mixture": "Nigam, McCallum, Thrun and Mitchell (2000)",
    "mmsb": "Airoldi, Blei, Fienberg and Xing (2008)",
    "multigrain": "Titov and McDonald (2008)",
    "pam4": "Li and McCallum (2006)",
    "pam5": "Li and McCallum (2006), with one more level",
    "polylingual": "Mimno, Wallach, Naradowsky, Smith and McCallum (2009)",
    "relational": "Sinkkonen, Parkkinen, Aukia and Kaski (2008)",
    "rtm": "Chang and Blei (2009)",
    "seeded_lda": "Lu, Ott, Cardie and Tsou (2011)",
    "sentence_lda": "Jo and Oh (2011)",
    "slda": "Blei and McAuliffe (2007)",
    "word_label": "the structure E3 of Heinrich's typology",
}
INTRODUCTION = """# Gallery

Each shipped model, with the conditionals that nommc derives from its script. `nommc models NAME` prints a
script to edit, and `nommc explain NAME` adds its sampling plan. `python docs/gallery.py` writes this page.

`n_phi[z,w]` is a count, and `n_phi[z]` its row's total. A bracket like `[s == 1]` is 1 if it holds and
otherwise 0. Factors that are the same for all candidates are left out.
"""


def section(name: str) -> str:
    model = nommc.compile(name)
    derivation = model.explain().split("\n\n", 1)[1].split("\n\nPlan")[0]
    return f"## {name}\n\nAfter {CREDITS[name]}.\n\n```\n{model.script}```\n\n```\n{derivation}\n```\n"


def page() -> str:
    contents = ", ".join(f"[{name}](#{name})" for name in nommc.shipped()) + "\n"
    return "\n".join([INTRODUCTION, contents, *map(section, nommc.shipped())])


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), "utf-8")
