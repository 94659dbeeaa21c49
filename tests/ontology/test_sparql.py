import csv
import io
import json
import pickle
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import pytest
from rdflib import RDFS, SKOS, Graph, Literal, URIRef
from rdflib.query import Result

import blicket
from blicket import BlicketError
from blicket.ontology.views import workers
from tests.ontology import views
from tests.ontology.views import EX, FIXTURES, ODD_NAMES, add, add_chain, fixture, run

DOCUMENTED = re.findall(
    r"```sparql\n(.*?)```", (Path(__file__).parents[2] / "docs/reference/queries.md").read_text(), re.S
)
# What looks like a prefixed name, or like an IRI and a string, holds the keyword.
HIDDEN = [
    "PREFIX : <URL> SELECT * { SERVICE:x { ?s ?p ?o } }",
    "PREFIX : <URL> PREFIX SERVICE: <URL> SELECT * { SERVICE:x { ?s ?p ?o } }",
    "SELECT * { FILTER(1<'>'||true) SERVICE <URL> { ?s ?p ?o } } #'",
]
DIGITS = " ".join(f"VALUES ?v{place} {{ 0 1 2 3 4 5 6 7 8 9 }}" for place in range(12))


@pytest.fixture(scope="module")
def garden(tmp_path_factory):
    with views.garden(tmp_path_factory.mktemp("garden")) as reasoner:
        yield reasoner


def values(reasoner, query):
    return [tuple(node if node is None else node.toPython() for node in row) for row in reasoner.sparql(query)]


def test_the_documented_queries(garden):
    kinds, taught, pictures, unseen = DOCUMENTED
    assert values(garden, kinds) == [("crane",), ("vireo",), ("wug",)]
    assert values(garden, taught) == [("wug", 2), ("dax", 1), ("fep", 1)]
    ((*shown, time),) = values(garden, pictures)
    assert shown == ["fep", "/pictures/fep.jpg", "[1.0, 2.0, 8.0, 9.0]"]
    assert time == datetime.fromisoformat(garden.concept("fep").shown[0].time)
    assert [(name, Path(file).name) for name, file in values(garden, unseen)] == [
        (name, "birds.ttl") for name in ("crane", "crane", "wing")
    ]


def test_queries_see_what_was_taught(garden):
    is_bird = 'ASK { ?wug blicket:name "wug" ; rdfs:subClassOf* [ blicket:name "bird" ] }'
    assert garden.sparql(is_bird).askAnswer is True
    learners = "SELECT DISTINCT ?learner { ?word blicket:learnedBy/blicket:learner ?learner }"
    assert values(garden, learners) == [("forms",)]
    corrections = "SELECT * { [] blicket:name ?name ; blicket:counterExample/blicket:statedBy/blicket:text ?lesson }"
    assert values(garden, corrections) == [("wug", "This is not a wug.")]
    relations = "SELECT ?relation (COUNT(?pair) AS ?pairs) { ?pair blicket:relation ?relation } GROUP BY ?relation"
    assert values(garden, relations) == [("riding on", 1)]
    places = "CONSTRUCT { ?word skos:broader ?parent } { ?word blicket:exampleCount ?count ; rdfs:subClassOf ?parent }"
    assert set(garden.sparql(places)) == {(URIRef(f"{EX}Wug"), SKOS.broader, URIRef(f"{EX}Vireo"))}


@pytest.mark.parametrize(
    "pattern",
    [
        "?s ?p ?o",
        "?s rdfs:subClassOf+ ?o",
        "?s (skos:broader|^skos:broader)+ ?o",
        f"?s rdfs:subClassOf/^rdfs:subClassOf/rdfs:subClassOf <{EX}Bird>",
        "?s rdfs:subClassOf? ?o FILTER isIRI(?s)",
        f"<{EX}Wug> rdfs:subClassOf* ?o",
        "?s a ?kind ; blicket:name ?name OPTIONAL { ?s blicket:exampleCount ?count } MINUS { ?s a skos:Concept }",
    ],
)
def test_answers_are_those_of_rdflib_on_a_plain_graph(garden, pattern):
    query = f"SELECT * {{ {pattern} }}"
    expected = {frozenset(row.items()) for row in garden.rdf_graph().query(query).bindings}
    assert {frozenset(row.items()) for row in garden.sparql(query).bindings} == expected != set()


