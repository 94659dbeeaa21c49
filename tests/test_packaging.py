"""An installed copy works with no checkout beside it. It borrows its dependencies from this environment."""

import json
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip"]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def build(project, folder):
    run(*PIP, "wheel", "--no-deps", "--no-build-isolation", project, cwd=folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build(ROOT, tmp_path_factory.mktemp("wheel"))


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_an_install_from_git_has_the_same_files(wheel, tmp_path):
    with zipfile.ZipFile(wheel) as own, zipfile.ZipFile(build(f"git+{ROOT.as_uri()}", tmp_path)) as from_git:
        assert from_git.namelist() == own.namelist()


def test_an_installed_demo_runs(wheel, tmp_path):
    venv.create(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    run(*PIP, "--python", python, "install", "--no-deps", wheel, cwd=tmp_path)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    assert str(packages) in run(python, "-c", "import blicket; print(blicket.__file__)", cwd=tmp_path)
    turns = json.loads(run(tmp_path / "env/bin/blicket", "demo", "--json", cwd=tmp_path))
    answers = [turn["result"]["value"] for turn in turns if turn["text"].endswith("?")]
    assert answers == [3, 2, 2, "dax", True, False, None]
