"""The report: what it holds, and how it behaves in Chromium."""

import json
import os
import re
import shutil
import time

import numpy as np
import pytest

import nommc
from nommc.cli import main
from nommc.display import content, excerpts

QUICK = {"sweeps": 60, "seed": 1, "threads": 1}
MARKUP = '</script><img src=x onerror="document.title=1"> & $x$'
THEMES = [
    "The Cat and the dog, a horse; common common common sheep.",
    "Iron, zinc and common tin: common copper.",
]
PAPERS = {
    "id": [f"paper{n}" for n in range(24)],
    "text": [f"{THEMES[n % 2]} <b>" for n in range(24)],
    "title": [f"{MARKUP} {n}" for n in range(24)],
    "authors": [["Ann", "Cy"] if n % 2 else [MARKUP] for n in range(24)],
    "tags": [["metals" if n % 2 else "animals"] for n in range(24)],
    "year": [2000 + n for n in range(24)],
    "kind": ["ab"[n % 2] for n in range(24)],
    "rating": [n % 2 for n in range(24)],
}


@pytest.fixture(scope="module")
def fit():
    return nommc.compile("ett1").fit(PAPERS, K=2, learn=False, **QUICK)


def held(fit, folder, *data, **options):
    fit.report(folder / "run.html", *data, **options)
    return json.loads(re.search(r'id="data">(.*?)</script>', (folder / "run.html").read_text("utf-8"))[1])


def topic_of(fit, term):
    return int(fit.estimate("phi")[:, fit.labels("w").index(term)].argmax())


def test_terms_members_and_words_agree_with_the_fit(fit, tmp_path):
    page, metals = held(fit, tmp_path, PAPERS, by=["kind"]), topic_of(fit, "zinc")
    topics, tags, authors = (group["items"] for group in page["groups"])
    for topic, top in fit.top_terms(4).groupby("topic"):
        shown = [(page["vocabulary"][term][0], count) for term, count, _ in topics[topic]["terms"][:4]]
        assert shown == list(zip(top["term"], top["count"], strict=True))
    assert {each["label"]: each["links"]["0"][0][0] for each in tags} == {
        "metals": metals,
        "animals": 1 - metals,
    }
    assert sorted(each["size"] for each in authors) == sorted(np.bincount(fit.state("x")))
    quoted = page["documents"][topics[metals]["documents"][0]]
    number = PAPERS["id"].index(quoted["id"])
    assert "".join(quoted["words"]) == PAPERS["text"][number] and number % 2
    own = fit.state("z")[slice(*fit.corpus.offsets["m", "n"][number : number + 2])]
    assert [topic for topic in quoted["assigned"] if topic >= 0] == list(own)
    (low,), (high,) = page["trends"][0]["values"][str(metals)]
    assert page["trends"][0]["points"] == ["a", "b"] and low < 0.3 < 0.7 < high


def test_the_page_keeps_to_its_bounds_and_can_leave_documents_out(fit, tmp_path, monkeypatch):
    assert held(fit, tmp_path, PAPERS, documents=0)["documents"] == []
    monkeypatch.setattr(content, "MOST_QUOTED", 4)
    monkeypatch.setattr(content, "MOST_MEMBERS", 2)
    monkeypatch.setattr(excerpts, "ALL_TOKENS", 8)
    page = held(fit, tmp_path)
    assert [len(each["words"]) for each in page["documents"] if "words" in each] == [2] * 4
    assert (len(page["groups"][2]["items"]), page["groups"][2]["total"]) == (2, 3)


def test_data_that_was_not_fitted_is_noticed_or_refused(fit, tmp_path, capsys):
    (notice,) = fit.report(tmp_path / "run.html", PAPERS | {"text": ["other words"] * 24})
    assert "Is this the data that was fitted" in notice
    with pytest.raises(nommc.DataError, match="no column 'month'"):
        fit.report(tmp_path / "run.html", PAPERS, by="month")
    fit.save(saved := str(tmp_path / "fit.nommc"))
    assert [main(["report", saved, *more]) for more in ([], ["-o", saved], ["--by", "year"])] == [0, 2, 1]
    assert capsys.readouterr().out.strip() == str(tmp_path / "fit.html")