def test_every_triple_is_found_from_each_of_its_ends(garden):
    everything = len(garden.rdf_graph())
    for again in ("?s ?q ?x", "?x ?q ?o", "?s ?p ?o"):
        same = {"?s ?q ?x": "?x = ?o && ?q = ?p", "?x ?q ?o": "?x = ?s && ?q = ?p", "?s ?p ?o": "true"}[again]
        query = f"SELECT DISTINCT ?s ?p ?o {{ ?s ?p ?o FILTER EXISTS {{ {again} FILTER({same}) }} }}"
        assert len(garden.sparql(query)) == everything


def test_skos_terms_are_found_by_rdfs_too(garden):
    described = garden.sparql(f"DESCRIBE <{EX}Vireo>").graph
    for predicate in (RDFS.label, SKOS.prefLabel):
        assert [*described.objects(None, predicate)] == [Literal("vireo", "en")]
    assert values(garden, f"SELECT ?kind {{ <{EX}Vireo> skos:narrower ?kind }}") == [(f"{EX}Wug",)]


def test_details_of_sparql(garden):
    assert garden.sparql(f"PREFIX b: <urn:blicket:> PREFIX : <{EX}> ASK {{ :Wug b:name ?x; blicket:name ?x }}")
    assert [*map(str, garden.sparql("SELECT * { ?z ?a ?m . ?m ?b ?y } LIMIT 1").vars)] == [*"zamby"]
    assert len(garden.sparql("SELECT ?s (COUNT(?o) AS ?n) { ?s blicket:valueOf ?o } GROUP BY ?s")) == 0
    assert values(garden, "SELECT (COUNT(?o) AS ?n) { ?s blicket:valueOf ?o }") == [(0,)]
    assert values(garden, 'SELECT ("a\tb" AS ?text) {}') == [("a\tb",)]
    assert (
        len(garden.sparql('CONSTRUCT { ?name a ?s . ?s a ?bad } { ?s blicket:name ?name BIND(IRI("a b") AS ?bad) }'))
        == 0
    )


KINDS = "VALUES ?name { 'bird' 'wing' } ?c blicket:name ?name OPTIONAL { ?kind rdfs:subClassOf ?c }"


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("SELECT * { ?s blicket:name ?name FILTER(false) }", []),
        ("SELECT * { ?s ?p ?o VALUES ?s {} }", []),
        ("SELECT (COUNT(*) AS ?n) { VALUES (?a ?b) {} }", [(0,)]),
        (
            "SELECT * { VALUES ?name { 'anvil' 'wing' } OPTIONAL { ?c blicket:name ?name } } ORDER BY ?name",
            [("anvil", None), ("wing", f"{EX}Wing")],
        ),
        (
            f"SELECT ?name (COUNT(DISTINCT ?kind) AS ?n) (MIN(?kind) AS ?m) {{ {KINDS} }} GROUP BY ?name ORDER BY ?n",
            [("wing", 0, None), ("bird", 2, f"{EX}Crane")],
        ),
        ("SELECT ?none { ?c blicket:name 'crane' }", [(None,), (None,)]),
        (f"SELECT (GROUP_CONCAT(DISTINCT ?p; separator='/') AS ?all) {{ <{EX}Crane> rdfs:subClassOf ?p }}",
         [(f"{EX}Bird",)]),
        ("SELECT (LANG(GROUP_CONCAT(?x)) AS ?tag) { VALUES ?x { 'a'@en } }", [("",)]),
        ("SELECT (GROUP_CONCAT(DISTINCT ?x) AS ?all) { VALUES ?x { 'a'@en 'a'@de 'a'@en } }", [("a a",)]),
        ("PREFIX wn: <x:> SELECT (wn:dog.n.01 AS ?dog) (TRUE AS ?yes) {}", [("x:dog.n.01", True)]),
        ("SELECT * { <x:unknown> rdfs:subClassOf* ?c }", [("x:unknown",)]),
        ("SELECT ?p { <x:unknown> ?p ?o }", []),
        ("SELECT (5 - 2 - 1 AS ?x) (8 / 4 / 2 AS ?y) {}", [(2, 1)]),  # pyoxigraph 0.5.9 groups these from the right
        ("SELECT\xa0?größe\xa0{ BIND('a\xa0b' AS ?größe) }", [("a\xa0b",)]),
        ("SELECT ?c { ?c blicket:name 'wing' FILTER((1<2)&&3>2) ?c a owl:Class FILTER(1<2&&(3>2)) }", [(f"{EX}Wing",)]),
        (f"BASE <{EX}> SELECT ?name {{ <Wing> blicket:name ?name }}", [("wing",)]),
    ],
    ids=range(16),
)  # fmt: skip
def test_results_are_those_of_the_standard(garden, query, rows):
    assert values(garden, query) == rows


