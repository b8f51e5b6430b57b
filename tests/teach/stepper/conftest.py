"""Opening a page in Chromium, and reading it as a person would."""

import numpy as np
import pytest

from tests.requirements import find_chromium, require
from tests.teach.stepper.reading import Saved

PATIENCE = 600_000  # milliseconds: only a hang takes so long, however busy the machine


def number(text):
    return float(text.replace("−", "-").replace("∞", "inf"))


class Stepper:
    def __init__(self, page):
        self.page = page

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def text(self, selector):
        return self.page.locator(selector).text_content()

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    @property
    def place(self):
        """The step, part and line in the address."""
        fields = self.page.evaluate("location.hash")[1:].split("&")
        return tuple(int(field.split("=")[1]) for field in fields)

    @property
    def line(self):
        return self.text("#code .current").strip()

    @property
    def variables(self):
        return dict(zip(self.texts("#variables dt"), self.texts("#variables dd"), strict=True))

    def press_until(self, key, is_there):
        while not is_there():
            before = self.place
            self.press(key)
            assert self.place != before, "reached the end"

    def step_to(self, title, layer=None):
        def is_there():
            return title in self.text("#operation") and layer in (None, self.text("#layer"))

        self.press_until("ArrowDown", is_there)

    def figure(self, name):
        return f'#tensors :is([data-name="{name}"], [data-name^="{name} ="])'

    def numbers(self, name):
        """The numbers written in a map's cells."""
        return np.array([number(text) for text in self.texts(f"{self.figure(name)} .numbers span")])

    def tokens(self, name, side):
        return self.texts(f"{self.figure(name)} .tokens.{side} span")

    def hover(self, name, row, column):
        """The tooltip of one of the cells in view."""
        canvas = self.page.locator(f"{self.figure(name)} canvas")
        box, (columns, rows) = canvas.bounding_box(), canvas.evaluate("c => [c.width, c.height]")
        x, y = box["width"] * (column + 0.5) / columns, box["height"] * (row + 0.5) / rows
        self.page.mouse.move(box["x"] + x, box["y"] + y)
        return self.text("#tooltip")

    def hovered_value(self, name, row, column):
        return number(self.hover(name, row, column).split(" = ")[-1])

    def steps_that_overflow(self):
        """Go through every step, and list those that scroll the page or spill out of their row."""
        return self.page.evaluate(
            """() => {
                const press = (key) => dispatchEvent(new KeyboardEvent("keydown", { key }));
                const boxes = [document.documentElement, document.getElementById("tensors")];
                const spills = (box) => box.scrollWidth > box.clientWidth + 6
                    || box.scrollHeight > box.clientHeight + 1;
                press("Home");
                return trace.steps.flatMap((step, n) => {
                    const found = boxes.some(spills) ? [`${n + 1} ${step.title}`] : [];
                    press("ArrowDown");
                    return found;
                });
            }"""
        )


@pytest.fixture(scope="module")
def chromium():
    require("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=find_chromium(), timeout=PATIENCE)
        yield browser
        browser.close()


@pytest.fixture
def show(chromium, tmp_path):
    """Save a trace and open it. The test fails on any console error or further request."""
    path, faults = tmp_path / "steps.html", []
    page = chromium.new_page(viewport={"width": 1280, "height": 720}, offline=True)
    page.set_default_timeout(PATIENCE)
    own = (path.as_uri(), "data:")
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)

    def open_page(trace, **options):
        trace.save(path, **options)
        page.goto(path.as_uri())
        return Stepper(page)

    yield open_page
    page.close()
    assert faults == []


@pytest.fixture
def save(tmp_path):
    """Save a trace and read its data back."""

    def save_page(trace, **options):
        trace.save(tmp_path / "steps.html", **options)
        return Saved(tmp_path / "steps.html")

    return save_page
