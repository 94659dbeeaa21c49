"""The product on a device other than the CPU: CUDA where there is one, and else a mock that is stricter."""

import json
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch
from typer.main import get_command
from typer.testing import CliRunner

from blicket import BlicketError, Reasoner
from blicket.cli.commands import app
from blicket.cli.demo import PICTURES
from blicket.cli.output import json_text
from blicket.collection import cluster
from blicket.common import devices
from blicket.common.devices import find_device
from blicket.engine import Executor
from blicket.engine.measures import MEASURES
from blicket.grammar.programs import Program
from blicket.models import model
from blicket.perception import pretrained
from blicket.perception.encoders import transformer
from tests import mock_device
from tests.drawings import draw_things

DEVICE = "cuda" if torch.cuda.is_available() else mock_device.NAME
CPU = torch.device("cpu")
FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(autouse=True)
def no_device_named(monkeypatch):
    monkeypatch.delenv("BLICKET_DEVICE", raising=False)


def prepare_process():
    pretrained.fastest_dtype = lambda device: torch.float32  # a CPU's bfloat16 would differ by more than a fault may
    transformer._Quantised = lambda layers, approximate: transformer.exact([*layers], approximate)  # so would 8 bits
    if DEVICE == mock_device.NAME:
        mock_device.install()


