import os
import shutil

import pytest

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect

MARKUP = "<img src=x onerror=alert(1)>"
SPEC = """
[pipeline]
name = "sales"
description = "<img src=x onerror=alert(1)>"

[params]
note = { type = "string", help = "<img src=x onerror=alert(1)>" }
rows = { type = "int", default = 3, min = 1 }
region = { default = "eu", choices = ["eu", "us"] }
dry = true
day = { type = "date", default = "yesterday" }
password = { type = "string", secret = true, default = "" }

[stages.fetch]
run = 'echo rows_read=${{ params.rows }} >> "$PIPECTL_REPORT"'

[stages.load]
run = "echo ${{ params.note }} ${{ params.password }}; until [ -e open ]; do sleep 0.05; done; test -e fixed"
needs = ["fetch"]

[schedules.yearly]
cron = "0 2 29 2 *"
"""


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("google-chrome") or playwright.chromium.executable_path
        if not os.path.exists(program):
            pytest.skip("Chromium is not installed")
        expect.set_options(timeout=30_000)
        # Chromium's sandbox cannot be used by root.
        with playwright.chromium.launch(executable_path=program, chromium_sandbox=os.geteuid() != 0) as browser:
            yield browser


@pytest.fixture
def daemon(project, serve):
    project.spec(SPEC)
    return serve("pipeline.toml")


@pytest.fixture
def page(browser, daemon):
    """It must raise no error, break no policy, and ask for nothing but the daemon's own addresses."""
    surprises = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: surprises.append(error))
        page.on("console", lambda message: "status of 4" in message.text or surprises.append(message.text))
        page.on("request", lambda request: request.url.startswith(daemon.url) or surprises.append(request.url))
        yield page
        assert page.locator("img").count() == 0
    assert surprises == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def test_fill_the_form_watch_it_fail_read_the_log_and_resume(project, daemon, page):
    page.goto(f"{daemon.url}/#token={daemon.token}")
    expect(page.locator(".schedule")).to_contain_text("next Feb 29")
    assert daemon.token not in page.url
    page.get_by_role("link", name="sales").click()
    press(page, "Start")
    expect(page.locator("form .error")).to_contain_text("`note` has no value")
    for name, text in {"note": MARKUP, "rows": "7", "day": "2026-01-31", "password": "hunter2"}.items():
        page.get_by_label(name).fill(text)
    page.get_by_label("region").select_option("us")
    page.get_by_label("dry").select_option("false")
    press(page, "Start")

    expect(page.locator(".stage.is-running")).to_contain_text("load")
    expect(page.locator(".stage.is-ran")).to_contain_text("fetch")
    project.write("open", "")
    expect(page.locator("h1 .badge")).to_have_text("failed")
    press(page, "load")
    expect(page.locator("dialog .log")).to_contain_text(f"{MARKUP} ***")
    press(page, "Close")

    project.write("fixed", "")
    page.get_by_label("password").fill("hunter2")
    press(page, "Resume")
    expect(page.locator("h1 .badge")).to_have_text("succeeded")
    expect(page.locator(".stage.is-cached")).to_contain_text("fetch")
    given = {"note": MARKUP, "rows": 7, "region": "us", "dry": False, "day": "2026-01-31", "password": "***"}
    assert project.json("status")["params"] == given


def test_sign_in_cancel_and_see_metrics_over_time(project, daemon, page):
    page.goto(f"{daemon.url}/#/pipelines/{daemon.start('sales', note='a', rows=5)}")
    page.get_by_label("token").fill("wrong")
    press(page, "Sign in")
    expect(page.locator("form .error")).to_contain_text("does not accept")
    page.get_by_label("token").fill(daemon.token)
    press(page, "Sign in")
    expect(page.locator(".stage.is-running")).to_contain_text("load")
    press(page, "Cancel")
    expect(page.locator("h1 .badge")).to_have_text("cancelled")

    project.write("open", "")
    daemon.start("sales", note="b", rows=9)
    page.get_by_role("link", name="sales").click()
    expect(page.locator(".history .badge")).to_have_text(["failed", "cancelled"])
    expect(page.locator("figure", has_text="rows_read")).to_contain_text("5 to 9 in 2 runs")
