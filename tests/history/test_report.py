import os
import shutil
from xml.etree import ElementTree

import pytest


@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api")
    with sync_api.sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium") or shutil.which("google-chrome"),
                chromium_sandbox=os.geteuid() != 0,
            )
        except sync_api.Error:
            pytest.skip("Chromium is not installed")
        yield browser
        browser.close()


@pytest.fixture
def open_report(browser):
    """Every page is also checked to load nothing else and to raise no error."""
    page = browser.new_page(offline=True)
    surprises = []
    page.on("pageerror", surprises.append)
    page.on("console", lambda message: surprises.append(message.text))
    page.on("request", lambda request: request.url.endswith("run.html") or surprises.append(request.url))

    def open_report(project):
        project.cli("report", "-o", "run.html")
        page.goto((project.root / "run.html").as_uri())
        page.wait_for_selector("tbody tr")
        return page

    yield open_report
    page.close()
    assert surprises == []


def log_of(page, task):
    page.get_by_role("button", name=task, exact=True).last.click()
    text = page.locator(".log:not(:empty)").inner_text()
    page.keyboard.press("Escape")
    return text


def junit(project):
    project.cli("report", "-o", "run.xml")
    return ElementTree.parse(project.root / "run.xml").find("testsuite")


def test_the_page_has_the_whole_story(mixed, open_report):
    maker = mixed.json("run")["run"]
    mixed.cli("run", "--broken", status=1)
    page = open_report(mixed)
    assert page.locator("h1").inner_text().split() == ["orders", "failed"]
    assert page.locator("h2").all_inner_texts() == ["Failures", "Parameters", "Metrics", "Stages", "Timeline", "Tasks"]
    assert set(page.locator(".stage b").all_inner_texts()) == {"fetch", "each", "check", "total", "alert"}
    assert page.locator("path.on-failure").count() == 1
    assert "it broke" in log_of(page, "check")
    assert maker in (earlier := log_of(page, "fetch")) and "fetching 2" in earlier
    page.locator(".stage.loop").click()
    assert sorted(page.locator("tbody .link").all_inner_texts()) == ["each[a]", "each[b]"]


def test_the_critical_path_goes_through_what_was_waited_for(project, open_report):
    project.spec("""
        stages.quick.run = "touch quick"
        stages.slow.run = "until [ -e quick ]; do sleep 0.02; done; sleep 0.5"
        stages.join = { run = "true", needs = ["quick", "slow"] }
    """)
    project.cli("run", "-j", "2")
    assert open_report(project).locator(".path").inner_text() == "Critical path: slow → join"


def test_text_stays_text_in_the_page(awkward, open_report):
    page = open_report(awkward)
    assert page.locator("img").count() == 0
    assert awkward.text in page.title()
    assert page.locator("dd").first.inner_text() == awkward.text
    assert awkward.text in log_of(page, awkward.json("status")["tasks"][0]["name"])


def test_a_live_run_can_be_reported(live, open_report):
    page = open_report(live)
    assert page.locator("h1 .badge").inner_text() == "running"
    assert log_of(page, "gate").strip() == "before"


def test_large_logs_are_cut_and_a_failures_is_kept(project, open_report):
    project.write("steps.py", "def talk(item):\n    print('x' * 60_000)\n    assert item < 299, 'the last word'\n")
    project.spec('stages.talk = { call = "steps:talk", foreach = "${{ range(300) }}" }')
    project.cli("run", "-q", status=1)
    page = open_report(project)
    assert (project.root / "run.html").stat().st_size < 9_000_000
    assert "x" * 60_000 in log_of(page, "talk[299]")
    page.get_by_label("Name").fill("talk[280]")
    assert "no room for every log" in log_of(page, "talk[280]")


def test_junit_has_a_case_for_each_task(mixed):
    mixed.cli("run", "--broken", status=1)
    suite = junit(mixed)
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["6", "1", "0", "1"]
    cases = {case.get("name"): case for case in suite.iter("testcase")}
    assert "3" in cases["check"].find("failure").get("message")
    assert "it broke" in cases["check"].findtext("system-out")
    assert cases["total"].find("skipped").get("message").startswith("blocked")
    assert cases["each[a]"].get("classname") == "orders.each"


def test_text_stays_text_in_junit(awkward):
    suite = junit(awkward)
    assert suite.get("name") == awkward.text
    assert suite.findtext("testcase/system-out").startswith(f"{awkward.text}\n")


def test_a_crashed_run_is_not_green_in_junit(live):
    live.running.kill()
    live.running.wait()
    assert "crashed" in junit(live).find("testcase/error").get("message")


def test_a_file_that_cannot_be_written_is_named(mixed):
    mixed.cli("run")
    assert "cannot write `.`" in mixed.cli("report", "-o", ".", status=2).stderr
