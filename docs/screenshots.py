"""Take the screenshots of guide/browser.md, by doing its steps on rendered scenes. It needs the extra `render`.

python -m docs.screenshots WORK

WORK keeps the scenes for a later run.
"""

import argparse
import io
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect

from benchmarks.page import chromium

OUT = Path(__file__).with_name("screenshots")
BLICKET = [sys.executable, "-m", "blicket"]
WIDTH, SCALE = 1240, 1.25
MARKS = 4
PATIENCE_MS = 300_000
HIDE_PATH = """([folder, short]) => {
    for (const text of document.querySelectorAll(".path")) text.textContent = text.textContent.replace(folder, short);
    for (const input of document.querySelectorAll("#path")) input.value = input.value.replace(folder, short);
}"""


def lay_out(work: Path, home: Path) -> list[dict]:
    """Copy the scenes into `home`, and give what each holds."""
    subprocess.run([*BLICKET, "render", "--out", work, "--split", "novel", "--count", "30"], check=True)
    (home / "pictures/scenes").mkdir(parents=True)
    (file,) = work.glob("scenes/*.json")
    scenes = json.loads(file.read_text())["scenes"]
    for number, scene in enumerate(scenes):
        shutil.copy(work / "images/novel" / scene["image_filename"], home / f"pictures/scenes/{number:02}.png")
    return scenes


@contextmanager
def served(home: Path) -> Iterator[str]:
    command = [*BLICKET, "serve", home / "pictures", "--kb", home / "blicket.kb", "--model", "tabletop"]
    with subprocess.Popen([*command, "--port", "0", "--json"], stdout=subprocess.PIPE) as server:
        try:
            yield "{url}#token={token}".format(**json.loads(server.stdout.readline()))
        finally:
            server.terminate()


def verdict(found: dict, scenes: list[dict]) -> str | None:
    """By the renderer's own record. None if the picture has something orange, but not in the box."""
    x0, y0, x1, y1 = found["boxes"][0]
    things = scenes[int(Path(found["picture"]).stem)]["objects"]
    centres = [thing["pixel_coords"] for thing in things if thing["color"] == "orange"]
    if any(x0 < x < x1 and y0 < y < y1 for x, y, _ in centres):
        return "Right"
    return None if centres else "Wrong"


def walk(page: Page, home: Path, scenes: list[dict]) -> None:
    def shoot(name: str, height: int) -> None:
        page.set_viewport_size({"width": WIDTH, "height": height})
        page.mouse.move(0, 0)
        page.evaluate("scrollTo(0, 0)")
        page.locator("#toast").wait_for(state="hidden")
        page.wait_for_timeout(2000)  # for the pictures
        page.evaluate(HIDE_PATH, [str(home), "~"])
        Image.open(io.BytesIO(page.screenshot())).save(OUT / f"{name}.webp", quality=82, method=6)

    def click(name: str) -> None:
        page.get_by_role("button", name=name, exact=True).click()

    def enter(field: str, text: str) -> None:
        page.fill(field, text)
        page.press(field, "Enter")
        expect(page.locator(".busy")).to_have_count(0)

    def go(screen: str) -> None:
        page.get_by_role("navigation").get_by_role("link", name=screen).click()

    click("scenes")
    expect(page.get_by_text(f"{len(scenes)} pictures")).to_be_visible()
    click("Index this folder")
    expect(page.locator("#indexes li")).to_be_visible()
    shoot("folders", 470)

    go("Teach")
    with page.expect_file_chooser() as chooser:
        click("Choose a picture")
    chooser.value.set_files(home / "pictures/scenes/15.png")
    frame = page.locator("#stage .frame").bounding_box()
    page.mouse.click(frame["x"] + 0.35 * frame["width"], frame["y"] + 0.72 * frame["height"])  # the orange cone
    enter("#name", "orange")
    shoot("teach", 570)
    enter("#lesson", "Orange is a color.")
    go("Search")

    with page.expect_response("**/find") as search:
        enter("#search-text", "something orange")
    marked = set()
    for _ in range(MARKS):
        results = [one for one in search.value.json()["pictures"] if one["picture"] not in marked]
        results.sort(key=lambda one: abs(one["probability"] - 0.5))  # the doubtful ones teach the most
        picture, mark = next((one["picture"], mark) for one in results if (mark := verdict(one, scenes)))
        marked.add(picture)
        with page.expect_response("**/find") as search:
            click(f"{mark}: {Path(picture).name}")
    shoot("search", 650)

    go("Sort")
    enter("#among", "orange, red, yellow, green, blue")
    page.get_by_role("button", name="yellow").click()
    page.locator("#members input").first.check()
    shoot("sort", 560)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work
    OUT.mkdir(exist_ok=True)
    expect.set_options(timeout=PATIENCE_MS)
    with tempfile.TemporaryDirectory() as folder:
        scenes = lay_out(work, home := Path(folder).resolve())
        with served(home) as address, chromium() as browser:
            page = browser.new_page(viewport={"width": WIDTH, "height": 700}, device_scale_factor=SCALE)
            page.set_default_timeout(PATIENCE_MS)
            page.goto(address)
            walk(page, home, scenes)


if __name__ == "__main__":
    main()