def test_a_result_behaves_as_rdflibs_own(garden):
    result = garden.sparql(f"SELECT ?label ?none {{ <{EX}Bird> skos:altLabel ?label }}")
    (row,) = result
    assert (row.label, row["none"], row.asdict()) == (Literal("fowl", "en"), None, {"label": row[0]})
    assert isinstance(result, Result) and result.serialize(format="csv").split() == [b"label,none", b"fowl,"]


def test_a_path_through_a_deep_chain(tmp_path):
    with fixture(3, tmp_path) as reasoner:
        add_chain(reasoner, 2000)
        for pattern in (f"<{EX}1999> rdfs:subClassOf+ ?x", f"?x rdfs:subClassOf+ <{EX}0>"):
            assert len(reasoner.sparql(f"SELECT ?x {{ {pattern} }}", timeout=600)) == 1999


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_older_formats_are_queried_and_left_as_they_are(tmp_path, version):
    with fixture(version, tmp_path) as reasoner:
        counts = dict(values(reasoner, "SELECT ?name ?n { ?c blicket:name ?name ; blicket:exampleCount ?n }"))
        assert counts == {concept.name: concept.examples for concept in reasoner.concepts() if concept.examples}
        assert len(reasoner.sparql("SELECT * { ?s ?p ?o }")) == len(reasoner.rdf_graph())
    assert (tmp_path / f"format-{version}.kb").read_bytes() == (FIXTURES / f"format-{version}.kb").read_bytes()


def test_a_query_sees_what_another_connection_changed_and_no_other_file(garden, tmp_path):
    query = "SELECT ?name { ?c blicket:name ?name } ORDER BY ?name"
    with fixture(3, tmp_path) as reasoner, blicket.Reasoner.open(tmp_path / "format-3.kb") as other:
        before = values(reasoner, query)
        assert ("wing",) in values(garden, query) and values(reasoner, query) == before
        other.forget("dax")
        assert {*before} - {*values(reasoner, query)} == {("dax",)}
        reasoner.undo()
        assert values(reasoner, query) == before


def test_a_query_sees_later_lessons_and_a_graph_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with fixture(3, Path()) as reasoner:
        monkeypatch.chdir("/")
        graph, query = reasoner.rdf_graph(), 'ASK { ?wug blicket:name "wug" ; rdfs:subClassOf ?toy }'
        assert not reasoner.sparql(query)
        reasoner.teach("A wug is a kind of toy.")
        assert reasoner.sparql(query)
    assert not graph.query(query)


@pytest.mark.parametrize(
    ("query", "refusal"),
    [
        ("SELECT * { SERVICE <URL> { ?s ?p ?o } }", "SERVICE is refused"),
        ("SELECT * { { SELECT * { service silent <URL> { ?s ?p ?o } } } }", "SERVICE is refused"),
        ("ASK { FILTER NOT EXISTS { \\u0053ERVICE <URL> { ?s ?p ?o } } }", "SERVICE is refused"),
        ("SELECT * { ?s ?p ?o } ORDER BY (EXISTS { SERVICE <URL> { ?s ?p ?o } })", "SERVICE is refused"),
        ("SELECT * FROM <URL> { ?s ?p ?o }", "FROM and FROM NAMED are refused"),
        ("CONSTRUCT FROM NAMED <URL> WHERE { ?s ?p ?o }", "FROM and FROM NAMED are refused"),
        ("SELECT*{?s?p?o.SERVICESILENT<URL>{?s?p?o}}", "SERVICE is refused"),
        ("SELECT*FROM<URL>{?s?p?o}", "FROM and FROM NAMED are refused"),
        ("ASK { ?s ?p trueSERVICE<URL>{} }", "SERVICE is refused"),
        *((query, "unknown prefix|not valid SPARQL") for query in HIDDEN),
        ("LOAD <URL>", "LOAD is refused.*blicket import"),
        ("SELECT * { GRAPH <URL> { ?s ?p ?o } }", "one graph"),
        ("DELETE WHERE { ?s ?p ?o }", "Updates are refused"),
    ],
)
def test_nothing_reaches_the_network(garden, query, refusal):
    with socket.create_server(("127.0.0.1", 0)) as server:
        with pytest.raises(BlicketError, match=refusal):
            garden.sparql(query.replace("URL", f"http://127.0.0.1:{server.getsockname()[1]}/"))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on open files")
