"""Time a real `blicket serve` beside the same calls in Python, put long work beside a question, and soak it.

The index is MADE UP, as in searching.py: each picture has about 9 objects and 22 spare regions, whose features lie near
the model's own words. The files are small JPEGs that show the objects' boxes. The boxes are random, so no
picture shows a man wearing a hat, and few can be passed over in that search.

In the soak, clients ask, search and teach until the server is killed in their midst. Every lesson that it acknowledged
must then be in the file. The exit status is 1 if one is not, or if there was any error. It needs Linux.
"""

import argparse
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count, product
from pathlib import Path

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # as in the server, and before torch is imported

import httpx
import numpy as np
import torch
from PIL import Image, ImageDraw
from searching import FRAME, Regions
from torch.nn.functional import normalize

import blicket
from blicket.collection.stamps import Stamp
from blicket.common.tables import columns
from blicket.learners.views import unit
from blicket.perception.encoders.region_features import NAMED
from blicket.perception.strips import picture_hash

QUESTIONS = ["Is there a wug?", "How many dogs are there?", "Is there a man wearing a hat?", "What is left of the car?"]
SEARCHES = [
    "a wug",
    "a dog",
    "a person",
    "an animal",
    "a man wearing a hat",
    "a dog left of a car",
    "an animal near a dax",
]
NOUNS = re.findall(
    r"\w+",
    "cat horse bird tree shirt chair boat bicycle cake clock lamp window flower book phone pizza train umbrella cup "
    "bench child vehicle food furniture fruit building bed bus fence plate shoe sign",
)
CORRECTED = ["a wug", "a dog", "a person", "an animal"]
TAUGHT = {"wug": "dog", "dax": "bottle"}  # and what each is like
SLOW_QUERY = "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f }"
SECONDS_FOR_A_CALL, FEWEST_REPEATS = 10, 4  # a slow call is repeated less often
PICTURES_AT_ONCE = 1000
TOKEN = "the-benchmarks-token"
SYLLABLES = ["zu", "xi", "vo", "qe", "ju", "ky", "wo", "fu"]
NEW_WORDS = ["".join(parts) + "p" for parts in product(SYLLABLES, repeat=3)]


# ---- The knowledge base and its folder


class Features(Regions):
    """A server projects features itself, so these are features whose projections are near the made-up points."""

    def with_evidence(self, words, clarity, traits):
        looks, space = self.looks(words, clarity), self.space
        named = normalize(space.mean[:NAMED] + space.spread * looks[:, :NAMED])
        others = space.looks.mean + 0.7 * unit(looks[:, NAMED:] @ space.looks.weight.T, space.looks.sources)
        return torch.cat([named, others, self.evidence(words, traits)], 1).numpy()


def drawn(file, scene):
    image = Image.new("RGB", FRAME, tuple(random.choices(range(150, 256), k=3)))
    for box in scene.boxes:
        ImageDraw.Draw(image).rectangle(box, tuple(random.choices(range(200), k=3)))
    image.save(file, quality=30)
    with Image.open(file) as saved:
        return file.name, Stamp.at(file).with_digest(file), replace(scene, picture_hash=picture_hash(saved))


def build(kb, folder, pictures):
    folder.mkdir()
    with blicket.Reasoner.open(kb, "photos") as reasoner:
        regions = Features(reasoner, "photos")
        with reasoner._store.writing(folder, reasoner._state.settings["detector"]) as writer:
            while (done := len(writer.index)) < pictures:
                scenes = regions.scenes(min(PICTURES_AT_ONCE, pictures - done))
                writer.add([drawn(folder / f"{number}.jpg", scene) for number, scene in enumerate(scenes, done)])
        for word, like in TAUGHT.items():
            found = reasoner.find(like, limit=5)
            reasoner.teach_labels([blicket.Label(one.picture, word, one.boxes[0]) for one in found])


def working_copy(kb, folder):
    """So that what is kept stays as it was built. Shards never change, so links to them will do."""
    folder.mkdir()
    shutil.copytree(f"{kb}-index", folder / f"{kb.name}-index", copy_function=link_or_copy)
    return Path(shutil.copy(kb, folder))


def link_or_copy(file, target):
    (os.symlink if file.endswith(".npy") else shutil.copy)(file, target)


# ---- The two ways to call


class InPython:
    def __init__(self, reasoner):
        self.reasoner = reasoner

    def ask(self, question, picture):
        return self.reasoner.ask(question, picture)

    def find(self, text):
        return [found.picture for found in self.reasoner.find(text)]

    def mark(self, search, picture, right):
        self.reasoner.mark(search, picture, right)


class OverHttp:
    def __init__(self, client):
        self.client = client

    def post(self, path, **body):
        return self.client.post(path, json=body).raise_for_status().json()

    def ask(self, question, picture):
        return self.post("/ask", question=question, picture=picture)

    def find(self, text):
        return [found["picture"] for found in self.post("/find", text=text)["pictures"]]

    def mark(self, search, picture, right):
        self.post("/mark", search=search, picture=picture, right=right)


