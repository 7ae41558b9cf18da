"""Real Chromium, driven through the chromedriver on PATH."""

import json
import os
import shutil

from support import eventually, missing, needs

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
# Two frames on, since a card asks for its data only once it is seen to be in sight.
_IS_DRAWN = """
const done = arguments[0];
const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
frame().then(frame).then(() => done(document.body.ariaBusy === "false"));
"""


class Browser:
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
        self.driver.set_script_timeout(120)
        self.resize()

    def resize(self, width=1300, height=2400, is_phone=False, scale=1):
        """By default, tall enough for a whole page, since charts are drawn only near the screen."""
        metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": is_phone}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": is_phone})

    def open(self, url):
        """A page of the dashboard or of a report, with the logs of the last one forgotten."""
        self.leave()
        self.driver.get(url)
        return self.drawn()

    def leave(self):
        self.driver.get("about:blank")
        self.errors(), self.requests()

    def drawn(self):
        eventually(lambda: self.driver.execute_async_script(_IS_DRAWN))
        return self

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def find(self, selector):
        return self.driver.find_elements("css selector", selector)

    def click(self, selector, text=None):
        next(each for each in self.find(selector) if text is None or each.text.startswith(text)).click()
        self.drawn()

    def type(self, selector, keys):
        self.find(selector)[0].send_keys(keys)
        self.drawn()

    def choose(self, selector, value):
        """Set a list or a slider."""
        element = self.find(selector)[0]
        self.evaluate("arguments[0].value = arguments[1]", element, value)
        self.evaluate("['input', 'change'].map((name) => arguments[0].dispatchEvent(new Event(name)))", element)
        self.drawn()

    def pointer(self, selector, across, down):
        """Actions that begin with the pointer in an element, at those shares of its width and height."""
        from selenium.webdriver import ActionChains

        element = self.find(selector)[0]
        offsets = (round((share - 0.5) * element.size[side]) for share, side in ((across, "width"), (down, "height")))
        return ActionChains(self.driver, duration=0).move_to_element_with_offset(element, *offsets)

    def texts(self, selector):
        return self.evaluate("[...document.querySelectorAll(arguments[0])].map((each) => each.textContent)", selector)

    def rows(self, table):
        """The cells of the table of that name, without its headings."""
        rows = f"[...document.querySelectorAll('[data-table=\"{table}\"] tbody tr')]"
        return self.evaluate(f"{rows}.map((row) => [...row.cells].map((cell) => cell.textContent))")

    def errors(self):
        """What the page has written to the console since the last call, refused requests included."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self):
        """The addresses asked for since the last call, but for content that the page holds itself."""
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        urls = [each["params"]["request"]["url"] for each in events if each["method"] == "Network.requestWillBeSent"]
        return [url for url in urls if not url.startswith(("data:", "blob:"))]

    def close(self):
        self.driver.quit()
