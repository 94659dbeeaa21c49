from importlib.metadata import version

from typer.testing import CliRunner

from blicket.cli.commands import app


def test_the_version_needs_no_command():
    assert CliRunner().invoke(app, ["--version"]).output == f"blicket {version('blicket')}\n"
