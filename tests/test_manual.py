"""The manual against the product: its blocks run, its links lead somewhere, and its reference is complete."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import blicket
from blicket.cli.commands import app
from tests.drawings import draw_things

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))}
DEMO = ROOT / "blicket/cli/demo_pictures"
COMMANDS = typer.main.get_command(app).commands
SLOW = {"train", "render", "serve", "mcp"}  # other tests run them, with a few steps or until they are stopped


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def lay_out_birds(data):
    vireos, jays, crows = (
        sorted((data / "cub/images" / name).iterdir())
        for name in ("156.White_eyed_Vireo", "073.Blue_Jay", "029.American_Crow")
    )
    sources = {
        "species/White-eyed Vireo/a.jpg": vireos[0],
        "species/Blue Jay/a.jpg": jays[0],
        "pictures/a.jpg": vireos[1],
        "pictures/b.jpg": jays[1],
        "vireo.jpg": vireos[2],
        "feeder.jpg": vireos[3],
        "stranger.jpg": crows[0],
        "taxonomy.ttl": data / "cub/taxonomy.ttl",
    }
    for name, source in sources.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, name)


def lay_out_drawings():
    for seed, folder in enumerate(("lessons", "pictures", "species")):
        for thing in ("wug", "dax"):
            Path(folder, thing).mkdir(parents=True)
            draw_things([thing], seed)[0].save(f"{folder}/{thing}/{seed}.png")
    for name in ("tray.jpg", "plate.png"):
        draw_things(["wug", "dax"], 0)[0].save(name)
    shutil.copytree(DEMO, ".", dirs_exist_ok=True)
    shutil.copyfile("shape.png", "scene.png")
    shutil.copyfile("crowd.png", "other.png")


def run_commands(block):
    lines = [shlex.split(line, comments=True) for line in block.splitlines()]
    commands = [words[1:] for words in lines if words[:1] == ["blicket"]]
    for arguments in commands:
        if SLOW & {name for name, *_ in commands}:
            COMMANDS[arguments[0]].make_context(arguments[0], arguments[1:])
        else:
            result = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert result.exit_code == 0, (arguments, result.output)


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if blocks(page)])
def test_a_pages_blocks_run_in_order(name, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BLICKET_KB", raising=False)
    text = "".join(block for _, block in blocks(PAGES[name]))
    if "feeder.jpg" in text:
        lay_out_birds(request.getfixturevalue("data"))
    else:
        lay_out_drawings()
    if "blicket init" not in text:
        blicket.Reasoner.open("blicket.kb").close()
    if "bolts" in text:
        run_commands('blicket teach "This is a bolt." tray.jpg --detector proposals')
    with blicket.Reasoner.open("words.kb", "tabletop") as reasoner:
        names = {"reasoner": reasoner}
        for language, block in blocks(PAGES[name]):
            run_commands(block) if language == "sh" else exec(compile(block, name, "exec"), names)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    dead = []
    for page in (*PAGES.values(), *ROOT.glob("blicket/models/*/README.md")):
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text("utf-8")):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                dead.append((page.name, link))
    assert dead == []


def test_the_readme_leads_to_every_page():
    readme = PAGES["README.md"].read_text("utf-8")
    assert [name for name, page in PAGES.items() if f"({page.relative_to(ROOT)})" not in readme] == ["README.md"]


def test_every_command_and_option_is_documented():
    reference = PAGES["commands.md"].read_text("utf-8")
    manual = "".join(page.read_text("utf-8") for page in PAGES.values())
    options = {option for command in COMMANDS.values() for parameter in command.params for option in parameter.opts}
    assert [name for name in COMMANDS if f"`{name}" not in reference] == []
    assert [option for option in options if option.startswith("--") and option not in manual] == []


def test_every_method_is_documented():
    reference = PAGES["python.md"].read_text("utf-8")
    methods = [name for name in dir(blicket.Reasoner) if not name.startswith("_")]
    assert [name for name in methods if f"{name}(" not in reference] == []


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_shell_completes_a_command(shell):
    typed = {"COMP_WORDS": "blicket cla", "COMP_CWORD": "1", "_TYPER_COMPLETE_ARGS": "blicket cla"}
    environment = {"_BLICKET_COMPLETE": f"complete_{shell}", "_TYPER_COMPLETE_FISH_ACTION": "get-args", **typed}
    assert "classify" in CliRunner().invoke(app, prog_name="blicket", env=environment).output
