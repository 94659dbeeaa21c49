import json

import pytest
from rdflib import RDFS, Graph
from typer.testing import CliRunner

import blicket
from blicket import BlicketError
from blicket.cli.commands import app
from tests.ontology.importing import PREFIXES, by_name, importer


@pytest.fixture
def turtle(tmp_path, reasoner):
    return importer(reasoner, tmp_path)


def test_classes_labels_and_links(reasoner, turtle):
    report = turtle(""":a rdfs:label "Wugge"@de, "Wug"@en ; skos:altLabel "Wuglet" ;
                          rdfs:subClassOf :SmallBeast, owl:Thing, [ a owl:Restriction ] .
                       :Dax_Moth skos:broader :SmallBeast . :SmallBeast skos:narrower :toma .""")
    assert (report.terms, report.new_concepts, report.new_links, report.skipped_links) == (4, 4, 3, 1)
    known = by_name(reasoner)
    assert known["Wug"].iri == "http://example.org/a"
    assert {known[name].parents for name in ("Wug", "Dax Moth", "toma")} == {("Small Beast",)}


def test_importing_twice_adds_nothing(reasoner, turtle):
    turtle(":wug rdfs:subClassOf :dax .")
    before, report = reasoner.concepts(), turtle(":wug rdfs:subClassOf :dax .", "copy.ttl")
    assert (report.new_concepts, report.new_links, reasoner.concepts()) == (0, 0, before)


def test_a_term_attaches_to_a_taught_word(reasoner, turtle, drawn):
    reasoner.teach('This is a "striped wug".', drawn("wug"))
    assert (
        turtle(':w rdfs:label "Striped Wugs" ; skos:altLabel "swimmer" ; rdfs:subClassOf :beast .').matched_concepts
        == 1
    )
    assert by_name(reasoner)["striped wug"].iri == "http://example.org/w"
    assert reasoner.ask("Is there a swimmer?", drawn("wug", seed=1)).value is True
    assert reasoner.ask("Is there a beast?", drawn("wug", seed=1)).value is True


def test_a_possessive_attaches_and_a_noun_is_no_adjectives_plural(reasoner, turtle):
    reasoner.teach("A Wilson's warbler is a kind of bird. Brief and lengthy are durations.")
    turtle(':a a owl:Class ; rdfs:label "Wilson Warbler" . :b a owl:Class ; rdfs:label "Briefs" .')
    known = by_name(reasoner)
    assert (known["Wilson's warbler"].iri, known["Briefs"].iri) == ("http://example.org/a", "http://example.org/b")


def test_forgetting_keeps_what_was_imported(reasoner, turtle, drawn):
    turtle(":wug rdfs:subClassOf :beast .")
    before = by_name(reasoner)["wug"]
    reasoner.teach("This is a wug. It is a kind of beast. It is a kind of swimmer.", drawn("wug"))
    reasoner.forget("wug")
    assert by_name(reasoner)["wug"] == before
    with pytest.raises(BlicketError, match="none has been seen"):
        reasoner.ask("Is there a wug?", drawn("wug"))


def test_two_terms_with_one_label_stay_two_concepts(reasoner, turtle, drawn):
    turtle(':a a owl:Class ; rdfs:label "wug" . :b a owl:Class ; rdfs:label "wug" .')
    with pytest.raises(BlicketError, match=r'"http://example.org/a" or "http://example.org/b"'):
        reasoner.teach("This is a wug.", drawn("wug"))
    reasoner.teach('This is a "http://example.org/b".', drawn("wug"))
    assert reasoner.ask('Is there a "http://example.org/b"?', drawn("wug")).value is True
    assert [concept.examples for concept in reasoner.concepts() if concept.name == "wug"] == [0, 1]


def test_the_choice_between_two_terms_shows_their_parents(reasoner, turtle):
    turtle(""":a rdfs:label "wug" ; rdfs:subClassOf :beast .
              :b rdfs:label "wug" ; skos:altLabel "wugwort" ; rdfs:subClassOf :herb .""")
    with pytest.raises(BlicketError) as error:
        reasoner.ask("Is a wug a kind of herb?")
    assert '"http://example.org/a": wug, a kind of beast' in str(error.value)
    assert '"http://example.org/b": wug (wugwort), a kind of herb' in str(error.value)
    assert reasoner.ask("Is a wugwort a kind of herb?").facts == ('"wug" <http://example.org/b> is a kind of "herb"',)


