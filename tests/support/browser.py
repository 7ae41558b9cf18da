"""Real Chromium, driven through the chromedriver on PATH."""

import json
import os
import shutil
from pathlib import Path

from support import eventually, missing, needs

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1300,4000"
)


class Browser:
    """A window that is tall enough for a whole report, since charts are drawn only near the screen."""

    def __init__(self):
        needs("selenium")
        chromium, chromedriver = (shutil.which(name) or missing(name) for name in ("chromium", "chromedriver"))
        from selenium import webdriver

        options = webdriver.ChromeOptions()
        options.binary_location = chromium
        for flag in _FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(chromedriver))

    def open(self, path):
        self.driver.get("about:blank")
        self.errors(), self.requests()
        self.driver.get(Path(path).absolute().as_uri())
        eventually(lambda: self.evaluate("[...document.querySelectorAll('.plot')].every((plot) => plot._fullData)"))

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def find(self, selector):
        return self.driver.find_elements("css selector", selector)

    def click(self, selector, text=None):
        next(each for each in self.find(selector) if text in (None, each.text)).click()

    def click_point(self, selector, place):
        """With the pointer, on a marker of a chart, which takes no click itself."""
        from selenium.webdriver import ActionChains

        ActionChains(self.driver).move_to_element(self.find(f"{selector} .point")[place]).pause(0.3).click().perform()

    def slide(self, selector, value):
        code = "Object.assign(arguments[0], {value: arguments[1]}).dispatchEvent(new Event('input', {bubbles: true}))"
        self.evaluate(code, self.find(selector)[0], value)

    def texts(self, selector):
        return self.evaluate("[...document.querySelectorAll(arguments[0])].map((each) => each.textContent)", selector)

    def rows(self, section):
        """The cells of the table in a section, without its headings."""
        cells = "[...arguments[0].rows].map((row) => [...row.cells].map((cell) => cell.textContent.trim()))"
        return self.evaluate(cells, self.find(f"{section} tbody")[0])

    def errors(self):
        """What the page has written to the console since the last call, refused requests included."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self):
        """The addresses asked for since the last call, but for content that the page holds itself."""
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        urls = [each["params"]["request"]["url"] for each in events if each["method"] == "Network.requestWillBeSent"]
        return [url for url in urls if not url.startswith("data:")]

    def close(self):
        self.driver.quit()