@pytest.fixture(scope="module")
def browser():
    program, driver = shutil.which("chromium") or shutil.which("google-chrome"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs chromium and chromedriver on the PATH")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    for flag in [*flags.split(), "disable-component-update", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.add_argument("--window-size=1300,900")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def find(browser, selector):
    return browser.find_element("css selector", selector)


def read(browser, selector):
    return browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
    )


def visit(browser, address):
    browser.execute_script("history.pushState(null, '', arguments[0]); route()", address)
    assert not read(browser, "img") and not browser.get_log("browser")
    page = browser.execute_script("return document.getElementById('view').innerHTML")
    assert not re.search(r"NaN|undefined|Infinity|\[object", page)
    return find(browser, "#view").get_attribute("textContent")


def test_the_slider_search_and_members_work_and_text_stays_text(browser, fit, tmp_path):
    fit.report(tmp_path / "run.html", PAPERS, heading=MARKUP)
    browser.get((tmp_path / "run.html").as_uri())
    animals = topic_of(fit, "cat")
    assert MARKUP in visit(browser, f"#item/0/{animals}") and browser.title == MARKUP
    assert read(browser, "#tabs a") == ["Topics", "tags", "authors", "Model"]
    assert read(browser, ".terms .clip")[0] == "common" and "Cat" in read(browser, "mark.lit")
    find(browser, "#relevance").send_keys("\ue011")  # the Home key
    assert read(browser, "output") == ["λ = 0.00"] and read(browser, ".terms .clip").index("common") > 3
    find(browser, "#search").send_keys("SHEE")
    assert read(browser, ".columns .card .row:first-of-type > .clip")[1:] == ["animals", MARKUP]
    assert "Nothing on this page" in visit(browser, "#search/qqq")
    assert "Documents in common" in visit(browser, "#item/2")
    assert "Convergence" in visit(browser, "#model") and len(read(browser, "#view math")) > 4
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_a_name_typed_in_the_page_outlasts_a_reload_and_reaches_the_fit(browser, fit, tmp_path):
    name = '=Rocks, "é" <i>'
    fit.save(tmp_path / "run.nommc")
    fit.report(tmp_path / "run.html")
    browser.get((tmp_path / "run.html").as_uri() + "#item/0/1")
    find(browser, "#name").send_keys(name)
    browser.refresh()
    assert read(browser, ".entry.current b") == [name]
    browser.execute_cdp_cmd(
        "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)}
    )
    find(browser, "#download").click()
    deadline = time.monotonic() + 30
    while not (tmp_path / "names.csv").exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert main(["name", str(tmp_path / "run.nommc"), "--from", str(tmp_path / "names.csv")]) == 0
    named = nommc.load(tmp_path / "run.nommc")
    assert named.names() == {1: name}
    named.report(tmp_path / "run.html")
    browser.refresh()
    assert read(browser, ".entry.current b") == [name] and not find(browser, "#unsaved").is_displayed()


@pytest.mark.parametrize(
    ("model", "options", "tab", "expected"),
    [
        ("hpam2", {"X": 3, "Y": 2}, "#hierarchy", "From level x to topics"),
        ("dmr", {"K": 2, "formula": "~ kind + year"}, "#effects", "95% interval"),
        ("slda", {"K": 2}, "#effects", "linear regression"),
        ("gaussian_lda", {"K": 2}, "#item/0", "Mean and standard deviation"),
    ],
)
def test_the_page_has_what_the_network_has(browser, tmp_path, model, options, tab, expected):
    data = PAPERS | {"values": [[n % 2, n % 2 + 0.1] for n in range(24)]}
    page = held(nommc.compile(model).fit(data, **options, **QUICK), tmp_path, samples=4)
    browser.get((tmp_path / "run.html").as_uri())
    assert expected in visit(browser, tab)
    for part, key in (("item", "groups"), ("effects", "trends")):
        assert all(visit(browser, f"#{part}/{number}") for number in range(len(page[key])))


def test_the_page_does_not_say_where_the_data_are_kept(tmp_path):
    source, page = tmp_path / "private folder" / "papers.txt", tmp_path / "run.html"
    source.parent.mkdir()
    source.write_text("\n".join(PAPERS["text"]))
    nommc.compile("lda").fit(source, K=2, **QUICK).report(page, source)
    assert "private folder" not in page.read_text()
