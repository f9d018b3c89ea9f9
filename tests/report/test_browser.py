import re

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

from support.browser import IS_INSTALLED, offline_browser
from support.jobs import publish
from support.reports import FAILED, HOSTILE, MISSING, write_full_matrix

pytestmark = pytest.mark.skipif(not IS_INSTALLED, reason="needs chromium and chromedriver on PATH")
SHOWN = """return [...arguments[0].querySelectorAll("tr:not([hidden])")].slice(1)
    .map((row) => [...row.cells].map((cell) => cell.textContent.trim()))"""


@pytest.mark.heavy
def test_a_full_matrix_opens_offline_sorts_filters_and_leads_to_a_cell(tmp_path):
    publish(write_full_matrix(tmp_path))
    assert (tmp_path / "report.html").stat().st_size < 10e6
    with offline_browser() as browser:
        browser.get((tmp_path / "report.html").as_uri())
        the_first_screen_answers(browser)
        tables_sort_and_filter(browser)
        figures_lead_to_their_cells(browser)
        it_fits_a_phone(browser)
        assert browser.execute_script("return performance.getEntriesByType('resource')") == []
        assert browser.get_log("browser") == []


def the_first_screen_answers(browser):
    answer = browser.find_element("css selector", ".answer")
    assert answer.rect["y"] + answer.rect["height"] < 750
    assert "Of 57 recipes with rivals, torchvision_gpu is fastest on 57" in answer.text
    assert "3 of 1366 measurements are diagnostic" in answer.text and HOSTILE in answer.text
    ranking = browser.find_element("css selector", "#family-rgb section")
    assert re.search(r"kornia_gpu \S+ 0.8[78]×", ranking.text)  # 7 ÷ 8
    assert "device: cpu, on 2 cores of Some CPU" in ranking.text


def tables_sort_and_filter(browser):
    rows = browser.find_element("xpath", "//details[summary='All rows']")
    rows.find_element("tag name", "summary").click()

    def sort_by(heading):
        rows.find_element("xpath", f".//button[.='{heading}']").click()
        return browser.execute_script(SHOWN, rows)

    speeds = [float(row[2].replace(",", "")) for row in sort_by("samples/s")]
    assert len(speeds) == 57 * 8 and speeds == sorted(speeds)
    assert sort_by("samples/s")[0][1] == "torchvision_gpu"
    for _ in ("ascending", "descending"):
        last = sort_by("Host MiB")[-1]
        assert (last[0], last[1], last[5]) == ("Recipe05", "dali_cpu", "missing")
    rows.find_element("tag name", "input").send_keys("recipe07 KORNIA")
    assert sorted(row[:2] for row in browser.execute_script(SHOWN, rows)) == [
        ["Recipe07", "kornia_cpu"],
        ["Recipe07", "kornia_gpu"],
    ]


def figures_lead_to_their_cells(browser):
    index = browser.find_element("id", "cells")

    def follow(link, count):
        browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", link)
        ActionChains(browser, duration=0).click(link).perform()
        WebDriverWait(browser, 30, 0.05).until(
            lambda _: index.find_element("tag name", "output").text == f"{count} of 1368 cells"
        )
        return browser.execute_script(SHOWN, index)

    [failed] = follow(browser.find_element("link text", "1 failed"), 1)
    assert failed[:3] == [str(FAILED.path), f"failed{HOSTILE}", ""]
    marker = ".plot a[*|href='#cells=rgb/pillow_cpu/Recipe40/%20/batch32.json']"
    found = follow(browser.find_element("css selector", marker), 3)
    path = "rgb/pillow_cpu/Recipe40/seed138/batch32.json"
    assert found[1][:2] == [path, "valid"]
    assert found[1][4] == f"snakemake --cores 1 results/{path} --configfile my.yaml"
    [missing] = follow(browser.find_element("link text", "1 missing"), 1)
    assert missing[:3] == [str(MISSING.path), "missing", ""]


def it_fits_a_phone(browser):
    phone = {"width": 375, "height": 667, "deviceScaleFactor": 2, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    assert browser.execute_script("return document.documentElement.scrollWidth") == 375