def test_the_worker_can_open_no_socket():
    script = "import runpy, socket, sys; runpy.run_path(sys.argv[1])['_confine'](); socket.socket()"
    file = Path(workers.__file__).with_name("worker.py")
    assert b"Too many open files" in subprocess.run([sys.executable, "-c", script, file], capture_output=True).stderr


def test_refused_words_may_stand_in_text(garden):
    assert values(garden, 'SELECT ?from { BIND("SERVICE <x> LOAD" AS ?from) } # FROM <y>') == [("SERVICE <x> LOAD",)]
    query = "PREFIX service: <x:service#> SELECT (service:graph AS ?service) (1 AS ?Service) {}"
    assert values(garden, query) == [("x:service#graph", 1)]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT * {\n  ?s ?p ?o .\n\t?a ?b ?c ?d }", "line 3, column 11"),
        ("SELECT * { ?s ?p ?o", "ends too early at line 1, column 20"),
        ("SELECT *\n{ ?s foaf:name ?o }", 'unknown prefix "foaf:" at line 2, column 6'),
        ("ASK " + "{" * 5000 + "}" * 5000, "nested too deeply"),
        (" " * 1_000_001, "at most 1,000,000 characters"),
        ('ASK { FILTER REGEX("a", "(") }', "cannot be evaluated"),
        ('SELECT ("\\uD800" AS ?x) {}', "not valid text"),
        (None, "A query is a text"),
        ("SELECT ?a, ?b { ?a ?p ?b }", "line 1, column 10"),
        ("SELECT * { ?s ?p ?o FILTER(?o = ) }", "not valid SPARQL shortly before or at line 1"),
        ("SELECT ?s (COUNT(*) AS ?n) { ?s ?p ?o }", "select only grouped variables"),
        ('SELECT (REPLACE(STR(1), "a(?=b)", "") AS ?x) {}', "Lookaheads"),
        ("SELECT (<x:f>(1) AS ?x) {}", "function <x:f> is not supported"),
        ("SELECT (TRIPLE(<x:a>, <x:a>, 1) AS ?x) {}", "not part of SPARQL 1.1"),
        ("", "ends too early"),
    ],
    ids=range(15),
)
def test_a_faulty_query_is_explained(garden, query, message):
    with pytest.raises(BlicketError, match=message):
        garden.sparql(query, timeout=600)


@pytest.mark.parametrize(
    "pattern",
    ["?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l . ?m ?n ?o", DIGITS],
)
def test_an_endless_query_is_stopped_from_any_thread(garden, pattern):
    with ThreadPoolExecutor() as threads, pytest.raises(BlicketError, match=r"time limit of 0\.3 s"):
        threads.submit(garden.sparql, f"SELECT (COUNT(*) AS ?count) {{ {pattern} }}", timeout=0.3).result()
    assert garden.concept("wug").examples == 2


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_greedy_query_is_stopped(garden, monkeypatch):
    doublings = " ".join(f"BIND(CONCAT(?v{n}, ?v{n}) AS ?v{n + 1})" for n in range(40))
    with monkeypatch.context() as patch, pytest.raises(BlicketError, match="memory limit"):
        patch.setattr(workers, "MAX_MEMORY", 2**26)
        garden.sparql(f'SELECT (STRLEN(?v40) AS ?n) {{ BIND("ab" AS ?v0) {doublings} }}', timeout=600)
    assert garden.sparql("ASK {}")


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), "3", None])
def test_a_timeout_is_a_positive_number(garden, timeout):
    with pytest.raises(BlicketError, match="seconds above 0"):
        garden.sparql("ASK {}", timeout=timeout)


def test_a_query_ends_with_its_parent():
    request = "query", f"SELECT (COUNT(*) AS ?n) {{ {DIGITS} }}", {}, "", False, 300, 2**31
    process = workers.Worker().process
    process.communicate(pickle.dumps(request))  # which closes its input, as the parent's death does
    assert process.returncode == 0


def test_a_query_that_crashes_the_parser_is_survived(garden):
    with pytest.raises(BlicketError, match="nested too deeply"):
        garden.sparql("ASK { FILTER(" + "!" * 30_000 + "true) }", timeout=600)  # it has no brackets to count
    assert garden.sparql('ASK { ?wug blicket:name "wug" }')