def test_a_word_that_fits_two_terms_can_be_joined_to_one(reasoner, turtle, drawn):
    reasoner.teach("This is a wug.", drawn("wug"))
    own = by_name(reasoner)["wug"].iri
    assert not turtle(
        ':a rdfs:label "wug" ; rdfs:subClassOf :beast . :b a owl:Class ; rdfs:label "wug" .'
    ).matched_concepts
    reasoner.teach(f'"{own}" is a synonym of "http://example.org/a".')
    assert reasoner.ask("Is there a beast?", drawn("wug")).value is True


def test_two_terms_share_their_name_while_they_are_synonyms(reasoner, turtle):
    turtle(':a rdfs:label "wug" ; rdfs:subClassOf :beast . :b rdfs:label "wug" ; rdfs:subClassOf :pet .')
    reasoner.teach('"http://example.org/a" is a synonym of "http://example.org/b".')
    assert [reasoner.ask(f"Are wugs a kind of {parent}?").value for parent in ("beast", "pet")] == [True, True]
    assert by_name(reasoner)["wug"].iri == "http://example.org/b"
    reasoner.undo()
    with pytest.raises(BlicketError, match="names 2 concepts"):
        reasoner.ask("Is a wug a kind of beast?")


@pytest.mark.parametrize(
    ("language", "name"), [(None, "Wug"), ("de", "Wuggerl"), ("DE_at", "Wuggerl"), ("fr-CA", "Ouge"), ("ja", "Wug")]
)
def test_the_language_picks_the_main_name(reasoner, turtle, language, name):
    report = turtle(':a a skos:Concept ; skos:prefLabel "Wuggerl"@de-AT, "Wug"@en, "Ouge"@fr .', language=language)
    assert by_name(reasoner)[name].iri == "http://example.org/a"
    assert report.notes == ('No name in "ja" was found for 1 term.',) * (language == "ja")


def test_english_names_may_stand_in_the_iris_alone(reasoner, turtle):
    text = ':SmallWug rdfs:label "Wugginho"@pt ; rdfs:subClassOf :n12 . :n12 rdfs:label "Bicho"@pt .'
    turtle(text, language="en")
    assert by_name(reasoner)["Small Wug"].parents == ("Bicho",)


def test_a_language_is_a_tag(turtle):
    with pytest.raises(BlicketError, match='"German" is no language tag'):
        turtle(":a a owl:Class .", language="German")


def test_every_kind_of_label_names_the_term(reasoner, turtle):
    report = turtle(r""":SmallWug rdfs:label "Wugginho"@pt ; rdfs:subClassOf :dax .
        :dax xl:prefLabel [ xl:literalForm "dax \uD83D\uDE00" ] ;
             oio:hasExactSynonym "daxling" ; oio:hasRelatedSynonym "daxoid" .""")
    assert by_name(reasoner)["Small Wug"].parents == ("dax 😀",)
    assert reasoner.ask("Is a wugginho a kind of daxling?").value is True
    assert report.left_out == {"synonyms that are not exact, and so name something else": 1}


def test_a_name_made_from_an_iri_makes_way_for_a_label(reasoner, turtle):
    turtle(":wug rdfs:subClassOf :PO_1 .")
    turtle(':PO_1 a owl:Class ; rdfs:label "herb" .', "labels.ttl")
    assert by_name(reasoner)["wug"].parents == ("herb",)
    assert not turtle(":wug rdfs:subClassOf :PO_1 .").changed


def test_obsolete_terms_are_left_out_and_counted(reasoner, turtle):
    report = turtle(""":wug rdfs:subClassOf :dax, :fep ; owl:deprecated false .
        :fep owl:deprecated true ; owl:equivalentClass :dax . :toma rdfs:subClassOf oio:ObsoleteClass .""")
    assert by_name(reasoner)["wug"].parents == ("dax",)
    assert (report.terms, report.left_out) == (2, {"obsolete terms": 2, "links of obsolete terms": 2})