@pytest.fixture(scope="module")
def elsewhere():
    """Calls a function in the one process that has the device."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), prepare_process) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result()


# ---- The device is as strict as CUDA


def evaluate(expression):
    names = {"torch": torch, "np": np, "host": torch.tensor([1.0, 2.0]), "index": torch.tensor([1, 0])}
    return eval(expression, names | {"there": torch.tensor([3.0, 4.0], device=DEVICE), "device": DEVICE})


@pytest.mark.parametrize(
    "expression",
    [
        "there + host",
        "host.add_(there)",
        "host * there[0]",
        "there @ host",
        "torch.cat([there, host])",
        "there.where(host > 1, 0)",
        "there.index_select(0, index)",
        "there.index_put_((index,), host)",
        "host[index.to(device)]",
        "torch.nn.Linear(2, 2)(there)",
    ],
)
def test_the_device_refuses_mixed_tensors(elsewhere, expression):
    with pytest.raises(RuntimeError, match="device"):
        elsewhere(evaluate, f"({expression}).tolist()")


@pytest.mark.parametrize("expression", ["there.numpy()", "np.asarray(there)"])
def test_the_device_refuses_numpy(elsewhere, expression):
    with pytest.raises(TypeError, match="to numpy"):
        elsewhere(evaluate, expression)


@pytest.mark.skipif(DEVICE != mock_device.NAME, reason="CUDA has double precision")
@pytest.mark.parametrize("expression", ["there.double()", "torch.as_tensor(np.ones(2), device=device)"])
def test_the_device_refuses_double_precision(elsewhere, expression):
    with pytest.raises(TypeError, match="float64"):
        elsewhere(evaluate, expression)


@pytest.mark.parametrize(
    ("expression", "numbers"),
    [
        ("there * host[1]", [6, 8]),
        ("there[index]", [4, 3]),
        ("there + host.to(there)", [4, 6]),
        ("there.copy_(host)", [1, 2]),
        ("there.new_tensor(there.numpy(force=True))", [3, 4]),
        ("there[:, None].squeeze_(1) + there", [6, 8]),
    ],
)
def test_the_device_allows_what_cuda_does(elsewhere, expression, numbers):
    assert elsewhere(evaluate, f"(result := {expression}).device.type, result.tolist()") == (DEVICE, numbers)


# ---- The same results as on the CPU


def photographs(reasoner, folder):
    """Lessons, and what to ask and seek afterwards."""
    for seed, name in enumerate(["species/wug/a.png", "species/dax/a.png", "pictures/wug/a.png"]):
        (folder / name).parent.mkdir(parents=True)
        draw_things([name.split("/")[1]], seed)[0].save(folder / name)
    picture, boxes = draw_things(["dax", "wug", "toma"], 5)
    picture.save(folder / "pictures/row.png")
    row = reasoner.see(picture, boxes)
    lessons = [
        reasoner.teach_folder(folder / "species"),
        reasoner.teach("The rightmost thing is a toma.", row),
        reasoner.teach("The rightmost thing is not a wug.", row),
        reasoner.teach("A wug is a kind of zorp. A dax is a kind of zorp."),
        reasoner.teach("The rightmost thing is chasing the leftmost thing.", row),
        reasoner.teach("A fep is a wug that is right of a dax."),
    ]
    questions = [
        "How many zorps are there?",
        "Is the toma chasing the dax?",
        "What is left of the toma?",
        "What kind of zorp is left of the wug?",
        "Is there a fep near the toma?",
    ]
    if "wearing" in reasoner._state.model().relations:
        questions += ["Is the wug wearing the dax?", "What color is the wug?", "Is the wug the same color as the dax?"]
    return lessons, row, questions, ["a wug", "a wug right of a dax", "a toma chasing a zorp"], ["zorp", "toma", "fep"]


def table(reasoner, folder):
    shutil.copytree(PICTURES, folder / "pictures")
    (folder / "species/toma").mkdir(parents=True)
    shutil.copyfile(PICTURES / "crowd.png", folder / "species/toma/a.png")
    shape, colour = reasoner.see(PICTURES / "shape.png"), reasoner.see(PICTURES / "color.png")
    boxed = reasoner.see(PICTURES / "color.png", colour.boxes[:1])
    lessons = [
        reasoner.teach("The object left of the yellow cube is a wug. Wug, cube and sphere are shapes.", shape),
        reasoner.teach("The large sphere is dax. Dax, red and blue are colors.", colour),
        reasoner.teach("The yellow cube is not a wug.", shape),
        reasoner.teach("The wug is chasing the yellow cube.", shape),
        reasoner.teach("A wug is a kind of zorp. A fep is a wug that is left of a cube."),
        reasoner.teach_folder(folder / "species"),
        reasoner.teach("This is not a toma.", boxed),
    ]
    questions = [
        "How many zorps are there?",
        "Is the wug chasing the yellow cube?",
        "What color is the wug?",
        "How many things are behind the wug?",
        "Is there anything of the same color as the wug?",
        "Are there more cubes than dax things?",
    ]
    return lessons, shape, questions, ["a wug", "a wug behind a cube"], ["shape", "fep"]


def journey(model, device, folder):
    """All that a user gets, as plain data."""
    folder.mkdir()
    detector = "proposals" if model == "birds" else None  # DETR is slow, and `photos` has it too
    with Reasoner.open(folder / "a.kb", model, device, detector=detector) as reasoner:
        lessons, scene, questions, searches, among = (table if model == "tabletop" else photographs)(reasoner, folder)
        assert reasoner._state.model().embed(scene.features).device.type == device
        answers = [reasoner.ask(question, scene) for question in questions]
        about_words = [
            "Is a toma a kind of zorp?",
            "Is wug a synonym of toma?",
            "Do wug and dax describe the same property?",
        ]
        reasoner.teach("MetaVerify(Word(wug), Word(dax), rival)")
        answers += map(reasoner.ask, [*about_words, "MetaVerify(Word(toma), Word(dax), rival)"])
        for number, answer in enumerate(answers):
            answer.explain(folder / f"{number}.html")
        results = {
            "lessons": lessons,
            "answers": answers,
            "trees": [re.sub(r"[\d.]+%", "", answer.tree()) for answer in answers],
            "suggestions": [reasoner.suggest("toma"), reasoner.suggest()],
            "index": reasoner.index(folder / "pictures"),
            "found": [reasoner.find(text, limit=limit) for text in searches for limit in (1, None)],
            "uncertain": reasoner.uncertain("wug"),
            "classified": [[*reasoner.classify(folder / "pictures", words)] for words in (among, "taught")],
            "forgotten": reasoner.forget("toma"),
            "relearned": [reasoner.relearn(), reasoner.ask(questions[0], scene)],
        }
    shutil.rmtree(folder)
    return json.loads(json_text(results)), scene.features


def approximately(value):
    if isinstance(value, dict):
        return {key: approximately(part) for key, part in value.items()}
    if isinstance(value, list):
        return [*map(approximately, value)]
    return pytest.approx(value, rel=1e-3, abs=2e-3) if isinstance(value, float) else value


@pytest.mark.parametrize("model", ["photos", "birds", "tabletop"])
def test_the_device_gives_the_results_of_the_cpu(elsewhere, model, tmp_path):
    results, features = elsewhere(journey, model, DEVICE, tmp_path / "work")
    expected, expected_features = elsewhere(journey, model, "cpu", tmp_path / "work")
    for name in expected:
        assert results[name] == approximately(expected[name]), name
    np.testing.assert_allclose(features, expected_features, atol=2e-3)


def judged_by_name(device):
    with Reasoner.open(":memory:", "photos", device) as reasoner:
        questions = "Is a lorry a synonym of truck?", "Do crimson and red describe the same property?"
        return [reasoner.ask(question).probability for question in questions]


def test_names_are_compared_on_the_device(elsewhere):
    assert elsewhere(judged_by_name, DEVICE) == approximately(judged_by_name("cpu"))


def executed(device, measure, backend):
    torch.manual_seed(0)
    executor = Executor(measure, 8, kinds={"color": ["red", "blue"]}, relations=["left"], backend=backend).to(device)
    texts = "Count(Filter(Scene(), red))", "Query(Relate(Filter(Scene(), blue), left), color)"
    tape = executor.compile([*map(Program.parse, texts)], sizes=[3, 4])
    with torch.no_grad():
        result = executor(tape, *(torch.randn(shape).div(10).to(device) for shape in [(7, 8), (7, 2, 8)]))
        return [*result.probabilities().tolist(), float(executor.entailment("red", "blue"))]


@pytest.mark.parametrize("backend", ["reference", "torch"])
@pytest.mark.parametrize("measure", MEASURES)
def test_every_measure_runs_on_the_device(elsewhere, measure, backend):
    assert elsewhere(executed, DEVICE, measure, backend) == approximately(executed("cpu", measure, backend))


def reasoned(device):
    """Each way through exact inference: circuits, picks, long numbers, certain facts, a rare answer, and sampling."""
    rules = "reached(X) :- first(X). reached(Y) :- reached(X), left(X, Y)."
    executor = Executor(kinds={"digit": range(10)}, concepts=["first"], relations=["left", "nearness"], rules=rules)
    first, digits = "Filter(Scene(), first)", "Digits(Scene(), digit)"
    cases = [
        (f"Add(Value({first}, digit), Sum(Scene(), digit))", 3, 9),
        (f"Count(AERelate(Middle({first}), digit))", 3, 1),
        (f"Nearest(Filter(Scene(), reached), {first})", 3, 0),
        (f"Query({first}, digit)", 3, 2),
        (f"Add({digits}, {digits})", 7, 2468),
        ("Sum(Scene(), digit)", 250, 0),
        ("Count(Filter(Scene(), reached))", 16, 16),
        (f"Count(RelateAny({first}, left))", 16, 16),
    ]
    found = []
    for text, size, answer in cases:
        for sharpness in 1, 1e9:
            torch.manual_seed(0)
            logits = [torch.randn(2 * size, 10), torch.randn(2 * size), *torch.randn(2, 2 * size**2)]
            digit, *facts = (sharpness * own.to(device).requires_grad_() for own in logits)
            given = dict(zip(["first", "left", "nearness"], map(torch.sigmoid, facts), strict=True))
            tape = executor.compile([Program.parse(text)] * 2, [size] * 2)
            result = executor(tape, probabilities=given | {"digit": digit.softmax(1)})
            loss = result.loss([answer] * 2)
            slopes = torch.autograd.grad(loss, [digit, *facts], allow_unused=True)
            assert loss.device.type == result.distribution(0).device.type == device
            found += [
                loss.item(),
                *result.probabilities().tolist(),
                sum(s.norm().item() for s in slopes if s is not None),
            ]
    return found


def test_exact_inference_runs_on_the_device(elsewhere):
    assert elsewhere(reasoned, DEVICE) == approximately(reasoned("cpu"))


def seen_under_autocast(device, kb):
    with Reasoner.open(kb, "tabletop", device) as reasoner:
        plain = reasoner.see(PICTURES / "color.png")
        with torch.autocast(device, torch.bfloat16):
            cast = reasoner.see(PICTURES / "color.png")
    return plain.features, cast.features


@pytest.mark.parametrize("device", sorted({"cpu", DEVICE} - {mock_device.NAME}))
def test_a_hosts_autocast_does_not_change_the_features(elsewhere, device, kb):
    np.testing.assert_allclose(*elsewhere(seen_under_autocast, device, kb), atol=1e-5)


def test_tf32_is_off_until_the_last_network_has_run():
    convolutions, first, second = torch.backends.cudnn.conv, pretrained._exact_convolutions, ExitStack()
    with first:
        second.enter_context(pretrained._exact_convolutions)  # as another thread would
    with second:
        assert convolutions.fp32_precision == "ieee"
    assert convolutions.fp32_precision == "tf32"


# ---- Choosing one


def run(*arguments, **environment):
    return CliRunner().invoke(app, [*map(str, arguments)], env=environment, catch_exceptions=False)


def devices_of_models(*arguments, **environment):
    """Runs a command, and gives the type of device of each model that it loaded."""
    models, load = [], model.load_model
    with patch.object(model, "load_model", lambda *parts: models.append(load(*parts)) or models[-1]):
        assert run(*arguments, **environment).exit_code == 0
    assert "BLICKET_DEVICE" not in os.environ
    return {model.device.type for model in models}


def test_every_command_takes_a_device():
    commands = get_command(app).commands
    assert [name for name in commands if not any("--device" in option.opts for option in commands[name].params)] == []


def test_commands_compute_on_the_device_that_is_named(elsewhere, kb):
    run("init", "--model", "tabletop", "--kb", kb)
    ask = partial(devices_of_models, "ask", "Is there a cube?", PICTURES / "color.png", "--kb", kb)
    assert elsewhere(ask, "--device", DEVICE) == {DEVICE}
    assert elsewhere(partial(ask, BLICKET_DEVICE=DEVICE)) == {DEVICE}
    assert elsewhere(partial(ask, BLICKET_DEVICE=DEVICE), "--device", "cpu") == {"cpu"}
    assert elsewhere(devices_of_models, "demo", "--device", DEVICE) == {DEVICE}


@pytest.mark.parametrize(
    "arguments",
    [
        ["teach", "This is a wug.", PICTURES / "color.png"],
        ["ask", "Is there a cube?", PICTURES / "color.png"],
        ["index", PICTURES],
        ["classify", PICTURES, "--among", "shape"],
        ["relearn", "--model", "birds"],
        ["tune", "answers.csv", "--out", "parser.safetensors"],
        ["train", "tabletop", "--out", "model"],
        ["eval", "new-words", "--out", "figures.json"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_device_that_cannot_be_used_is_refused_before_anything_is_written(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BLICKET_KB", raising=False)
    shutil.copyfile(FIXTURES / "tabletop-words.kb", "blicket.kb")  # which gains its vision when a picture is first seen
    Path("answers.csv").write_text("question,answer\nIs there a cube?,yes\n")
    run("concepts")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(BlicketError, match='Cannot use the device "cuda:99"'):
        run(*arguments, "--device", "cuda:99")
    assert {file: file.is_file() and file.read_bytes() for file in tmp_path.iterdir()} == before


def test_workers_take_the_device_that_is_named(kb, monkeypatch):
    recipes = []
    monkeypatch.setattr(cluster, "see_on_cluster", lambda address, recipe, files: recipes.append(recipe) or ())
    for device in (None, "cpu"):
        with Reasoner.open(kb, "tabletop", device) as reasoner:
            reasoner.index(PICTURES, scheduler="unused")
    monkeypatch.setenv("BLICKET_DEVICE", "abacus")  # the worker's own
    with pytest.raises(BlicketError, match="abacus"):
        cluster._perception(recipes[0])
    assert cluster._perception(recipes[1]).device == CPU


def output_of(script, *arguments):
    command = [sys.executable, "-c", f"import os, sys\nfrom blicket.cli.commands import app\n{script}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1]


def test_naming_a_device_does_not_import_torch(kb):
    script = """