@contextmanager
def served(kb, *folders):
    """The server's process, and a client of it."""
    command = [sys.executable, "-m", "blicket", "serve", *folders, "--port", "0", "--kb", kb]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | {"BLICKET_TOKEN": TOKEN}
    ) as server:
        try:
            url, headers = re.search(r"http://\S+", server.stdout.readline())[0], {"Authorization": f"Bearer {TOKEN}"}
            with httpx.Client(base_url=url, headers=headers, timeout=300, trust_env=False) as client:
                yield server, OverHttp(client)
        finally:
            server.terminate()


def milliseconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return 1000 * (time.perf_counter() - start)


def spread(times):
    return [f"{time:.0f}" for time in np.percentile(times, [50, 95])]


# ---- One client


def alone(python, http, pictures, repeats):
    """The two take turns at going first. They share the file, and each is timed after a lesson of its own."""

    def correct(search):
        def wrong_and_new_ranking(way):
            way.mark(search, rankings[search][-1], False)
            rankings[search] = way.find(search)

        return lambda way, turn: milliseconds(wrong_and_new_ranking, way)

    def after_lesson(call):
        def timed(way, turn):
            way.mark("a dax", random.choice(pictures), False)
            return call(way, turn)

        return timed

    def ask(question):
        return lambda way, turn: milliseconds(way.ask, question, pictures[turn])

    def find(text):
        return lambda way, turn: milliseconds(way.find, text)

    def find_new(way, turn):
        return milliseconds(way.find, NOUNS[turn % len(NOUNS)])

    yield ["one client (ms)", "runs", "HTTP median", "95%", "Python median", "95%", "HTTP adds"]
    for way in http, python:
        way.find("a woman holding a bag")  # loads what a search needs
    for text in SEARCHES:  # a word's pass over the index is remembered, so only its first search has one
        over_http, in_python = (f"{milliseconds(way.find, text):.0f}" for way in (http, python))
        yield [f"find, for the first time: {text}", "1", over_http, "", in_python, "", ""]
    rankings = {search: http.find(search) for search in CORRECTED}
    calls = {f"ask: {question}": ask(question) for question in QUESTIONS}
    calls["find, for the first time: a noun"] = find_new
    calls |= {f"find again: {text}": find(text) for text in SEARCHES}
    calls |= {f"wrong, and find: {search}": correct(search) for search in CORRECTED}
    calls |= {f"after a lesson: {question}": after_lesson(ask(question)) for question in QUESTIONS[::3]}
    calls[f"after a lesson: find {SEARCHES[0]}"] = after_lesson(find(SEARCHES[0]))
    for name, call in calls.items():
        times, end = {http: [], python: []}, time.monotonic() + SECONDS_FOR_A_CALL
        for turn in range(repeats + 1):
            if turn > FEWEST_REPEATS and time.monotonic() > end:
                break
            for way in (http, python) if turn % 2 else (python, http):
                times[way].append(call(way, turn))
        over_http, in_python = times[http][1:], times[python][1:]  # the first loads what it needs
        yield [
            name,
            str(len(over_http)),
            *spread(over_http),
            *spread(in_python),
            f"{np.median(np.subtract(over_http, in_python)):.1f}",
        ]


# ---- A question beside long work


def beside_long_work(http, kb, folder, pictures):
    def index():
        (new := kb.with_name("new")).mkdir()
        for number in range(12):
            Image.effect_noise(FRAME, 50).save(new / f"{number}.jpg")
        job = http.post("/index", folder=str(new))
        while job["state"] in ("waiting", "running"):
            time.sleep(0.2)
            job = http.client.get(f"/jobs/{job['id']}").json()
        assert job["state"] == "done", job
        http.client.delete("/indexes", params={"folder": str(new)}).raise_for_status()

    def teach_many():
        labels = [{"picture": picture, "concept": random.choice(NEW_WORDS[:50])} for picture in pictures[-500:]]
        http.post("/labels", labels=labels)
        http.post("/undo")

    def teach_new_picture():
        Image.effect_noise(FRAME, 50).save(file := kb.with_name("noise.jpg"))
        http.post("/teach", text="This is a zorp.", pictures=[str(file)])
        http.post("/undo")

    def import_from_another_process():
        terms = "".join(f"term {number},term {number // 10}\n" for number in range(1, 30_000))
        (file := kb.with_name("terms.csv")).write_text(f"name,parent\n{terms}")
        for command in (["import", file], ["undo"]):
            subprocess.run([sys.executable, "-m", "blicket", *command, "--kb", kb], check=True, capture_output=True)

    works = {
        "nothing": partial(time.sleep, 2),
        "ranking all pictures, with a relation": partial(
            http.post, "/find", text="a man wearing a hat", limit=len(pictures)
        ),
        "classifying all pictures": partial(http.post, "/classify", folder=str(folder)),
        "a first lesson from a new picture": teach_new_picture,
        "indexing 12 new pictures": index,
        "teaching 50 words from 500 pictures": teach_many,
        "another process importing 30,000 terms": import_from_another_process,
        "a slow SPARQL query": lambda: http.client.get("/sparql", params={"query": SLOW_QUERY}).raise_for_status(),
    }
    http.ask(QUESTIONS[0], pictures[0])
    yield ["a question (ms) beside", "which takes (s)", "median", "95%", "longest"]
    for name, work in works.items():
        with ThreadPoolExecutor(1) as thread:
            running, times = thread.submit(milliseconds, work), []
            while not (times and running.done()):
                times.append(milliseconds(http.ask, QUESTIONS[0], random.choice(pictures)))
                time.sleep(0.02)
        yield [name, f"{running.result() / 1000:.1f}", *spread(times), f"{max(times):.0f}"]