def test_parts_come_as_triples_and_as_restrictions(reasoner, turtle):
    report = turtle(""":barb obo:BFO_0000050 :plume . :wuglet rdfs:subClassOf :wug .
        :plume rdfs:subClassOf [ owl:onProperty :part_of ; owl:someValuesFrom :wug ],
                               [ owl:onProperty :eats ; owl:someValuesFrom :dax ] .""")
    assert (report.taken["parts"], report.skipped_links) == (2, 1)
    assert reasoner.ask("Does a wuglet have a barb?").source == "stated"
    assert [reasoner.ask(f"Is a {a} a part of a {b}?").value for a, b in [("barb", "wug"), ("wug", "barb")]] == [
        True,
        False,
    ]


@pytest.mark.parametrize(("predicate", "noun"), [("rdfs:subClassOf", "kind"), ("obo:BFO_0000050", "part")])
def test_a_cycle_within_a_file_loses_the_link_that_closes_it(reasoner, turtle, predicate, noun):
    links = [("dax", "wug"), ("wug", "fep"), ("fep", "dax"), ("dax", "toma")]
    report = turtle("".join(f":{one} {predicate} :{other} .\n" for one, other in links))
    assert report.notes == (f'That "dax" is a {noun} of "wug" is left out, since it closes a cycle.',)
    assert reasoner.ask(f"Is a wug a {noun} of {'a ' * (noun == 'part')}toma?").value is True


@pytest.mark.parametrize(
    ("lesson", "text", "message"),
    [
        ("A wug is a kind of dax.", ":dax rdfs:subClassOf :wug . :fep rdfs:subClassOf :wug .", "a kind of itself"),
        ("A wug has a plume.", ":wug obo:BFO_0000050 :plume .", "a part of itself"),
        ("A plume is not a part of a wug.", ":plume obo:BFO_0000050 :wug .", "contradict"),
        ("A wug is a kind of dax. A wug is a kind of fep.", ":dax owl:disjointWith :fep .", "is disjoint with"),
    ],
)
def test_a_conflict_with_a_lesson_is_refused(reasoner, kb, turtle, lesson, text, message):
    reasoner.teach(lesson)
    before = kb.read_bytes()
    with pytest.raises(BlicketError, match=message):
        turtle(text)
    assert kb.read_bytes() == before


def test_a_deep_chain_needs_no_deep_stack(reasoner, turtle):
    chain = "".join(f":t{n + 1} rdfs:subClassOf :t{n} .\n" for n in range(3000))
    assert turtle(chain + ":t1 rdfs:subClassOf :t3000 .").new_links == 3000
    assert reasoner.ask("Is a t3000 a kind of t0?").value is True


def test_a_large_ontology_gives_the_answers_of_a_small_one(reasoner, turtle, drawn):
    turtle(
        "".join(f":filler{n} rdfs:subClassOf :beast .\n" for n in range(2500)) + ":wuggleton rdfs:subClassOf :beast ."
    )
    turtle(":critter owl:equivalentClass :beast .", "more.ttl")
    reasoner.teach("This is a wuggleton.", drawn("wug"))
    answers = [reasoner.ask(f"Is there a {word}?", drawn("wug")) for word in ("wuggleton", "beast", "critter")]
    assert {(answer.value, answer.probability) for answer in answers} == {(True, answers[0].probability)}
    reasoner.teach("A plume is not a part of a wuggleton.")
    with pytest.raises(BlicketError, match="contradict"):
        reasoner.teach("A beast has a plume.")
    for slip in ("vuggleton", "wuggletno"):
        with pytest.raises(BlicketError, match='nearest known words are "wuggleton"'):
            reasoner.ask(f"Is there a {slip}?", drawn("wug"))


def test_only_the_words_whose_relatives_changed_are_learned_again(reasoner, turtle, drawn):
    def embeddings():
        with reasoner._state.knowledge.transaction():
            sql = "SELECT text, embedding.id FROM embedding JOIN label USING (concept) WHERE origin = 'taught'"
            return dict(reasoner._state.knowledge.database.rows(sql))

    for name in ("wug", "dax"):
        reasoner.teach(f"This is a {name}.", drawn(name))
    before = embeddings()
    turtle(":wug rdfs:subClassOf :dog . :dax rdfs:subClassOf :unseen .")
    assert [name for name, number in embeddings().items() if number != before[name]] == ["wug"]


