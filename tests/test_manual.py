"""The manual against the product: its output is true, its links lead somewhere, and its reference is complete."""

import re
import shlex
import shutil
from contextlib import closing
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import blicket
from blicket.cli.commands import app
from tests import transcripts
from tests.drawings import draw_things

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))}
GUIDES = [name for name, page in PAGES.items() if page.parent in (ROOT, ROOT / "docs/guide")]
DEMO = ROOT / "blicket/cli/demo_pictures"
COMMANDS = typer.main.get_command(app).commands
SLOW = {"train", "render", "serve", "mcp"}  # other tests run them, with a few steps or until they are stopped


def blocks(page):
    """Each block's language and code, and the `text` block that follows it, if any."""
    pattern = r"^```(console|sh|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?"
    return re.findall(pattern, page.read_text("utf-8"), re.S | re.M)


def blicket_commands(block):
    lines = [shlex.split(line, comments=True) for line in block.splitlines()]
    return [words[1:] for words in lines if words[:1] == ["blicket"]]


def check_options(arguments):
    COMMANDS[arguments[0]].make_context(arguments[0], arguments[1:])


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BLICKET_KB", raising=False)
    monkeypatch.delenv("BLICKET_TOKEN", raising=False)


@pytest.mark.usefixtures("empty_folder")
@pytest.mark.parametrize("name", GUIDES)
def test_a_guide_prints_what_it_shows(name, capsys):
    """Its `console` and `python` blocks run in order. An `sh` block installs, or needs the reader's own files."""
    names = {}
    with closing(transcripts.Terminal()) as terminal:
        for language, code, text in blocks(PAGES[name]):
            if language == "python":
                exec(compile(code, name, "exec"), names)
                assert capsys.readouterr().out == text, code
            elif language == "console":
                for command, shown in transcripts.commands(code):
                    succeeded, printed = terminal.run(command)
                    assert transcripts.matches(shown, printed), f"$ {command}\n{printed}"
                    assert succeeded or "..." not in shown, f"An error must be shown whole:\n$ {command}\n{printed}"
            else:
                for arguments in blicket_commands(code):
                    check_options(arguments)


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("2 (99.9%) a.png 0,0,410,300 0.96\nmore", True),
        ("2 (100.0%)   a.png 0,2,408,300 1.00\nmore\nlines", True),
        ("3 (99.9%) a.png 0,0,410,300 0.96\nmore", False),
        ("2 (80.0%) a.png 0,0,410,300 0.96\nmore", False),
        ("2 (99.9%) b.png 0,0,410,300 0.96\nmore", False),
        ("2 (99.9%) a.png 0,0,200,300 0.96\nmore", False),
        ("2 (99.9%) a.png 0,0,410,300 0.06\nmore", False),
    ],
)
def test_output_may_differ_a_little_in_its_measurements_but_not_in_its_answers(printed, expected):
    assert transcripts.matches("2 (99.9%) a.png 0,0,410,300 0.96\n...\n", printed) == expected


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
    commands = blicket_commands(block)
    for arguments in commands:
        if SLOW & {name for name, *_ in commands}:
            check_options(arguments)
        else:
            result = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert result.exit_code == 0, (arguments, result.output)


@pytest.mark.usefixtures("empty_folder")
@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if name not in GUIDES and blocks(page)])
def test_another_pages_blocks_run_on_stand_in_files(name):
    runnable = [(language, code) for language, code, _ in blocks(PAGES[name]) if language != "console"]
    text = "".join(code for _, code in runnable)
    lay_out_drawings()
    if "blicket init" not in text:
        blicket.Reasoner.open("blicket.kb").close()
    if "bolts" in text:
        run_commands('blicket teach "This is a bolt." tray.jpg --detector proposals')
    with blicket.Reasoner.open("words.kb", "tabletop") as reasoner:
        names = {"reasoner": reasoner}
        for language, code in runnable:
            run_commands(code) if language == "sh" else exec(compile(code, name, "exec"), names)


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


def test_the_manual_stays_short():
    assert sum(len(page.read_text("utf-8").split()) for page in PAGES.values()) < 32_000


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
