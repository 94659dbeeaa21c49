"""The SPARQL 1.1 Protocol, through two real clients."""

import io

import pytest
import rdflib
import SPARQLWrapper
from rdflib.plugins.stores.sparqlstore import SPARQLStore
from rdflib.query import Result

from tests.server.serving import serve

SELECT = """SELECT ?word ?name ?count ?odd ?none WHERE {
    ?word blicket:name ?name ; blicket:exampleCount ?count VALUES ?odd { "a <&> \\"b\\"\\t\\n é"@de 1.5 true }
} ORDER BY ?odd"""
CONSTRUCT = "CONSTRUCT WHERE { ?word blicket:name ?name }"


@pytest.fixture(scope="module")
def served(_table):
    with serve(_table / "table.kb", read_only=True) as served:
        yield served


@pytest.mark.parametrize("format", ["json", "xml", "tsv"])
@pytest.mark.parametrize(("method", "how"), [("GET", "urlencoded"), ("POST", "urlencoded"), ("POST", "postdirectly")])
def test_sparqlwrapper_gets_pythons_rows_in_each_way_and_format(served, method, how, format):
    client = SPARQLWrapper.SPARQLWrapper(f"{served.url}/sparql", returnFormat=format)
    client.addCustomHttpHeader("Authorization", f"Bearer {served.token}")
    client.setMethod(method)
    client.setRequestMethod(how)
    client.setQuery(SELECT)
    rows = list(Result.parse(io.BytesIO(client.query().response.read()), format=format))
    assert len(rows) == 3 and rows == list(served.service.reasoner.sparql(SELECT))


def test_rdflib_reads_it_as_a_graph_with_a_password(served):
    graph = rdflib.Graph(SPARQLStore(f"{served.url}/sparql", auth=("anyone", served.token)))
    assert set(graph) == set(served.service.reasoner.rdf_graph())
    assert graph.query('ASK { ?word ?says "wug" }').askAnswer is True


@pytest.mark.parametrize(
    "media_type", ["text/turtle", "application/n-triples", "application/rdf+xml", "application/ld+json"]
)
def test_a_graph_comes_in_each_syntax(served, client, media_type):
    response = client.get("/sparql", params={"query": CONSTRUCT}, headers={"Accept": f"*/*;q=0.1, {media_type}"})
    assert response.headers["content-type"].startswith(media_type)
    graph = rdflib.Graph().parse(data=response.text, format=media_type)
    assert set(graph) == set(served.service.reasoner.sparql(CONSTRUCT).graph)


def test_csv_holds_no_formula_and_json_is_the_default(client):
    query = {"query": 'SELECT * { VALUES (?a ?b) { ("=1+1" -2) } BIND(BNODE() AS ?c) }'}
    assert client.get("/sparql", params=query, headers={"Accept": "text/csv"}).text.startswith("a,b,c\r\n'=1+1,-2,_:")
    assert client.get("/sparql", params=query).headers["content-type"] == "application/sparql-results+json"


@pytest.mark.parametrize(
    ("method", "arguments", "status"),
    [
        ("GET", {}, 400),
        ("GET", {"params": {"query": "SELECT"}}, 400),
        ("GET", {"params": {"query": ["ASK {}", "ASK {}"]}}, 400),
        ("GET", {"params": {"query": "ASK {}", "default-graph-uri": "urn:other"}}, 400),
        ("GET", {"params": {"query": "ASK {}", "default-graph-uri": ""}}, 200),
        ("GET", {"params": {"query": "ASK { SERVICE <urn:other> {} }"}}, 400),
        ("GET", {"params": {"query": "ASK {}"}, "headers": {"Accept": "image/png"}}, 406),
        ("GET", {"params": {"query": "ASK {}", "timeout": 1e6}}, 422),
        ("PUT", {"params": {"query": "ASK {}"}}, 405),
        ("POST", {"data": {"query": "CLEAR ALL"}}, 400),
        ("POST", {"data": {"update": "CLEAR ALL"}}, 403),
        ("POST", {"content": "CLEAR ALL", "headers": {"Content-Type": "application/sparql-update"}}, 403),
        ("POST", {"content": "ASK {}", "headers": {"Content-Type": "text/plain"}}, 415),
        ("POST", {"content": "ASK {}".encode("utf-16"), "headers": {"Content-Type": "application/sparql-query"}}, 400),
    ],
)
def test_what_the_protocol_or_a_read_only_endpoint_refuses(client, method, arguments, status):
    response = client.request(method, "/sparql", **arguments)
    assert (response.status_code, "error" in response.json()) == (status, status != 200)
