"""The page as a reader meets it, in a real browser."""

import itertools
import re
from urllib.parse import unquote

import pytest
from selenium.webdriver.support.wait import WebDriverWait

from support.browser import IS_INSTALLED, offline_browser
from support.every_state import FAILURE, record, write_every_state
from support.jobs import publish
from support.records import make_record

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(not IS_INSTALLED, reason="needs chromium and chromedriver on PATH"),
]
FAMILIES = ["custom", "dense", "hlo", "inference", "rgb", "training"]
BOX = "const b = arguments[0].getBoundingClientRect(); return [b.left, b.top, b.right, b.bottom]"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    store, history = write_every_state(tmp_path_factory.mktemp("page"))
    publish(store, history)
    with offline_browser() as browser:
        yield Page(browser, store)


@pytest.fixture
def page(site):
    site.open()
    yield site
    assert site.browser.get_log("browser") == []


class Page:
    def __init__(self, browser, store):
        self.browser, self.store, self.run = browser, store, browser.execute_script

    def open(self, width=1280, scheme="light", file=None):
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 500}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
        self.browser.get("about:blank")
        self.browser.get((file or self.store.root / "report.html").as_uri())

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def text(self, selector):
        return "\n".join(
            self.run("return arguments[0].innerText", one) for one in self.all(selector)
        )

    def follow(self, link):
        self.run("arguments[0].scrollIntoView({block: 'center'})", link)
        link.click()

    def shown_cells(self):
        return [one.text for one in self.all("#cells tr:not([hidden]) td:first-child")]

    def is_on_screen(self, element):
        left, top, right, bottom = self.run(BOX, element)
        return left >= 0 and top >= -1 and right <= self.run("return innerWidth") and bottom <= 801

    def until(self, condition):
        WebDriverWait(self.browser, 30, 0.05).until(lambda _: condition())


def test_the_first_screen_gives_each_familys_answer_and_why_the_verdict_fails(page):
    findings = page.all(".lead .finding")
    assert [one.text.split()[0].strip(",:") for one in findings] == FAMILIES
    assert all(map(page.is_on_screen, [*findings, *page.all(".lead .verdict")]))
    lead = page.text(".lead")
    assert (
        "new is better than old on 1 of 1 compared benchmark(s). parse, wall_time: -63.6% (5 seeds"
        in lead
    )
    assert "Training runs at 51% of what the model could do (" in lead
    assert re.search(
        r"Fail: of 4 checked rows, 4 failed.* dense: variation failed for \S+: throughput varies",
        lead,
    )
    assert "rgb is not complete: 1 failed, 2 missing" in lead


def test_the_menu_leads_to_each_familys_answer_and_takes_the_focus(page):
    for family in FAMILIES:
        page.follow(page.browser.find_element("css selector", f"nav a[href='#answer-{family}']"))
        assert page.is_on_screen(page.all(f"#answer-{family} .finding")[0])
        assert page.run("return document.activeElement.id") == f"answer-{family}"


def test_diagnostic_is_explained_once_and_only_what_differs_is_marked(page):
    assert re.search(r"diagnostic \(dirty tree.*take them as a guide", page.text(".lead"))
    assert "diagnostic" not in page.text("#family-rgb table, #family-training, .finding")
    assert [one.text for one in page.all("#family-inference td .mark")] == ["valid"] * 2


def test_a_ratio_follows_from_the_figures_beside_it(page):
    rows = [line.split("\t") for line in page.text("#family-rgb section table").splitlines()[1:]]
    (best, _), (other, share) = ((float(row[1]), float(row[2].strip("×"))) for row in rows)
    assert other / best == pytest.approx(share, abs=0.006)
    [before, after] = re.search(
        r"-63.6%.*about ([\d.]+) ms → (\d+) µs", page.text("#family-custom")
    ).groups()
    assert float(after) / float(before) / 1e3 == pytest.approx(0.364, abs=0.002)
    answer = page.text("#answer-inference")
    lead = float(re.search(r"batch 1: onnxruntime_int8 is fastest, at ([\d.]+)×", answer)[1])
    rates = [float(one.text) for one in page.all("#family-inference section td:nth-child(4)")]
    assert rates[0] / rates[1] == pytest.approx(lead, abs=0.01)


def test_no_row_is_called_faster_unless_its_interval_says_so(page):
    [row] = (
        line for line in page.text("#family-rgb table").splitlines() if re.match("a\tb\t", line)
    )
    assert re.search(r"no clear lead\t[\d.]+× \(0\.", row) and "Faster" not in page.text(
        "#family-rgb"
    )


def test_not_assessed_has_its_reason(page):
    marks = page.all("#family-rgb td.assessed details")
    assert marks and all("as the test says" in one.get_attribute("textContent") for one in marks)


def test_a_quantised_rows_loss_stands_beside_its_gain_and_a_wrong_row_is_not_ranked(page):
    answer = page.text("#answer-inference")
    assert "onnxruntime_int8 at batch 1 fits, with 203 samples/s (201–205)" in answer
    assert "It is quantised, and it loses 0.11% (0.0057% to 0.53%) of top classes" in answer
    assert "The fastest with no loss is onnxruntime, at 0.51× the leader's speed" in answer
    assert "not ranked: openvino" in answer and "openvino is" not in answer
    assert "load('onnxruntime_int8')" in page.text("#family-inference pre")
    assert "load('openvino')" not in page.browser.page_source.replace("&#39;", "'")


