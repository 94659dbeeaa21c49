import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdflib import OWL, RDFS, SKOS

from blicket import BlicketError
from blicket.common.tables import csv_text
from blicket.ontology.reading.files import read

LINKS = [("bird", "animal"), ("crow", "bird"), ("fish", "animal"), ("vireo", "bird")]


@pytest.fixture
def load(tmp_path):
    def load(text, name="terms.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read(tmp_path / name)

    return load


def names(source, predicate=RDFS.label):
    return {str(term): str(name) for term, said, name in source.triples if said == predicate}


def links(source):
    known = names(source)
    pairs = [(str(child), str(parent)) for child, said, parent in source.triples if said == RDFS.subClassOf]
    return sorted((known.get(child, child), known.get(parent, parent)) for child, parent in pairs)


@pytest.mark.parametrize(
    "text",
    [
        "child,parent\nbird,animal\nfish,animal\nvireo,bird\ncrow,bird",
        "\ufeffsep=;\r\nOur animals, 2020;;\r\n;;\r\n Parent ;CHILD;;\r\nanimal; bird ;;\r\n;;\r\nanimal;fish\r\n"
        'Bird;"vireo" \r\nbird;crow\xa0\r\n',
        'Term\tNotes\tskos:broader\nanimal\t\tNULL\nbird\t"a,\n\tb"\tanimal\nfish\t\tanimal\nvireo\t\tbird\ncrow\t\tbird',
        "creature,notes,is a\nbird,,animal\nfish,,animal\ncreature,notes,is a\nvireo,,bird\ncrow,,bird\ncrow,,bird",
        "class,subclass\nanimal,bird\nanimal,fish\nbird,vireo\nbird,crow",
        "class,superclass\nanimal,animal\nbird,animal\nfish,animal\nvireo,bird\ncrow,bird",
        "id,parent_id,name\n4,2,vireo\n1,0,animal\n2,1.0,bird\n3,1.00E+00,fish\n5,２,crow",
        "Code,Description,Parent\nA,animal,\nB,bird,A\nF,fish,animal\nV,vireo,B\nC,crow,B",
        "childID,childName,parentID,parentName\n2,bird,1,animal\n3,fish,1,animal\n4,vireo,2,bird\n5,crow,2,bird",
        "taxonID,parentNameUsageID,scientificName,kingdom\n1,,animal,a\n2,1,bird,a\n3,1,fish,a\n4,2,vireo,a\n5,2,crow,a",
        "Kingdom,Class,Genus,Count\nanimal,bird,vireo,2\nanimal,Bird,crow,1\nanimal.,fish,,7\nTotal,,,10",
        "genus;notes;class;phylum;kingdom\nvireo;;bird;;animal\ncrow;shy;bird;N/A;animal\n;;fish;;animal",
        "Level 1,Level 2,Level 3\nanimal,,\n,bird,\n,,vireo\n,,crow\n,fish,",
        "Category,Subcategory 1,Subcategory 2\nanimal,bird,vireo\nanimal,bird,crow\nanimal,fish",
        "order,family,family name,English name\nanimal,bird,a,vireo\nanimal,bird,a,crow\nanimal,fish",
        "L3,L2,L1\nvireo,bird,animal\ncrow,,\n,fish,",
        "Category,Sub-category,Item,Type,Order\nanimal,bird,vireo,a,1\n,,crow,b,2\n,fish,fish,a,3",
        "Order,Category,Subcategory,Name\n1,animal,bird,vireo\n2,animal,bird,crow\n3,animal,,fish",
        "kingdom,class,genus\nanimal,,vireo\nanimal,bird,vireo\nanimal,bird,crow\n,,crow\nanimal,fish",
        "id,label,subTypeOf,subTypes\nA,animal,,B\nB,bird,A,\nF,fish,A,\nV,vireo,B,\nC,crow,B,",
        "Unique ID,Parent,Name\n1,,animal\n2,1,bird\n3,1,fish\n4,2,vireo\n5,2,crow",
        "dept_id,dept_name,parent_dept_id\n1,animal,\n2,bird,1\n3,fish,1\n4,vireo,2\n5,crow,2",
        "Family,Family Title,Class,Class Title,Item\n1,animal,11,bird,vireo\n1,animal,11,bird,crow\n1,animal,12,fish",
        "Order,Family (English),Family (Scientific),Genus\nanimal,a,bird,vireo\nanimal,a,bird,crow\nanimal,b,fish",
        "# Version 2\n1 - animal\n7 - animal > bird\nanimal > bird > vireo\nanimal > bird > crow\nanimal > fish\n",
    ],
)
def test_tables_as_people_keep_them(load, text):
    source = load(text)
    assert (links(source), len(names(source))) == (LINKS, 5)
    assert links(load(text, "terms.txt")) == LINKS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bird,animal\nvireo,bird", "no header"),
        ("child,parent\n", "names no classes"),
        ("child,parent,child\na,b,c", 'two columns "child"'),
        ("child,parent\nvireo, white-eyed,bird", "line 2, has more cells"),
        ('child,parent\nbird,animal\n"vireo,bird\ncrow,bird\n', "line 3, opens a quote"),
        ('child,parent\n"vireo,bird\n"crow,bird\n', "line 2 that runs on"),
        ("id,name,parent\n1,bird,\n1,fish,", 'the id "1" to "bird", and in line 3'),
        ("id,name,parent\n1,crane,\n2,crane,\n3,jib,crane", '"crane" in line 4, and several rows'),
        ("Nr,name,parent\n1,bird,\n2,vireo,1", 'parents by number.*"id"'),
        ("parent,child\nbird,vireo\n,crow", 'line 3, which may mean "bird" again'),
        ("order,family\na,b\na,c\n,d", '"d" in line 4, which may mean'),
        ("child,parent\nWüg,beast".encode("cp1252"), "not UTF-8 text, in line 2.*CSV UTF-8"),
        ("child,parent\nwug,beast".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_an_unclear_table_names_the_cause(load, text, message):
    with pytest.raises(BlicketError, match=message):
        load(text)


def test_several_parents_synonyms_and_what_is_left_out(load):
    source = load("id,name,parent id,synonyms,notes\n1,mammal,99\n2,flyer\n3,bat,1|2,flittermouse,shy\n3,bat,1")
    assert links(source) == [("bat", "flyer"), ("bat", "mammal")]
    assert [*names(source, SKOS.altLabel).values()] == ["flittermouse"]
    assert [phrase[:19] for phrase in source.left_out.elements()] == ['cells under "notes"', "links to a parent w"]


def test_common_names_obsolete_terms_and_listed_iris(load):
    source = load("PRIMARY_COM_NAME,SCI_NAME,ORDER1,FAMILY\nOstrich,Struthio camelus,S,Struthionidae")
    assert [*names(source, SKOS.altLabel).values()] == ["Ostrich"]
    source = load('id,name,obsolete,parents\nurn:a,wug,FALSE,"http://x/b, http://x/c"\nurn:d,dax,TRUE,')
    assert ([*names(source, OWL.deprecated)], links(source)) == (
        ["urn:d"],
        [("wug", f"http://x/{end}") for end in "bc"],
    )


def test_an_accent_may_be_stored_either_way(load):
    assert links(load("child,parent\nwu\u0308g,beast\nwuglet,w\u00fcg")) == [("wuglet", "wüg"), ("wüg", "beast")]


def test_namesakes_stay_apart(load):
    source = load("family,genus,species\nA,Parus,major\nA,Parus,Other\nB,Picus,major\nB,Picus,Other\nB,Other,Other")
    assert sorted(names(source).values()) == ["A", "B", *["Other"] * 3, "Parus", "Picus", "major", "major"]
    assert sorted(names(source, SKOS.altLabel).values()) == ["Parus major", "Picus major"]
    assert len(names(load("child,parent\nTurkey,country\nturkey,bird"))) == 4


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("child,parent\nvireo,bird", "child,parent\nbird,animal\nVireo,songbird"),
        ("id,name,parent\n1,bird,\n2,vireo,bird", "id,name,parent\n1,animal,\n2,bird,animal\n3,vireo,bird"),
        ("family,genus,species\nA,Parus,major", "order,family,genus,species\nO,A,Picus,major\nO,B,Parus,major"),
    ],
)
def test_a_term_keeps_its_iri_when_it_moves(load, before, after):
    before, after = names(load(before)), names(load(after))
    assert {iri: after[iri].lower() for iri in before} == {iri: name.lower() for iri, name in before.items()}


