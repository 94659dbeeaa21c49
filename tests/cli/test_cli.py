"""The commands, each in a process of its own."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.drawings import draw_things
from tests.strategies import clevr_record


@pytest.fixture
def blicket(tmp_path):
    def run(*arguments, status=0, **environment):
        command = [sys.executable, "-m", "blicket", *map(str, arguments)]
        environment = {name: value for name, value in os.environ.items() if name != "BLICKET_KB"} | environment
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


def test_the_main_job(blicket, data):
    one, *others = sorted((data / "cub/images/156.White_eyed_Vireo").iterdir())[:4]
    stranger = min((data / "cub/images/100.Brown_Pelican").iterdir())
    blicket("init", "--model", "birds")
    blicket("import", data / "cub/taxonomy.ttl")
    assert "White eyed Vireo" in blicket("teach", "This is a white-eyed vireo. It is a kind of vireo.", one).stdout
    assert blicket("ask", "Is there a white-eyed vireo?", others[0]).stdout.startswith("yes")
    rows = json.loads(blicket("ask", "Is there a white-eyed vireo?", *others, stranger, "--json").stdout)
    assert [row["value"] for row in rows] == [True, True, True, False]
    assert rows[0]["program"] == 'Exist(Filter(Scene(), "White eyed Vireo"))'


def test_choosing_the_file_listing_and_forgetting(blicket, tmp_path):
    assert "blicket init" in blicket("concepts", status=2).stderr
    blicket("init", BLICKET_KB="named.kb")
    blicket("forget", "Glasses", "--kb", "named.kb", BLICKET_KB="other.kb")
    names = {row["name"] for row in json.loads(blicket("concepts", "--json", "--kb", "named.kb").stdout)}
    assert {"glass", "glasses"} & names == {"glass"}
    assert [path.name for path in tmp_path.iterdir()] == ["named.kb"]


def test_a_file_that_cannot_be_looked_at(blicket, tmp_path):
    (tmp_path / "loop.kb").symlink_to("loop.kb")
    assert "Cannot use the knowledge base loop.kb" in blicket("concepts", "--kb", "loop.kb", status=2).stderr


def test_only_init_fills_an_empty_file(blicket, tmp_path):
    (tmp_path / "blicket.kb").touch()
    assert "blicket init" in blicket("forget", "wug", status=2).stderr
    assert blicket("init", "--model", "birds").stdout.startswith("Made")


def test_a_terminal_that_cannot_show_a_name(blicket):
    blicket("init")
    assert "\\u9ebb" in blicket("teach", "A 麻雀 is a kind of bird.", PYTHONIOENCODING="ascii").stdout


def test_a_mistake_is_one_message_and_status_two(blicket, tmp_path):
    blicket("init")
    before = (tmp_path / "blicket.kb").read_bytes()
    for arguments, message in [
        (("ask", "Is there a bycicle?", "a.jpg", "b.jpg"), '"bicycle"'),
        (("ask", "Exist(Count(Scene()))", "a.jpg"), "gives a number"),
        (("teach", "This is a wug.", "absent.jpg"), "absent.jpg"),
        (("init", "--model", "birds"), "made with the model"),
    ]:
        done = blicket(*arguments, status=2)
        assert (done.stdout, done.stderr.count(message)) == ("", 1)
    assert (tmp_path / "blicket.kb").read_bytes() == before


def test_a_hub_that_cannot_be_reached(blicket, tmp_path):
    class HangsUp(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.close_connection = True

        do_GET = do_HEAD

    draw_things(["wug"], 0)[0].save(tmp_path / "wug.png")
    blicket("init")
    before = (tmp_path / "blicket.kb").read_bytes()
    with HTTPServer(("127.0.0.1", 0), HangsUp) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_CACHE": str(tmp_path / "empty")}
        done = blicket("teach", "This is a wug.", "wug.png", status=2, **environment)
        hub.shutdown()
    assert done.stderr.startswith("Cannot download google/siglip2-base-patch16-224")
    assert len(done.stderr.splitlines()) == 1
    assert (tmp_path / "blicket.kb").read_bytes() == before


@pytest.mark.parametrize("arguments", [["--help"], ["concepts"], ["forget", "man"]])
def test_light_commands_do_not_import_torch(blicket, arguments):
    blicket("init")
    imported = {
        line.split("|")[-1].strip() for line in blicket(*arguments, PYTHONPROFILEIMPORTTIME="1").stderr.split("\n")
    }
    assert "blicket.reasoner" in imported
    assert not imported & {"torch", "transformers", "rdflib", "numba"}


def test_bench_reports_its_three_speeds(blicket, tmp_path):
    steps = [
        {"function": "scene", "inputs": []},
        {"function": "filter_color", "inputs": [0], "value_inputs": ["red"]},
        {"function": "count", "inputs": [1]},
    ]
    question = {"question": "How many red things are there?", "program": steps, "image_filename": "a", "answer": "1"}
    (tmp_path / "q.json").write_text(json.dumps({"questions": [question] * 5}))
    (tmp_path / "s.json").write_text(
        json.dumps({"scenes": [clevr_record("small red metal cube") | {"image_filename": "a"}]})
    )
    report = json.loads(
        blicket(
            "bench", "--json", "--measure", "box", "--threads", 1, "--questions", "q.json", "--scenes", "s.json"
        ).stdout
    )
    assert report["programs"] == 5
    assert all(report[f"{kind}_programs_per_second"] > 0 for kind in ("forward", "training", "cold"))
    assert report["single_question_microseconds"] > 0


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [("--plot", "speed.txt", "end in .png"), ("--device", "meta", "meta"), ("--measure", "cube", "no measure")],
)
def test_bench_refuses_before_it_measures(blicket, option, value, message):
    assert message in blicket("bench", option, value, status=2).stderr


def test_parse_shows_the_program_its_parser_and_its_confidence(blicket):
    blicket("init", "--model", "tabletop")
    assert (
        blicket("parse", "how many blocks").stdout
        == "Count(Filter(Scene(), cube))\nparser: grammar\nconfidence: 100.0%\n"
    )
    reading = json.loads(blicket("parse", "how many blocks", "--parser", "neural", "--json").stdout)
    assert (reading["program"], reading["parser"]) == ("Count(Filter(Scene(), cube))", "neural")
    assert 0.9 < reading["confidence"] <= 1
    assert (
        "Cannot understand"
        in blicket("parse", "how many blocks are are there?", "--parser", "grammar", status=2).stderr
    )


def test_with_json_an_error_is_one_line_of_json(blicket):
    blicket("init", "--model", "tabletop")
    done = blicket("ask", "Is there a cube?", "absent.jpg", "--json", status=2)
    (line,) = done.stderr.splitlines()
    error = json.loads(line)["error"]
    assert (done.stdout, error["kind"], error["path"]) == ("", "bad_picture", "absent.jpg")
    assert "absent.jpg" in error["message"]
