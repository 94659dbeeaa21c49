import json
import subprocess
import sys
from itertools import product

import numpy as np
import pytest

import blicket
from blicket import BlicketError
from tests.ontology import views
from tests.ontology.views import EX, FIXTURES, ODD_NAMES, add, add_chain, fixture, run


@pytest.fixture(scope="module")
def garden(tmp_path_factory):
    with views.garden(tmp_path_factory.mktemp("garden")) as reasoner:
        yield reasoner


def names(concepts):
    return [concept.name for concept in concepts]


@pytest.mark.parametrize(
    ("search", "found"),
    [("IR", ["bird", "vireo"]), ("vogel", ["bird"]), ("cranes", ["crane", "crane"]), ("Hoist", ["crane"]), ("%", [])],
)
def test_searching(garden, search, found):
    assert names(garden.concepts(search)) == found


def test_searching_by_words_in_any_order_and_by_an_obo_id(tmp_path):
    with fixture(3, tmp_path) as reasoner:
        add(reasoner, {"http://purl.obolibrary.org/obo/VO_12": "White-eyed Vireo", f"{EX}red": "Red-eyed Vireo"})
        assert names(reasoner.concepts("vireo_white")) == names(reasoner.concepts("VO:12")) == ["White-eyed Vireo"]
        assert reasoner.concept("VO:12") == reasoner.concept("white eyed vireos")


def test_the_list_shows_what_was_taught(garden):
    assert run(garden, "concepts", "--taught").splitlines() == [
        "dax  1 example",
        "fep  1 example",
        "wug  2 examples, 1 against  vireo",
        "riding on  relation, 1 pair",
    ]
    assert run(garden, "concepts", "--search", "riding") == "riding on  relation, 1 pair\n"
    assert [row["name"] for row in json.loads(run(garden, "concepts", "--json"))] == names(garden.concepts())


def test_a_synonym_is_no_sibling(kb):
    with blicket.Reasoner.open(kb, "tabletop") as reasoner:
        reasoner.teach("A wug is a kind of toma. A dax is a kind of toma. A fep is a kind of toma.")
        reasoner.teach("Dax is a synonym of wug.")
        for word in ("wug", "dax"):
            found = reasoner.concept(word)
            assert (names(found.relatives["siblings"]), found.relative_counts["siblings"]) == (["fep"], 1)


def test_one_concept(garden):
    bird, wug, fep = map(garden.concept, ("fowl", "wug", "fep"))
    assert {(label.text, label.language) for label in bird.labels} == {("bird", "en"), ("Vogel", "de"), ("fowl", "en")}
    related = {relation: names(relatives) for relation, relatives in bird.relatives.items() if relatives}
    assert related == {"children": ["crane", "vireo"], "parts": ["wing"], "disjoint": ["machine"]}
    assert (bird.neighbours, [source.endswith("birds.ttl") for source in bird.sources]) == ((), [True])
    vireo = garden.concept(f"<{EX}Vireo>").relatives
    assert (names(vireo["siblings"]), names(vireo["matches"])) == (["crane"], ["http://other.example/V"])
    assert (wug.iris[0], len(wug.iris), [shown.holds for shown in wug.shown]) == (f"{EX}Wug", 2, [True, True, False])
    assert [(shown.picture, shown.box, shown.lesson) for shown in fep.shown] == [
        ("/pictures/fep.jpg", (1, 2, 8, 9), "This is a fep.")
    ]
    assert "/pictures/fep.jpg  box 1,2,8,9" in run(garden, "concepts", "fep")
    assert json.loads(run(garden, "concepts", "fep", "--json"))["shown"][0]["picture_hash"] == "f3"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("crane", f"(?s)names 2 concepts(?=.*{EX}Crane.*bird)(?=.*{EX}Hoist.*machine)"),
        ("vireoo", 'nearest known words are "vireo"'),
        ("riding on", "is a taught relation"),
        ("\udcff", "not valid text"),
        (None, "A name is a text"),
    ],
    ids=range(5),
)
def test_a_name_that_is_not_one_concepts(garden, name, message):
    with pytest.raises(BlicketError, match=message):
        garden.concept(name)


def test_an_example_is_forgotten_by_the_number_that_is_shown(tmp_path):
    with fixture(3, tmp_path) as reasoner:
        first, *others = reasoner.concept("wug").shown
        assert f"examples  {first.number}  {first.time}" in run(reasoner, "concepts", "wug")
        reasoner.forget("wug", example=first.number)
        assert [*reasoner.concept("wug").shown] == others


