"""How long the page takes from a click on "wrong" to showing the new ranking, in headless Chromium.

python benchmarks/page.py ADDRESS TEXT

ADDRESS is what `blicket serve` printed, with its token. The marks are lessons, so serve a copy of the knowledge base.
"""

import argparse
import shutil
import statistics
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SLOWEST_MS = 300_000  # the first lesson may load the networks

# Timed in the browser, so that Playwright's own round trips do not count. The page redraws its results at the click,
# and again at the reply to its search. The time ends when the frame after that is painted.
TIMER = """() => {
    window.elapsed = new Promise((resolve) => {
        let start;
        performance.clearResourceTimings();
        addEventListener("click", () => (start = performance.now()), { capture: true });
        const observer = new MutationObserver(() => {
            const searches = performance.getEntriesByName(new URL("find", location).href);
            if (!searches.some((search) => search.startTime > start)) return;
            observer.disconnect();
            requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
        });
        observer.observe(document.getElementById("found"), { childList: true, subtree: true });
    });
}"""


@contextmanager
def chromium() -> Iterator[Browser]:
    """The system's Chromium, or else Playwright's own."""
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS) as browser,
    ):
        yield browser


def wrong_to_ranking(address: str, text: str, clicks: int = 10) -> list[float]:
    """The seconds that each click took. Each is on the best result that has no mark yet."""
    with chromium() as browser:
        return time_clicks(browser, address, text, clicks)


def time_clicks(browser: Browser, address: str, text: str, clicks: int) -> list[float]:
    with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
        page.set_default_timeout(SLOWEST_MS)
        page.goto(address)
        page.get_by_role("searchbox", name="What to look for").fill(text)
        page.keyboard.press("Enter")
        seconds = []
        for _ in range(clicks):
            tile = page.locator("#found .tile[data-tone='']").first
            tile.locator(".loaded").wait_for()
            page.evaluate(TIMER)
            tile.locator(".wrong").click()
            if page.get_by_role("dialog").count():  # it asks which word is wrong, and the time starts at the answer
                page.get_by_role("dialog").get_by_role("button").first.click()
            page.locator("#toast:not(:has(.spinner))").wait_for()
            if page.locator("#toast.failed").count():
                raise RuntimeError(page.locator("#toast").inner_text())
            seconds.append(page.evaluate("window.elapsed") / 1000)
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("address")
    parser.add_argument("text")
    parser.add_argument("--clicks", type=int, default=10)
    times = [1000 * seconds for seconds in wrong_to_ranking(**vars(parser.parse_args()))]
    print(f"first {times[0]:.0f} ms, median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")


if __name__ == "__main__":
    main()
