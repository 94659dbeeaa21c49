"""Take the tutorial's screenshots, by doing its steps in the page on rendered scenes. It needs the extra `render`.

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


def walk(page: Page, home: Path, scenes: list[dict]) -> None:
    def shoot(name: str, height: int) -> None:
        page.set_viewport_size({"width": WIDTH, "height": height})
        page.mouse.move(0, 0)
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
    chooser.value.set_files(home / "pictures/scenes/00.png")
    frame = page.locator("#stage .frame").bounding_box()
    page.mouse.click(frame["x"] + 0.41 * frame["width"], frame["y"] + 0.8 * frame["height"])  # on the green ring
    enter("#name", "ring")
    shoot("teach", 560)

    click("Search for “ring”")
    unmarked = page.locator("#found .tile[data-tone='']")
    for _ in range(4):
        expect(page.locator(".busy")).to_have_count(0)
        scene = scenes[int(Path(unmarked.first.locator(".file").inner_text()).stem)]
        has_ring = any(thing["shape"] == "torus" for thing in scene["objects"])
        with page.expect_response("**/find"):
            unmarked.first.locator(".right" if has_ring else ".wrong").click()
    shoot("search", 650)

    go("Sort")
    enter("#among", "ring, cube, sphere, cylinder")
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