def test_neighbours_agree_with_the_models_own_comparison(garden):
    with garden._state.knowledge.transaction():
        forms = {
            n: np.stack(garden._state.knowledge.embeddings.of(garden._state.knowledge.concept(n)))
            for n in ("wug", "dax", "fep")
        }
    expected = {
        name: float(garden._state.model().compare(forms["wug"], forms[name])[..., 0].max()) for name in ("dax", "fep")
    }
    found = {neighbour.name: neighbour.similarity for neighbour in garden.concept("wug").neighbours}
    assert found == pytest.approx(expected, abs=1e-3)
    assert [*found] == sorted(expected, key=expected.get, reverse=True)


def test_neighbours_of_the_bundled_words(tmp_path):
    with blicket.Reasoner.open(tmp_path / "birds.kb", "birds") as birds:
        assert "Common Raven" in names(birds.concept("American Crow").neighbours[:2])
    with blicket.Reasoner.open(tmp_path / "table.kb", "tabletop") as table:
        assert set(names(table.concept("ball").neighbours)) == {"cube", "cylinder"}


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_older_formats_are_browsed_and_left_as_they_are(tmp_path, version):
    with fixture(version, tmp_path) as reasoner:
        assert names(reasoner.concept("wug").neighbours) == ["dax", "toy"][: 2 if version < 3 else 1]
        for concept in reasoner.concepts():
            shown = 3 if concept.name == "zup" else concept.examples + concept.counter_examples  # a synonym of wug
            assert len(reasoner.concept(concept.iri).shown) == shown
        assert {branch.concept for branch in reasoner.concept_tree()} == set(reasoner.concepts())
    assert (tmp_path / f"format-{version}.kb").read_bytes() == (FIXTURES / f"format-{version}.kb").read_bytes()


def test_trees(garden):
    assert run(garden, "concepts", "--tree", "bird") == "bird\n  crane\n  vireo\n    wug  (2 examples, 1 against)\n"
    assert run(garden, "concepts", "bird", "--depth", 1) == "bird\n  crane\n  vireo  (1 more below)\n"
    assert run(garden, "concepts", "--tree", "--search", "crane") == "bird\n  crane\nmachine\n  crane\n"


def test_a_tree_has_one_row_for_each_link(tmp_path):
    iris = {(level, side): f"{EX}{level}{side}" for level, side in product(range(40), "ab")}
    links = [(iris[level + 1, one], iris[level, other]) for level, one, other in product(range(39), "ab", "ab")]
    with fixture(3, tmp_path) as reasoner:
        add(reasoner, {iri: iri.removeprefix(EX) for iri in iris.values()}, [*links, (iris[2, "b"], iris[0, "a"])])
        assert len(reasoner.concept_tree("0a")) == len(links)
        within_two = {branch.concept.name for branch in reasoner.concept_tree("0a", depth=2)}
    assert within_two == {"0a", "1a", "1b", "2a", "2b", "3a", "3b"}


def test_a_deep_chain_and_a_wide_family(tmp_path):
    with fixture(3, tmp_path) as reasoner:
        add_chain(reasoner, 5000)
        assert run(reasoner, "concepts", "--tree", "link 0").splitlines()[-1] == " " * 60 + "[4999] link 4999"
        kin = {f"{EX}kin{number}": f"kin {number}" for number in range(200)}
        add(reasoner, kin, [(iri, f"{EX}kin0") for iri in [*kin][1:]])
        assert "and 148 more" in run(reasoner, "concepts", "kin 1")


def test_odd_names_are_found_and_steer_no_terminal(tmp_path):
    with fixture(3, tmp_path) as reasoner:
        add(reasoner, {f"{EX}{number}": name for number, name in enumerate(ODD_NAMES)})
        for name in ODD_NAMES:
            assert [reasoner.concept(name).name] == names(reasoner.concepts(name)) == [name]
        assert "\x1b" not in run(reasoner, "concepts", "--tree") + run(reasoner, "concepts", f"{EX}4")


@pytest.mark.parametrize("arguments", [["bird"], ["--search", "bird"]])
def test_looking_up_imports_nothing_heavy(garden, arguments):
    command = [
        "-X",
        "importtime",
        "-m",
        "blicket",
        "concepts",
        *arguments,
        "--kb",
        garden._state.knowledge.database.path,
    ]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "blicket.ontology.views.listing" in imported
    assert not imported & {"torch", "rdflib", "networkx", "lark", "rich", "numpy"}
