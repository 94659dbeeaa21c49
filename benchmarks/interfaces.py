"""Each feature through Python, a warm server and the command line, with `photos`.

python benchmarks/interfaces.py FOLDER --pictures 16
python benchmarks/interfaces.py --pictures 10000 --classes 50000

Without a folder, the pictures' features are MADE UP, as in serving.py. So are the ontology's classes. Each call has
other words or another picture than the one before, and each change is undone.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ontologies import write_ontology
from serving import NOUNS, build, milliseconds, served
from starting import indexed_sample

import blicket

RULE = "companion(X) :- animal(X), near(X, Y), person(Y)."


class Feature(NamedTuple):
    python: Callable[[], object]
    http: tuple[str, str, dict] | None
    command: list
    changes: bool = False


def features(reasoner, home, names, turn):
    folder, out, noun = home / "pictures", home / f"out{turn}", NOUNS[turn % len(NOUNS)]
    pictures = sorted(map(str, folder.iterdir()))
    picture, name = pictures[turn % len(pictures)], names[-1 - turn % len(names)]
    query = f'SELECT ?name {{ ?c blicket:name "{name}" ; rdfs:subClassOf+/blicket:name ?name }}'
    among, lesson, fact = NOUNS[turn % 9 :][:8], "This is a fep.", f"A fep is a kind of {noun}."

    def call(method, *arguments, **options):
        return partial(getattr(reasoner, method), *arguments, **options)

    def ask(question, *picture):
        body = {"question": question, "picture": picture[0] if picture else None}
        return Feature(call("ask", question, *picture), ("POST", "/ask", body), ["ask", question, *picture])

    def find(text):
        return Feature(call("find", text), ("POST", "/find", {"text": text}), ["find", text])

    def teach(text, *shown):
        request = "POST", "/teach", {"text": text, "pictures": shown}
        return Feature(call("teach", text, *shown), request, ["teach", text, *shown], changes=True)

    question = f"Is there a {noun} left of a person?"
    return {
        "ask about a picture": ask(question, picture),
        "ask about words": ask(f"Is a {noun} a kind of animal?"),
        "count pictures": ask(f"How many pictures have a {noun}?"),
        "explain": Feature(
            lambda: reasoner.ask(question, picture).to_html(),
            ("POST", "/explain", {"question": question, "picture": picture}),
            ["ask", question, picture, "--explain", f"{out}.html"],
        ),
        "find": find(f"a red {noun}"),
        "find, with a relation": find(f"a {noun} on a table"),
        "find --like": Feature(
            call("find", like=picture), ("POST", "/find", {"like": picture}), ["find", "--like", picture]
        ),
        "classify": Feature(
            call("classify", folder, among),
            ("POST", "/classify", {"folder": str(folder), "among": among}),
            ["classify", folder, *(f"--among={word}" for word in among)],
        ),
        "index, unchanged": Feature(call("index", folder), None, ["index", folder]),
        "teach an example": teach(lesson, picture),
        "teach a fact": teach(fact),
        "rules": Feature(call("add_rules", RULE), None, ["rules", home / "rules.dl"], changes=True),
        "suggest": Feature(call("suggest", "wug"), None, ["suggest", "wug"]),
        "import 100 terms": Feature(
            call("import_ontology", home / "terms.csv"), None, ["import", home / "terms.csv"], True
        ),
        "concepts": Feature(call("concepts"), ("GET", "/concepts", {}), ["concepts"]),
        "concepts NAME": Feature(call("concept", name), ("GET", "/concept", {"name": name}), ["concepts", name]),
        "sparql": Feature(lambda: [*reasoner.sparql(query)], ("GET", "/sparql", {"query": query}), ["sparql", query]),
        "export": Feature(
            call("export", f"{out}.ttl"), ("GET", "/export", {"format": "ttl"}), ["export", f"{out}.ttl"]
        ),
        "forget": Feature(call("forget", "wug"), ("POST", "/forget", {"name": "wug"}), ["forget", "wug"], changes=True),
        "rename": Feature(call("rename", "wug", "fep"), None, ["rename", "wug", "fep"], changes=True),
        "merge": Feature(call("merge", home / "other.kb"), None, ["merge", home / "other.kb"], changes=True),
        "relearn": Feature(call("relearn"), None, ["relearn"]),
        "backup": Feature(call("backup", f"{out}.kb"), ("GET", "/backup", {}), ["backup", f"{out}.kb"]),
        "check": Feature(call("check"), None, ["check"]),
    }


def prepare(home, source, pictures, classes):
    """Gives the knowledge base and its classes' names."""
    if source:
        kb = indexed_sample(source, home, "photos", pictures)
    else:
        build(kb := home / "made-up.kb", home / "pictures", pictures)
    names = write_ontology(home / "classes.ttl", classes, branching=10)
    (home / "rules.dl").write_text(RULE)
    (home / "terms.csv").write_text("name,parent\n" + "".join(f"term {n},term {n // 10}\n" for n in range(1, 101)))
    first, second, *_ = sorted((home / "pictures").iterdir())
    with blicket.Reasoner.open(kb) as reasoner, blicket.Reasoner.open(home / "other.kb", "photos") as other:
        reasoner.import_ontology(home / "classes.ttl")
        reasoner.teach("This is a wug.", first)
        other.teach("This is a toma. A toma is a kind of toy.", reasoner.see(second))
    return kb, names


def callers(feature, client, kb):
    """For each interface, what calls the feature through it, or None."""

    def request(method, path, arguments):
        client.request(method, path, **{"json" if method == "POST" else "params": arguments}).raise_for_status()

    def command(arguments):
        subprocess.run([sys.executable, "-m", "blicket", *arguments, "--kb", kb], check=True, capture_output=True)

    return feature.python, feature.http and partial(request, *feature.http), partial(command, feature.command)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--pictures", type=int, default=16)
    parser.add_argument("--classes", type=int, default=100)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", action="append", help="a feature's name")
    given, turns = parser.parse_args(), count()
    with tempfile.TemporaryDirectory() as temporary:
        home = Path(temporary).resolve()
        kb, names = prepare(home, given.folder, given.pictures, given.classes)
        folders = [home, given.folder] if given.folder else [home]
        with served(kb, *folders) as (_, http), blicket.Reasoner.open(kb) as reasoner:

            def timed(name, interface):
                feature = features(reasoner, home, names, next(turns))[name]
                if call := callers(feature, http.client, kb)[interface]:
                    took = milliseconds(call)
                    if feature.changes:
                        reasoner.undo()
                    return took
                return None

            importing = partial(subprocess.run, [sys.executable, "-c", "import torch"], check=True)
            print(f"`import torch` takes {statistics.median(milliseconds(importing) for _ in range(3)):.0f} ms.")
            print(f"{'Medians, in ms':24}{'Python':>9}{'server':>9}{'command':>9}")
            for name in given.only or features(reasoner, home, names, 0):
                # The first call loads what the feature needs.
                times = [[timed(name, interface) for _ in range(given.runs + 1)][1:] for interface in range(3)]
                cells = [f"{statistics.median(own):9.0f}" if own[0] else " " * 9 for own in times]
                print(f"{name:24}{''.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