def test_the_command_reports_in_words_and_as_json(reasoner, kb, tmp_path):
    (tmp_path / "a.ttl").write_text(PREFIXES + ':a rdfs:label "Wugge"@de ; rdfs:subClassOf :dax, [] .')
    command = ["import", str(tmp_path / "a.ttl"), "--kb", str(kb), "--language", "de"]
    lines = CliRunner().invoke(app, command).stdout.splitlines()
    assert {"Read 2 terms (turtle).", "  new links: 1", "Left out:"} <= {*lines}
    again = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert (again["changed"], again["new_links"], again["skipped_links"], again["taken"]["links"]) == (False, 0, 1, 1)


def test_a_class_under_an_attribute_is_a_value_of_it(reasoner, turtle, drawn):
    turtle(":wuggish rdfs:subClassOf :Color .")
    reasoner.teach("This is wuggish.", drawn("wug"))
    assert reasoner.ask("What color is it?", drawn("wug")).value == "wuggish"


def test_the_hierarchy_stays_whole_where_a_term_is_an_attribute(reasoner, turtle, drawn, tmp_path):
    text = """:Color rdfs:subClassOf :Zib . :Length rdfs:subClassOf :Size . :Tint rdfs:subClassOf :Color .
              :Mauve rdfs:subClassOf :Tint . :Red rdfs:subClassOf :Color ."""
    assert turtle(text).left_out == {}
    stated = {*Graph().parse(data=PREFIXES + text).subject_objects(RDFS.subClassOf)}
    reasoner.export(tmp_path / "out.ttl")
    for graph in (reasoner.rdf_graph(), Graph().parse(tmp_path / "out.ttl")):
        assert {link for link in graph.subject_objects(RDFS.subClassOf) if "example.org" in link[1]} == stated
    for kind, parent in (("mauve", "zib"), ("color", "zib"), ("length", "size")):
        assert reasoner.ask(f"MetaVerify(Word({parent}), Word({kind}), hypernym)").value is True
    assert {"color", "red", "Mauve"} <= {*reasoner.ask("Kinds(Word(zib))").value}
    with pytest.raises(BlicketError, match="none has been seen"):  # what is red is no zib
        reasoner.ask("Is there a zib?", drawn("wug"))
    assert reasoner.check() == []


def test_a_fact_of_the_model_gives_way_to_a_file(reasoner, turtle):
    before = reasoner.concepts()
    (note,) = turtle(":person rdfs:subClassOf :man . :boy rdfs:subClassOf :man .").notes
    assert note.endswith('which were dropped: "man" is a kind of "person".')
    known = by_name(reasoner)
    assert [known[name].parents for name in ("person", "man", "woman")] == [("man",), (), ("person",)]
    assert reasoner.check() == []
    reasoner.undo()
    assert reasoner.concepts() == before


def test_a_label_that_runs_words_together_is_also_read_apart(reasoner, turtle):
    turtle(':a rdfs:label "MediaObject" ; rdfs:subClassOf :b . :b rdfs:label "CreativeWork" .')
    assert reasoner.ask("Is a media object a kind of creative work?").facts == (
        '"MediaObject" is a kind of "CreativeWork"',
    )


def test_a_term_is_chosen_as_answers_write_it_or_by_its_id_or_for_good(reasoner, turtle):
    turtle(':a rdfs:label "wug" ; rdfs:subClassOf :beast . obo:PO_1 rdfs:label "wug" ; rdfs:subClassOf :herb .')
    assert reasoner.ask("Is <http://example.org/a> a kind of beast?").value is True
    assert reasoner.ask('Is "PO:1" a kind of herb?').value is True
    reasoner.rename("PO:1", "wugwort")
    assert reasoner.ask("Is a wug a kind of beast?").facts == ('"wug" is a kind of "beast"',)
    reasoner.rename("wug", "wuglet")
    with pytest.raises(BlicketError, match="names 2 concepts"):
        reasoner.concept("wug")