for command in "init", "concepts", "history", "check":
    app([command, "--kb", sys.argv[1], "--device", "cuda"], standalone_mode=False)
os.environ["BLICKET_DEVICE"] = "cuda"
app(["forget", "man", "--kb", sys.argv[1]], standalone_mode=False)
print("torch" in sys.modules)
"""
    assert output_of(script, kb) == "False"


def test_a_command_on_the_cpu_cannot_see_the_gpu(kb):
    script = """
from blicket.cli import asking
asking.kb_exists = lambda kb: sys.exit(print(repr(os.environ["CUDA_VISIBLE_DEVICES"])))
app(["init", "--kb", sys.argv[1], "--device", "cpu"])
"""
    assert output_of(script, kb) == "''"


def test_a_reasoner_on_the_cpu_leaves_cuda_alone(kb, monkeypatch):
    monkeypatch.setattr(devices, "_default_device", lambda process: pytest.fail("It looked for a GPU."))
    monkeypatch.setattr(torch.cuda, "_lazy_init", lambda: pytest.fail("It started CUDA."))
    with Reasoner.open(kb, "tabletop", "cpu") as reasoner:
        reasoner.teach("The large sphere is dax.", PICTURES / "color.png")
        assert reasoner.ask("Is there a dax thing?", PICTURES / "color.png").value is True


# ---- Falling back


@pytest.fixture
def warned(caplog, monkeypatch):
    """The lines that are logged, as if no device had been chosen yet."""
    monkeypatch.setattr(devices, "_default_device", cache(devices._default_device.__wrapped__))
    return lambda: [record.getMessage() for record in caplog.records if record.name == "blicket"]


@pytest.mark.parametrize("failing", ["ones", "conv2d"])
def test_a_gpu_that_fails_gives_way_to_the_cpu_with_one_line(failing, warned, monkeypatch):
    def fail(*arguments, **options):
        raise RuntimeError("CUDA error: out of memory\nCUDA kernel errors might be asynchronously reported")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", lambda *shape, device: torch.full(shape, 1.0))
    monkeypatch.setattr(torch, failing, fail)
    assert [find_device(None), find_device(None)] == [CPU, CPU]
    assert warned() == ["The GPU cannot be used, so Blicket runs on the CPU: CUDA error: out of memory"]
    with pytest.raises(BlicketError, match=r'^Cannot use the device "cuda": CUDA error: out of memory$'):
        find_device("cuda")


@pytest.mark.filterwarnings("error")
def test_an_old_driver_gives_one_line(warned, monkeypatch):
    complain = partial(warnings.warn, "CUDA initialization: The NVIDIA driver is too old.\nPlease update it.")
    monkeypatch.setattr(torch.cuda, "is_available", complain)
    assert find_device(None) == CPU
    assert warned() == [
        "The GPU cannot be used, so Blicket runs on the CPU: CUDA initialization: The NVIDIA driver is too old."
    ]


def test_a_machine_without_a_gpu_says_nothing(warned, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert (find_device(None), warned()) == (CPU, [])
