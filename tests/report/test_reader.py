"""What a new reader does with a page, in a real browser."""

import base64
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from selenium.webdriver.support.wait import WebDriverWait

from cellbench.analysis.results import load_family
from cellbench.core.verdict import Check, Verdict
from cellbench.report.verdict import withdraw_verdict, write_verdict
from cellbench.storage.store import Store
from support import jobs
from support.browser import IS_INSTALLED, offline_browser
from support.every_state import FAILURE, RELEASED, write_every_state
from support.project import TINY
from support.trials import tuned, waiting

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(not IS_INSTALLED, reason="needs chromium and chromedriver on PATH"),
]
PAIR = "custom/old..new"
OLD, NEW, CULPRIT = "a" * 12, "b" * 12, "c" * 40
COLUMN = """return [...arguments[0].querySelectorAll("tr:not([hidden])")].slice(1)
    .map((row) => row.cells[arguments[1]].textContent.trim())"""
OUT_OF_SIGHT = """return [...document.querySelectorAll("table:not(.outputs) td")]
    .filter((cell) => cell.getBoundingClientRect().right > innerWidth).length"""


class Reader:
    def __init__(self, browser):
        self.browser = browser

    def open(self, store, width=1280):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 500}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.browser.get("about:blank")
        self.browser.get((store.root / "report.html").absolute().as_uri())
        assert self.browser.get_log("browser") == []

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def unfold(self):
        self.browser.execute_script(
            "for (const one of document.querySelectorAll('details')) one.open = true"
        )

    def sorted_by(self, table, heading, column):
        button = table.find_element("xpath", f".//button[.='{heading}']")
        self.browser.execute_script("arguments[0].click()", button)
        return self.browser.execute_script(COLUMN, table, column)

    def cells_behind(self, link):
        self.browser.execute_script("arguments[0].click()", link)
        return self.browser.execute_script(COLUMN, self.find("#cells table"), 0)

    def copied(self):
        """By the first button."""
        self.browser.set_permissions("clipboard-read", "granted")
        self.find("button.copy").click()
        WebDriverWait(self.browser, 30, 0.05).until(lambda _: self.find(".copy").text == "Copied")
        return self.browser.execute_script("return navigator.clipboard.readText()")


@pytest.fixture(scope="module")
def reader():
    with offline_browser() as browser:
        yield Reader(browser)


def timed(title, outcome, ratio, before_ms, **more):
    figures = {"ratio": ratio, "low": ratio * 0.9, "high": ratio * 1.1, "seeds": 3, "unit": "ms"}
    figures |= {"baseline": before_ms, "value": before_ms * ratio, **more}
    return Check(f"{PAIR}/{title}/batch1", "wall_time", outcome, "why", [], figures, title=title)


def two_commits(*checks):
    """With a pair of five seeds, as a released run stored it."""
    shutil.copytree(RELEASED / "custom", (store := Store(Path("results"))).root / "custom")
    sides = {"before": f"{OLD} (Old)", "after": f"{NEW} (New <b>)", "remarks": []}
    sides |= {"project": "shelf", "flags": ["-k", "a or b"]}
    verdict = Verdict([*checks, Check(PAIR, "commits", "note", "", figures=sides)])
    write_verdict(replace(verdict, fingerprint=store.fingerprint()), store.verdict_path)
    jobs.publish(store)
    return store


def test_two_commits_are_named_and_their_changes_sort_by_size(reader):
    store = two_commits(
        timed("parse", "regression", 1.2, 0.9),
        timed("a b", "regression", 3, 0.0004),
        timed("much", "improvement", 0.1, 1500),
        timed("little", "improvement", 0.8, 2),
    )
    reader.open(store)
    title = f"shelf: {OLD} (Old) → {NEW} (New <b>), with -k 'a or b'"
    assert reader.browser.title == reader.find("h1").text == title
    table = reader.find(".answer table")
    assert reader.sorted_by(table, "Change", 3) == ["-90.0%", "-20.0%", "+20.0%", "+200.0%"]
    assert reader.sorted_by(table, "Before", 4) == ["400 ns", "900 µs", "2 ms", "1,500 ms"]
    checks = reader.find("#verdict ~ details table")
    assert reader.sorted_by(checks, "Change", 3)[:4] == ["-90.0%", "-20.0%", "+20.0%", "+200.0%"]
    assert reader.copied() == f"cellbench bisect {OLD} {NEW} -k 'a or b'"
    assert reader.sorted_by(table, "Interval", 6)[-1] == "+170.0% to +230.0%"
    assert "--accept parse 'a b'" in reader.find(".answer").text

    # Its figure rests on three of the five seeds.
    paths = reader.cells_behind(checks.find_element("link text", "parse"))
    assert paths == [f"{PAIR}/parse/seed{seed}/batch1.json" for seed in (1, 2, 3)]
    assert reader.find("#cells output").text == "3 of 5 cells"

    withdraw_verdict(store)
    reader.open(store)
    assert reader.find(".answer p").text.startswith("There is no verdict")


def test_a_bisection_leads_with_its_commit(reader):
    slower = timed("parse", "regression", 2, 1)
    words = f"parse: {CULPRIT[:12]} (Sort twice) costs +100%"
    found = Check(slower.benchmark, "culprit", "note", words, figures={"commit": CULPRIT})
    reader.open(two_commits(slower, found))
    assert reader.find(".answer").text.startswith(words)
    assert reader.copied() == f"git show {CULPRIT[:12]}"