def test_an_id_keeps_its_iri_under_a_new_name_and_an_iri_is_kept(load):
    table = "id,name,parent id\n1,{},\nhttp://example.org/v,vireo,1"
    assert [*names(load(table.format("brid")))] == ["urn:blicket:table:terms/1", "http://example.org/v"]
    assert names(load(table.format("bird")))["urn:blicket:table:terms/1"] == "bird"


NAMES = st.tuples(st.sampled_from(["a", "é", "=", "+", "@"]), st.text("ab,;\"<>/%#'", max_size=6)).map("".join)


@given(st.lists(NAMES, min_size=2, unique=True))
def test_any_names_come_back_from_our_own_csv(tmp_path_factory, chain):
    pairs = [(child, chain[place // 2]) for place, child in enumerate(chain[1:])]
    rows = [("child", "parent"), (chain[0], ""), *pairs]
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_bytes(csv_text(rows).encode())
    assert links(read(path)) == sorted(pairs)


@given(st.lists(st.tuples(*[st.sampled_from(names) for names in ("ab", "cd", "aef")]), min_size=1))
def test_each_path_of_a_rank_table_is_a_term(tmp_path_factory, rows):
    (path := tmp_path_factory.getbasetemp() / "ranks.csv").write_bytes(csv_text([("L1", "L2", "L3"), *rows]).encode())
    assert len(names(read(path))) == len({row[:depth] for row in rows for depth in (1, 2, 3)})