def test_an_attribute_keeps_its_name_beside_terms_that_share_it(reasoner, turtle, drawn):
    names = ["color", "place", "dog"] * 2
    (note,) = turtle("".join(f':t{n} a owl:Class ; rdfs:label "{name}" .' for n, name in enumerate(names))).notes
    assert 'several concepts: "dog".' in note
    assert reasoner.parse("What color is the zebra?").program.word == "color"
    assert reasoner.concept("http://example.org/t0").role == "concept"
    reasoner.teach("This is a wug.", drawn("wug"))
    assert reasoner.ask("What is this?", drawn("wug")).value == "wug"


def test_terms_take_no_name_that_a_question_needs_unspoken(reasoner, turtle, drawn):
    reasoner.teach("This is a wug.", drawn("wug"))
    names = ["shape", "prominent", "wug"] * 2
    turtle("".join(f':t{n} a owl:Class ; rdfs:label "{name}" .' for n, name in enumerate(names)))
    assert reasoner.ask("What is this?", drawn("wug")).value == "wug"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (":a rdfs:subClassOf :b .\n:b is wrong .", "line 4"),
        (":a rdfs:subClassOf", "not valid Turtle"),
        (':a rdfs:label "open', "not valid Turtle"),
        (":a :b " + "[ :c " * 5000, "nested too deeply"),
        (":a :likes :b .", "names no classes"),
        (":all owl:imports :birds .", "example.org/birds, which is never fetched"),
        (":a rdfs:subClassOf :b . :b rdfs:subClassOf :c . :c rdfs:subClassOf :a .", '"c" is a kind of "a"'),
    ],
)
def test_a_bad_file_changes_nothing(kb, turtle, text, message):
    before = kb.read_bytes()
    with pytest.raises(BlicketError, match=message):
        turtle(text)
    assert kb.read_bytes() == before


def test_a_file_as_windows_saves_it(reasoner, tmp_path):
    (tmp_path / "a #1.ttl").write_text(PREFIXES + ":wug rdfs:subClassOf :dax .", "utf-8-sig", newline="\r\n")
    assert reasoner.import_ontology(tmp_path / "a #1.ttl").new_links == 1


def test_an_address_is_never_fetched(reasoner):
    with pytest.raises(BlicketError, match="No such file"):
        reasoner.import_ontology("http://localhost/terms.ttl")


def test_the_bird_taxonomy_joins_the_bundled_words(data, kb):
    with blicket.Reasoner.open(kb, "birds") as birds:
        assert len(birds.concepts()) == 211
        assert birds.import_ontology(data / "cub/taxonomy.ttl").matched_concepts == 211
        iris = {concept.name: concept.iri for concept in birds.concepts()}
        links = {(concept.iri, iris[parent]) for concept in birds.concepts() for parent in concept.parents}
    assert links == {
        (str(a), str(b)) for a, b in Graph().parse(data / "cub/taxonomy.ttl").subject_objects(RDFS.subClassOf)
    }


@pytest.mark.parametrize(
    ("file", "links"),
    [("pizza.owl", 83), ("taxrank.owl", 75), ("taxrank.obo", 75), ("sample-material.ttl", 86), ("hcrt.ttl", 0)],
)
def test_a_real_file(data, reasoner, kb, file, links):
    """The model knows one of the pizzas' links already: that a pizza is a food."""
    assert reasoner.import_ontology(data / "ontologies" / file).new_links == links
    before = kb.read_bytes()
    assert not reasoner.import_ontology(data / "ontologies" / file).changed
    assert kb.read_bytes() == before


def test_a_name_that_another_file_has_is_pointed_out(reasoner, tmp_path):
    (tmp_path / "a.csv").write_text("name,parent\nwug,toma\n")
    (tmp_path / "b.ttl").write_text(f"{PREFIXES}<http://b.example/Dax> rdfs:subClassOf <http://b.example/Toma> .")
    assert not reasoner.import_ontology(tmp_path / "a.csv").notes
    (note,) = reasoner.import_ontology(tmp_path / "b.ttl").notes
    assert 'several concepts: "Toma".' in note