def test_a_filter_searches_only_what_is_shown(page):
    page.all("#verdict ~ details input")[0].send_keys("failed")
    assert [one.text for one in page.all("#verdict ~ details tr:not([hidden]) td b")] == [
        "failed"
    ] * 4


def test_trends_studies_and_gpu_columns_are_shown(page):
    assert "throughput: -19.9% at run 6" in page.text("#trends ~ .scroll")
    assert "torch first answers after 148 ms (140 to 155 in 2 launches)" in page.text(
        "#answer-dense"
    )
    assert re.search(r"GPU MiB.*\n.*\t700\t", page.text("#family-rgb details table"))


def test_a_figure_opens_its_own_cells_and_back_returns_to_its_link(page):
    recipe = page.browser.find_element("xpath", "//*[@id='answer-rgb']//a[.='Blur']")
    whole = page.all("#family-rgb section table a")[0]
    for link, expected in ((recipe, {"a/Blur", "b/Blur"}), (whole, {"a/Blur", "a/Flip"})):
        page.follow(link)
        assert {"/".join(path.split("/")[1:3]) for path in page.shown_cells()} == expected
        assert page.run("return document.activeElement.parentNode.id") == "cells"
    page.browser.back()
    page.until(lambda: page.browser.switch_to.active_element == whole)
    assert page.is_on_screen(whole) and "*/Blur" in unquote(page.browser.current_url)
    page.browser.back()
    page.until(lambda: page.browser.switch_to.active_element == recipe)
    assert page.is_on_screen(recipe)


def test_on_a_phone_no_reason_change_or_plot_lies_out_of_sight(page):
    page.open(390)
    page.follow(page.browser.find_element("link text", "1 failed"))
    assert FAILURE in page.text("#cells tr:not([hidden])")
    for part in page.all(".cards tr:not([hidden]) td, .prose.failed, .plot > div"):
        assert page.run(BOX, part)[2] <= 390, part.text
    assert page.run("return document.documentElement.scrollWidth") == 390
    speed = page.all("#family-dense td:nth-child(4)")[0]  # cut short, it would read as another
    assert "," in speed.text and page.run(BOX, speed)[2] <= 380
    page.until(lambda: all(box.get_property("scrollWidth") <= 390 for box in page.all(".scroll")))
    page.follow(page.all(".enlarge")[0])
    assert page.run(BOX, page.all(".plot > div")[0])[2] > 700


def test_on_a_wide_screen_a_pairs_command_is_in_sight(page):
    page.open(1920)
    page.follow(page.all("#family-custom table a")[0])
    assert (
        page.run(
            "const [box] = arguments; return box.scrollWidth - box.clientWidth",
            page.all("#cells .scroll")[0],
        )
        == 0
    )
    assert page.is_on_screen(page.all("#cells tr:not([hidden]) .command")[0])


def test_each_point_has_its_own_label_and_none_covers_another(page, tmp_path):
    store = type(page.store)(tmp_path)
    for name, batch in itertools.product(("torch", "jax"), (1, 2, 4)):
        store.add(
            record(
                "dense",
                name,
                "infer-fp32",
                1,
                100 + batch,
                batch=batch,
                memory=500 + batch % 4,
            )
        )
    publish(store)
    page.open(file=tmp_path / "report.html")
    [plot] = page.all("[aria-label^='Throughput against memory']")
    page.run("arguments[0].scrollIntoView()", plot)
    labels = plot.find_elements("xpath", ".//*[local-name()='text'][contains(., ', batch ')]")
    boxes = [page.run(BOX, one) for one in labels]
    assert len(boxes) == 6
    for (left, top, right, bottom), other in itertools.combinations(boxes, 2):
        assert min(right - other[0], other[2] - left, bottom - other[1], other[3] - top) < 3


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_page_follows_the_readers_mode_and_all_its_text_is_clear(page, scheme):
    def luminance(colour):
        parts = (int(part) / 255 for part in re.findall(r"\d+", colour)[:3])
        linear = (c / 12.92 if c < 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts)
        return sum(c * weight for c, weight in zip(linear, (0.2126, 0.7152, 0.0722), strict=True))

    page.open(scheme=scheme)
    styles = """const found = [...document.querySelectorAll(arguments[0])];
        return [...new Set(found.map((one) => getComputedStyle(one)[arguments[1]]))]"""
    grounds = page.run(styles, "body, .lead", "backgroundColor")
    grounds += page.run(styles, ".plot [id='patch_1'] path", "fill")
    assert {luminance(ground) < 0.1 for ground in grounds} == {scheme == "dark"}
    inks = page.run(styles, "p, td, a, summary", "color") + page.run(styles, ".plot text", "fill")
    for pair in itertools.product(inks, grounds):
        darker, lighter = sorted(map(luminance, pair))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair


def test_a_stale_verdict_does_not_lead(page, tmp_path):
    store, _ = write_every_state(tmp_path)
    store.add(make_record(seed=9))
    publish(store)
    page.open(file=store.root / "report.html")
    assert "is not about these results" in page.text(".lead") and "Fail:" not in page.text(".lead")