# ---- Many clients, and a kill


def own_megabytes(process):
    """Resident memory, without the files that it has mapped, which the system takes back when it needs to."""
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def soak(server, http, kb, pictures, clients, seconds):
    """Prints what happened, and gives whether all was well."""
    times, errors, killed = defaultdict(list), Counter(), threading.Event()
    labelled, facts, numbers = [], [], count()

    def label(chance):
        word, picture = chance.choice(NEW_WORDS[:20]), pictures[next(numbers) % len(pictures)]
        http.post("/label", picture=picture, concept=word)
        labelled.append((word, picture))

    def state_fact(chance):
        http.post("/teach", text=(fact := f'A "toy {next(numbers)}" is a kind of plaything.'))
        facts.append(fact)

    actions = {
        "ask": lambda chance: http.ask(chance.choice(QUESTIONS), chance.choice(pictures)),
        "find": lambda chance: http.find(chance.choice(SEARCHES)),
        "teach a picture": label,
        "teach a fact": state_fact,
    }

    def client(seed):
        chance = random.Random(seed)
        while not killed.is_set():
            (name,) = chance.choices([*actions], [6, 2, 1.5, 0.5])
            try:
                times[name].append(milliseconds(actions[name], chance))
            except httpx.HTTPStatusError as error:
                errors[f"{name}: {error.response.status_code} {error.response.text[:200]}"] += 1
            except httpx.TransportError as error:
                if not killed.is_set():
                    errors[f"{name}: {error!r}"] += 1

    for text in SEARCHES:  # the soak is of a warm server
        http.find(text)
    memory, end = [], time.monotonic() + seconds
    with ThreadPoolExecutor(clients) as threads:
        running = [threads.submit(client, seed) for seed in range(clients)]
        try:
            while time.monotonic() < end:
                time.sleep(0.25)
                memory.append(own_megabytes(server))
        finally:
            killed.set()
            server.kill()
    for each in running:
        each.result()
    server.wait()

    with blicket.Reasoner.open(kb) as reasoner:
        problems, told = reasoner.check(), {event.text for event in reasoner.history()}
        stored = {(word, shown.picture) for word in dict(labelled) for shown in reasoner.concept(word).shown}
        lost = len({*labelled} - stored) + len({*facts} - told)
    rows = [[name, f"{len(times[name]):,}", *spread(times[name] or [0])] for name in actions]
    show([[f"{clients} clients for {seconds:g} s", "requests", "median (ms)", "95%"], *rows])
    fifths = ", ".join(f"{statistics.median(part):.0f}" for part in np.array_split(memory, 5))
    print(f"Memory (MB), the median of each fifth: {fifths}. The most: {max(memory):.0f}.")
    print(f"Errors: {errors.total()}", *(f"{number} of {error}" for error, number in errors.most_common(5)), sep="\n")
    print(f"After SIGKILL, {lost} of {len(labelled) + len(facts):,} acknowledged lessons are lost.")
    print("`check` finds:", *problems or ["nothing"])
    return not (errors or lost or problems)


def show(rows):
    print("", *columns([*rows]), sep="\n", flush=True)


def main():
    parts = ["alone", "beside", "soak"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=30, help="of each timed call")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=300, help="of the soak")
    parser.add_argument("--parts", nargs="*", choices=parts, default=parts, help="with none, it only builds")
    parser.add_argument("--keep", type=Path, help="keep made-up.kb and pictures/ in this folder, or use those there")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    random.seed(0)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary).resolve()
        home = (arguments.keep or scratch).resolve()
        home.mkdir(parents=True, exist_ok=True)
        if not (home / "made-up.kb").exists():
            build(home / "made-up.kb", home / "pictures", arguments.pictures)
        pictures = sorted(map(str, (home / "pictures").iterdir()))
        print(f"{len(pictures):,} pictures with made-up features, on {torch.get_num_threads()} threads.", flush=True)
        for part in arguments.parts:  # each starts from what was built, with a server of its own
            kb = working_copy(home / "made-up.kb", scratch / part)
            with served(kb, kb.parent) as (server, http):
                if part == "alone":
                    with blicket.Reasoner.open(kb) as reasoner:
                        show(alone(InPython(reasoner), http, pictures, arguments.repeats))
                elif part == "beside":
                    show(beside_long_work(http, kb, home / "pictures", pictures))
                elif not soak(server, http, kb, pictures, arguments.clients, arguments.seconds):
                    sys.exit(1)


if __name__ == "__main__":
    main()