def test_threads_get_their_own_answers(garden):
    with ThreadPoolExecutor(2) as threads:
        answers = threads.map(lambda number: values(garden, f"SELECT ({number} AS ?n) {{}}"), range(12))
    assert [*answers] == [[(number,)] for number in range(12)]


def test_the_command_writes_each_format(garden, tmp_path):
    query = 'SELECT ?n ?none (-?n AS ?less) { [] blicket:name "wug" ; blicket:exampleCount ?n }'
    assert run(garden, "sparql", query) == "n  none  less\n2        -2\n"
    assert run(garden, "sparql", "-", "--format", "CSV", input=query).split() == ["n,none,less", "2,,-2"]
    (tmp_path / "my query.rq").write_text(query, "utf-8-sig")
    answer = json.loads(run(garden, "sparql", tmp_path / "my query.rq", "--json"))
    assert (answer["head"]["vars"], answer["results"]["bindings"][0]["n"]["value"]) == (["n", "none", "less"], "2")
    (tmp_path / "notepad.rq").write_text("SELECT ('crème brûlée' AS ?x) {}\r\n", "utf-16")
    assert run(garden, "sparql", tmp_path / "notepad.rq") == "x\ncrème brûlée\n"
    assert run(garden, "sparql", "ASK { ?s ?p 7 }") == "false\n"
    described = f"DESCRIBE <{EX}Bird>"
    for options, syntax in (((), "turtle"), (("--json",), "json-ld")):
        graph = Graph().parse(data=run(garden, "sparql", described, *options), format=syntax)
        assert set(graph) == set(garden.sparql(described))
    with pytest.raises(BlicketError, match="neither a query nor a file"):
        run(garden, "sparql", tmp_path / "missing.rq")


def test_the_command_does_not_import_rdflib(garden):
    command = [sys.executable, "-X", "importtime", "-m", "blicket", "sparql", f"DESCRIBE <{EX}Wing>"]
    done = subprocess.run([*command, "--kb", garden._state.knowledge.database.path], capture_output=True, text=True)
    assert '"wing"' in done.stdout and "pyoxigraph" in done.stderr and "rdflib" not in done.stderr


def test_odd_names_stay_text(tmp_path):
    with fixture(3, tmp_path) as reasoner:
        add(reasoner, {f"{EX}odd <{number}>": name for number, name in enumerate(ODD_NAMES)})
        for number, name in enumerate(ODD_NAMES):
            iri = f"{EX}odd%20%3C{number}%3E"
            assert values(reasoner, f"SELECT ?c {{ ?c blicket:name {json.dumps(name)} }}") == [(iri,)]
            assert values(reasoner, f"SELECT ?name {{ <{iri}> blicket:name ?name }}") == [(name,)]
        query = "SELECT ?name { ?c blicket:name ?name }"
        cells = {cell for (cell,) in csv.reader(io.StringIO(run(reasoner, "sparql", query, "--format", "csv")))}
        assert cells >= {*ODD_NAMES, "'=1+1", "\\x1b[31mred"} - {"=1+1", "\x1b[31mred"} and "=1+1" not in cells
        table = run(reasoner, "sparql", query)
        assert "\x1b" not in table and len(table.splitlines()) == len(ODD_NAMES) + 3


@pytest.mark.parametrize("layout", ["table", "csv", "json", "turtle"])
def test_no_control_character_is_printed(garden, layout):
    text = "\x1b]0;a\x07\x9b2J\x7f\r\t\u202e"
    queries = [f"CONSTRUCT {{ <x:a> <x:b> {json.dumps(text)} }} {{}}", f"SELECT ({json.dumps(text)} AS ?x) {{}}"]
    for query in queries[:1] if layout == "turtle" else queries:
        printed = run(garden, "sparql", query, "--format", layout)
        assert "2J" in printed and printed.replace("\r\n", "").replace("\n", "").isprintable()


def test_csv_keeps_text_and_numbers_and_defuses_formulas(garden):
    query = "SELECT * { VALUES ?x { 'a\u00a0b\u200c' -1.5 '-1+A1' '-2+A1'^^xsd:integer '@SUM(A1)' } }"
    cells = run(garden, "sparql", query, "--format", "csv").splitlines()[1:]
    assert cells == ["a\u00a0b\u200c", "-1.5", "'-1+A1", "'-2+A1", "'@SUM(A1)"]
