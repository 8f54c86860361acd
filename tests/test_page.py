"""The review page and the report in headless Chromium."""

import os
import shutil

import jobs
import pytest
from curating import FAUST, ODD, ODD_LABEL, OTHELLO, content, iri_of, load_facts, publish, serving, triple
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

from kgc_store import Job, open_store
from kgc_store.publish.reviews import read_reviews


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url, width=1200):
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.driver.get("about:blank")
        self.driver.get_log("browser")
        self.driver.get(url)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(n => n.textContent)", selector
        )

    def shows(self, selector, *texts):
        wait = WebDriverWait(self.driver, 20, 0.02, [StaleElementReferenceException])
        try:
            wait.until(lambda _: self.texts(selector) == list(texts))
        finally:
            assert self.texts(selector) == list(texts)

    def press(self, keys):
        ActionChains(self.driver).send_keys(keys).perform()

    def is_sound(self):
        """Nothing sticks out sideways, and no script failed or was blocked."""
        wide = self.driver.execute_script("return document.documentElement.scrollWidth > innerWidth")
        assert (wide, self.driver.get_log("browser")) == (False, [])


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        assert not os.environ.get("REQUIRE_CHROMIUM"), "Chromium is required, and absent"
        pytest.skip("Chromium is absent: install the Debian packages chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    # Containers have no user namespaces for the sandbox, and little shared memory.
    for flag in ("--headless=new", "--no-sandbox", "--disable-dev-shm-usage", "--disable-background-networking"):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as running:
        yield Browser(running)


@pytest.fixture
def folder(tmp_path):
    with open_store(tmp_path / "store", create=True) as store:
        load_facts(store)
        publish(store)
    return tmp_path / "store"


def test_a_curator_works_by_keyboard(browser, folder):
    with serving(folder, "--reviewer", "editor") as server:
        browser.open(server.url)
        browser.shows("#rows .number", "0.95", "0.80", "0.60", "0.40")
        browser.shows("svg .node title", "The Moor of Venice", *triple("Shakespeare Hamlet Tragedy"))
        browser.press("ara")
        browser.shows("#rows .number", "accepted", "rejected", "accepted", "0.40")
        browser.press("u")
        browser.shows("#rows .number", "accepted", "rejected", "0.60", "0.40")
        browser.shows("#totals", "2 to review · 1 accepted · 1 rejected")
        with Job(folder).open_output() as store:  # it waits for its turn
            assert content(store, "urn:kgc:accepted") == {triple(OTHELLO)}
            assert {key: each.reviewer for key, each in read_reviews(store).items()} == {
                iri_of(OTHELLO): "editor",
                iri_of(FAUST): "editor",
            }

        browser.press("/gœthe read")  # its letters are no verdicts
        browser.shows("#rows .number", "0.60")
        browser.find("#search").send_keys(Keys.BACKSPACE * 10)
        Select(browser.find("#predicate")).select_by_value(triple(ODD)[1])
        browser.shows("#rows .number", "0.40")
        browser.find("#least").send_keys("0.5")
        browser.shows("#count", "Nothing here.")

        browser.open(server.url + "/#judged")
        browser.shows("#rows .number", "rejected", "accepted")
        browser.press("u")
        browser.shows("#rows .number", "0.80", "accepted")
        browser.find("a[href='#sample']").click()
        browser.shows("#count", "3 of 3")
        browser.press("aar")
        browser.shows("#measured", "So far 2 of 3 are right: 67% (95% interval 21% to 94%).")
        browser.is_sound()


def test_labels_stay_text_and_queries_run_on_a_narrow_screen(browser, folder):
    with serving(folder) as server:
        browser.open(server.url, width=360)
        browser.shows("#rows li:last-child span:first-child", ODD_LABEL)
        browser.find("#rows li:last-child").click()
        browser.shows("#standing .warning", " The subject is outside the domain.")
        assert browser.texts("#claim")[0].startswith(ODD_LABEL)
        browser.is_sound()

        browser.find("a[href='#query']").click()
        browser.shows(
            "#library option[value=weights]",
            "weights: λ by predicate: what a score loses outside the domain and outside the range.",
        )
        Select(browser.find("#library")).select_by_value("entity")
        browser.find("[name=entity]").send_keys(triple(ODD)[0] + Keys.ENTER)
        browser.shows("#answer td:nth-child(-n+4)", ODD_LABEL, *triple(ODD)[1:], "0.400")
        assert (browser.texts("img"), browser.driver.title) == ([], "Review predictions · kgc")
        browser.is_sound()
        browser.find("[name=entity]").clear()
        browser.find("#text").clear()
        browser.find("#text").send_keys("DROP ALL", Keys.CONTROL, Keys.ENTER)
        browser.shows("#message", "This endpoint is read-only; send a SELECT, ASK, CONSTRUCT or DESCRIBE query")


def test_the_report_stands_alone_and_has_every_part(browser, kgc, completed, tmp_path):
    label = f'<{jobs.WORLD}borders> <http://www.w3.org/2000/01/rdf-schema#label> "</td><script>1</script>"'
    jobs.update(completed.store, f"INSERT DATA {{ {label} }}")
    assert kgc("sync", completed.store, "--limit", "20", "--min-confidence", "0.1").code == 0
    assert kgc("report", completed.store).code == 0
    for width in (1200, 360):
        browser.open((tmp_path / "kgc-report.html").as_uri(), width)
        browser.is_sound()
    charts = ["Expected precision", "Precision in the backtest", "Calibration", "Loss", "Filtered MRR"]
    assert browser.texts("figure:has(polyline) h3") == charts
    assert browser.texts(".figures strong")[1] == "20"
    assert {"Report card by predicate", "Schema and λ", "Since the last run"} <= set(browser.texts("h2"))
    assert "Withdrawn: the first 15" in browser.texts("h3")
    assert "</td><script>1</script>" in browser.texts("td")
    assert browser.texts("script, [src], [href]") == []


def test_a_run_without_confidence_has_a_report_too(kgc, countries, tmp_path):
    assert "no saved model" in kgc("report", countries).error
    assert kgc("sync", countries, *jobs.QUICK).code == kgc("report", countries, "--to", "r.html").code == 0
    assert "No confidence is claimed" in (tmp_path / "r.html").read_text(encoding="utf-8")
