"""The examples on handwriting learn printed symbols in a few steps."""

import gzip
import re
import runpy
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

ROOT = Path(__file__).parents[1]
SYMBOLS = {str(digit): str(digit) for digit in range(10)} | {"plus": "+", "minus": "-", "dot": "*", "slash": "/"}


def printed_symbol(text):
    image = Image.new("L", (28, 28))
    ImageDraw.Draw(image).text((14, 14), text, 255, ImageFont.load_default(24), "mm", stroke_width=1)
    return image


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It is laid out both as MNIST and as a folder for each symbol."""
    folder = tmp_path_factory.mktemp("pictures")
    for name, text in SYMBOLS.items():
        (folder / name).mkdir()
        for copy in range(5):
            ImageOps.invert(printed_symbol(text)).save(folder / name / f"{copy}.png")
    labels = sorted([*range(10)] * 30)
    images = b"".join(printed_symbol(str(label)).tobytes() for label in labels)
    (folder / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(bytes(16) + images))
    (folder / "t10k-labels-idx1-ubyte.gz").write_bytes(gzip.compress(bytes([0] * 8 + labels)))
    return folder


@pytest.mark.parametrize(
    ("example", "options"),
    [
        ("digit_addition.py", "--steps 60"),
        ("handwritten_formula.py", "--steps 100"),
        ("grid_paths.py", "--steps 100"),
        ("sudoku.py", "--steps 100 --validate"),
    ],
)
def test_an_example_learns_from_answers_alone(example, options, folder, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr("sys.argv", [example, str(folder), *options.split()])
    runpy.run_path(str(ROOT / "examples" / example), run_name="__main__")
    answers, symbols = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out.splitlines()[0]))
    assert min(answers, symbols) > 95