@pytest.mark.parametrize(
    ("figures", "remedy"), [({"is_open": True}, "More seeds would"), (None, "Mend that")]
)
def test_an_unconfirmed_verdict_says_what_would_decide_it(reader, figures, remedy):
    check = timed("parse", "unconfirmed", 1.04, 1, is_open=True)
    reader.open(two_commits(check if figures else replace(check, figures={})))
    assert re.findall("More seeds would|Mend that", reader.find(".answer").text) == [remedy]


def test_a_page_of_every_family_and_state(reader, tmp_path):
    store, history = write_every_state(tmp_path)
    jobs.publish(store, history)
    reader.open(store)
    assert reader.browser.title.startswith("Benchmarks of custom, dense, hlo")
    lead = reader.find(".answer").text
    assert "Fail: of 4 checked rows, 4 failed. dense: variation failed for" in lead
    assert "on 1 of 1 compared benchmark(s)" in lead and "1 failed, 2 missing cell(s)" in lead
    assert reader.find("#trends ~ .plot svg") and "run 6" in reader.find("#trends ~ .scroll").text
    assert reader.find("#answer-training h2").text.startswith("Training with python train.py")
    assert reader.find("#answer-inference h2").text.startswith("Serving net, on ")

    reader.unfold()
    pipelines = reader.find("#family-rgb").get_attribute("textContent")
    assert "GPU MiB" in pipelines and FAILURE in pipelines
    serving = reader.find("#family-inference").get_attribute("textContent")
    assert "973" in serving and "441" not in serving  # mapped weights count in the first alone
    assert reader.find("body").get_attribute("textContent").count("package7 1.0") == 1

    reader.find("#cells input").send_keys("rgb/*/Flip/")
    rates = reader.sorted_by(reader.find("#cells table"), "Reading", 2)
    assert rates == [f"{rate} samples/s" for rate in (100, 101, 103, 300, 305, 310)]
    reader.find("#cells input").clear()
    reader.find("#cells input").send_keys("custom/")
    changes = reader.sorted_by(reader.find("#cells table"), "Reading", 2)
    ratios = [one.ratios["wall_time"] for one in load_family(store, "custom").records]
    assert changes == [f"{ratio - 1:+.1%}" for ratio in sorted(ratios, reverse=True)]

    reader.open(store, width=390)
    reader.unfold()
    for table in reader.browser.find_elements("css selector", ".scroll.long"):
        reader.browser.execute_script("arguments[0].style.contentVisibility = 'visible'", table)
    WebDriverWait(reader.browser, 30, 0.05).until(lambda b: not b.execute_script(OUT_OF_SIGHT))
    assert reader.find("#family-inference td[data-label='memory MiB']").text == "973"
    assert reader.browser.execute_script("return document.documentElement.scrollWidth") == 390


def test_feeds_words_table_and_bars_have_the_same_figures(reader):
    """The script's fresh starts are slower than its first, and workers take no memory."""
    starts = iter([80, 80])  # together, and the loader alone

    def rate_of(settings):
        return waiting(settings) if settings["num_workers"] else next(starts, 50)

    stack = {"frames": [["decoding", "", 0, 0]], "stacks": [[0]], "counts": [9]}
    tuned(rate_of, worker_mib=0, profile=stack)
    jobs.publish(store := Store(Path("results")))
    reader.open(store)
    page = reader.find("body").text
    assert "runs at 20% of what" in page and re.search(r"Together 80\s+1 ", page)
    assert "8.00× as fast" in page and "They take no more memory" in page
    gains = reader.find("h3 ~ .scroll table")
    assert reader.browser.execute_script(COLUMN, gains, 1) == ["1.00×", *["8.00×"] * 3]
    as_it_is, advised, *_ = gains.find_elements("css selector", ".gauge span")
    assert advised.rect["width"] == pytest.approx(8 * as_it_is.rect["width"], rel=0.05)
    assert reader.copied() == "DataLoader(..., num_workers=7)"
    together = reader.browser.find_element("link text", "Together")
    assert reader.cells_behind(together) == ["training/together/mine/seed1/batch1.json"]
    address = reader.find("a[download]").get_attribute("href")
    profile = json.loads(base64.b64decode(address.removeprefix("data:application/json;base64,")))
    assert profile["profiles"][0]["weights"] == [9]


def test_a_rows_code_has_the_pages_width_and_is_copied_whole(reader):
    jobs.write("my.yaml", json.dumps(TINY))
    jobs.measure()
    jobs.publish(store := Store(Path("results")))
    for width, least_letters in ((390, 45), (1280, 100)):
        reader.open(store, width)
        reader.unfold()
        for code in reader.browser.find_elements("css selector", "pre"):
            letter_px = 0.6 * float(code.value_of_css_property("font-size").removesuffix("px"))
            assert code.rect["width"] / letter_px > least_letters
            assert code.get_property("scrollWidth") <= code.get_property("clientWidth")
    assert reader.browser.title == "Loading 6 images from the generated sample"
    assert "def make_loader" in (copied := reader.copied()) and compile(copied, "loader", "exec")
