"""Drives the web page in a headless Chromium, as a user would."""

import os
import shutil
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.remote.webelement import WebElement

from .waiting import wait_until

QUIET = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-extensions", "--disable-features=BackForwardCache,WebUIReloadButton")
FLAME_ROW_PX = 20

Point = dict[str, float]


def find_program(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise RuntimeError(f"{name} is not on PATH")


class Browser:
    """Each action returns once the page has drawn its result."""

    def __init__(self, downloads: Path | None = None) -> None:
        options: Any = webdriver.ChromeOptions()
        options.binary_location = find_program("chromium")
        # Chromium's sandbox refuses root.
        for flag in *QUIET, *(["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver: Any = webdriver.Chrome(service=Service(find_program("chromedriver")),
                                            options=options)
        self._requests: list[str] = []
        self.resize(1280, 720)
        if downloads:
            self.driver.execute_cdp_cmd("Browser.setDownloadBehavior",
                                        {"behavior": "allow", "downloadPath": str(downloads)})

    def __enter__(self) -> "Browser":
        return self

    def __exit__(self, *_: object) -> None:
        self.driver.quit()

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": scale, "mobile": False})

    def settle(self) -> None:
        wait_until(lambda: self.driver.execute_async_script("""
            requestAnimationFrame(() => setTimeout(() => arguments[0](
                document.getElementById("view").ariaBusy === "false")))"""), "the page is drawn")

    def open(self, url: str) -> None:
        """Loads the page anew."""
        self._note_requests()
        self.driver.get("about:blank")
        self.driver.get(url)
        self.settle()

    def go(self, fragment: str) -> None:
        """Follows a link within the page, which costs far less."""
        self.driver.execute_script("location.hash = arguments[0]", fragment)
        self.settle()

    def reload(self) -> None:
        self._note_requests()
        self.driver.refresh()
        self.settle()

    def back(self) -> None:
        self.driver.back()
        self.settle()

    def find(self, selector: str, text: str = "") -> WebElement:
        """The first element that the selector matches and whose text starts so."""
        found: WebElement | None = self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".find((node) => node.textContent.startsWith(arguments[1]))", selector, text)
        if not found:
            raise LookupError(f"no {selector} starts with {text!r} in: {self.text('body')}")
        return found

    def texts(self, selector: str) -> list[str]:
        texts: list[str] = self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map((node) => node.innerText)",
            selector)
        return texts

    def text(self, selector: str) -> str:
        return "\n".join(self.texts(selector))

    def rows(self, selector: str = "#view") -> list[list[str]]:
        rows: list[list[str]] = self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".map((row) => [...row.cells].map((cell) => cell.textContent))", f"{selector} tbody tr")
        return rows

    def press(self, *keys: str) -> None:
        for key in keys:
            self.driver.switch_to.active_element.send_keys(key)
            self.settle()

    def locate(self, selector: str, text: str = "", share: float = 0.5,
               down: float | None = None) -> Point:
        """A point in an element, at `share` of its width, and `down` from its top or midway."""
        point: Point | None = self.driver.execute_script("""
            const [selector, text, share, down] = arguments;
            const node = [...document.querySelectorAll(selector)]
                .find(({ textContent }) => textContent.startsWith(text));
            node?.scrollIntoView({ block: "nearest" });
            const box = node?.getBoundingClientRect();
            return box && { x: box.x + share * box.width, y: box.y + (down ?? box.height / 2) };
            """, selector, text, share, down)
        if not point:
            raise LookupError(f"no {selector} starts with {text!r} in: {self.text('body')}")
        return point

    def mouse(self, kind: str, point: Point, button: str = "left") -> None:
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {
            "type": f"mouse{kind}", "button": button, "clickCount": 1, **point})

    def drag(self, start: Point, end: Point) -> None:
        self.mouse("Pressed", start)
        if end != start:
            self.mouse("Moved", end)
        self.mouse("Released", end)
        self.settle()

    def click(self, selector: str, text: str = "", share: float = 0.5,
              down: float | None = None) -> None:
        point = self.locate(selector, text, share, down)
        self.drag(point, point)

    def hover_frame(self, share: float, depth: int) -> str:
        """Returns the frame's name, or "" if there is none."""
        self.mouse("Moved", self.locate("#flame canvas", "", share, (depth + 0.5) * FLAME_ROW_PX),
                   "none")
        return self.text("#tooltip:not([hidden]) .title")

    def frames_at(self, share: float) -> list[str]:
        """The names that the tooltip gives as the pointer moves down the flame graph."""
        names: list[str] = self.driver.execute_script("""
            const [share, rowHeight] = arguments, names = [];
            const canvas = document.querySelector("#flame canvas");
            const { x, y, width } = canvas.getBoundingClientRect();
            for (;;) {
                canvas.dispatchEvent(new PointerEvent("pointermove", {
                    clientX: x + share * width, clientY: y + (names.length + 0.5) * rowHeight }));
                const title = document.querySelector("#tooltip:not([hidden]) .title");
                if (!title) return names;
                names.push(title.textContent);
            }""", share, FLAME_ROW_PX)
        return names

    def click_frame(self, share: float, depth: int) -> None:
        self.click("#flame canvas", "", share, (depth + 0.5) * FLAME_ROW_PX)

    def take_console(self) -> list[str]:
        """What was written to the console since the last call, violations of policy included."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def _note_requests(self) -> None:
        self._requests += self.driver.execute_script("""
            const urls = performance.getEntriesByType("resource").map(({ name }) => name);
            performance.clearResourceTimings();
            return urls;""")

    def take_requests(self) -> list[str]:
        """The URLs that pages asked for since the last call. Those that the policy refused are in
        the console."""
        self._note_requests()
        requests, self._requests = self._requests, []
        return requests
