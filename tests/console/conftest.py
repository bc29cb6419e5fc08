"""A real Chromium, whose every complaint fails the test."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE = 120_000
"""Milliseconds. A first training may have to compile kernels."""


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def complaints():
    """What the browser logged as an error. A test removes those that it provoked."""
    return []


@pytest.fixture
def page(browser, server, complaints):
    with browser.new_context(base_url=server.url, viewport={"width": 1280, "height": 900}) as context:
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("request", lambda sent: server.url not in sent.url and complaints.append(sent.url))
        page.on(
            "dialog",
            lambda dialog: (
                dialog.accept() if dialog.type == "confirm" else complaints.append(dialog.dismiss())
            ),
        )
        page.goto("/")
        assert complaints == []
        yield page
    assert complaints == []


@pytest.fixture
def sign_in(page, server):
    def sign_in(key=server.key):
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_role("navigation")).to_be_visible()

    return sign_in
