"""Building the lexicon of grammar/open_words.py: `python -m blicket.research.lexicon WORDNET_FOLDER`."""

import gzip
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import hf_hub_download
from spellchecker import SpellChecker

from blicket.grammar.names import fold, singulars
from blicket.grammar.open_words import LEXICON, Entry
from blicket.research.everyday import everyday_words
from blicket.research.lexicon_wordnet import Synset, WordNet

TOKENIZER = "google/siglip2-base-patch16-224"
# Shorter names must be among this many of the tokenizer's commonest tokens, or made-up words would pass for names.
LONG_NAME, COMMON_TOKENS = 5, 60_000
LEMMA = re.compile("[a-z]{2,}( [a-z]+){0,3}|[b-z] [a-z]{3,}")  # or as "x ray"
COMMON_WORDS = 25_000
OWN_VERB = 20  # uses, from which a form of one verb is taken for another verb: "lay"
PARTS = {"noun": "N", "verb": "V", "adj": "J", "adv": "R"}
LEAST_SHARE = 0.1  # of a word's uses, in senses that can be seen

# WordNet's lexicographer files.
EVENTS, PEOPLE, WEATHER_VERBS = 11, 18, 43
THINGS = {5, 6, 8, 13, 17, 20}  # animals, artifacts, the body, food, natural objects and plants
VISIBLE = {*THINGS, 15, PEOPLE, 25, 27}  # with locations, people, shapes and substances
ABSTRACT_VERBS = {31, 32, 37, 40, 41, 42}  # of cognition, communication, emotion, possession, society and state
PHOTOGRAPHED = {20: 13, 15: 5}  # a plum is the fruit before it is the tree, and a chihuahua the dog before the city

# The lists below are model-labelled. In the first two, a lemma and a sense's number stand for all that is below it.
VISIBLE_KINDS = """
animal_group.1 gathering.1 procession.2 team.1 arrangement.2 collection.1 disease.1 plant_disease.1 injury.1 symptom.1
sign.2 signal.1 written_symbol.1 symbol.1 publication.1 document.1 advertisement.1 visual_communication.1 menu.1 text.1
currency.1 fire.1 fire.3 light.1 explosion.1 accident.1 cloud.1 blemish.1 marking.2 shadow.1 reflection.4 wave.1
"""
PLACE_KINDS = """
room.1 geographical_area.1 district.1 geological_formation.1 body_of_water.1 vegetation.1 land.2 land.4 facility.1
place_of_business.1 workplace.1 restaurant.1 stadium.1 court.4 road.1 passageway.1 junction.1 establishment.4
atmospheric_phenomenon.1 atmospheric_state.1 time_of_day.1 season.2 holiday.2 day.4 night.1 sport.1 athletic_game.1
social_event.1 affair.3 ceremony.3 dancing.1 flood.1 fog.1 landscape.1 view.2
"""
PLACE_ADJECTIVES = """
aerial agricultural blurry cloudy coastal foggy hazy indoor indoors industrial misty mountainous outdoor outdoors
overcast rainy residential rural snowy stormy suburban sunny underwater urban windy
"""
# Everyday nouns and names that WordNet lacks or has in other senses, and that the tokenizer does not single out.
MORE_NOUNS = """
adidas aldi audi birman bmw cockapoo emoji gmc goldendoodle gopro havanese gift hoodie ikea jogger kfc kia labradoodle
legging lidl mazda meme mini nerf onesie oreo placemat poke pokemon puma ramen receipt romper school selfie shiba_inu
smoothie sphynx step tap tshirt usb vape vw wii xbox
"""
NO_NUMBERS = ("ace", "digit", "fin", "phoebe", "quarter")  # though that is their first sense
# Function words, and words that tell nothing without another one: the edge of what, similar to what?
UNSEEN = """
a aboard about above absent across actual adjacent after again against ahead alike all almost alone along already also
although always am amid among an and another any anybody anyone anything apart are area around as aside at atop away
back be because been before behind being below beneath beside besides best better between beyond both bottom brand
breed but by can cannot center certain close closer closest concerning condition containing corner correct could did
different direction distant do does doing done down due during each edge either else end enough entire equal even ever
every everybody everyone everything except existing expression facing false far farther few fewer for former from front
further gender get go going good had half has have having he her here hers herself him himself his how i identical if
impossible in including inside instead into is it item its itself just kind lacking last latter least left less like
likely location lot lots made main many may me middle might mine missing more most much multiple must my name near
nearby nearer nearest necessary neither never next no nobody non none nor not nothing now numerous object of off on
once one only onto opposite or other others our ours out outer outside over own part particular past pattern per place
position possible present probable rather regarding rest right same seeming several shall shape she should side similar
since single so sole some somebody someone something sort species style such sure taken texture than that the their
theirs them then there these they thing this those though through throughout thus till to together too top total toward
towards true two type under underneath unless unlike unlikely until up upon us used using usual various versus very via
was way we weather well were what whatever when where whether which while who whole whom whose why will with within
without worse worst would wrong yes yet you your yours
"""


def build_lexicon(wordnet: Path, file: Path = LEXICON) -> None:
    """Write the lexicon, and WordNet's licence beside it."""
    source = WordNet(wordnet)
    entries = _Builder(source).entries()
    tokenizer = json.loads(Path(hf_hub_download(TOKENIZER, "tokenizer.json")).read_bytes())
    known = {*entries}
    for name in _proper_names(tokenizer["model"]["vocab"]):
        if known.isdisjoint([name, *singulars(name)]):
            entries[name] = Entry("n")
    # A slur must be neither suggested for a slip nor looked for in a picture.
    slurs = {lemma for lemma in entries if any(sense.is_offensive for sense in source.senses(lemma)[:1])}
    lines = sorted("\t".join([lemma, *entry]).rstrip() for lemma, entry in entries.items() if lemma not in slurs)
    file.write_bytes(gzip.compress("\n".join(lines).encode(), mtime=0))
    file.with_name("LICENSE").write_text(source.licence(), "utf-8")


def _proper_names(tokens: dict[str, int]) -> Iterator[str]:
    """The whole-word tokens that are commoner with a capital than without. Commoner tokens have lower numbers."""
    english = SpellChecker()
    for token, number in tokens.items():
        if re.fullmatch("▁[a-z]?[A-Z][A-Za-z]{2,}", token) and number < tokens.get(token.lower(), len(tokens)):
            name = token[1:].lower()
            is_inflected = name.endswith(("ly", "ing", "ed", "est")) and name in english
            if (len(name.removesuffix("s")) >= LONG_NAME or number < COMMON_TOKENS) and not is_inflected:
                yield name


class _Builder:
    def __init__(self, wordnet: WordNet) -> None:
        self._wordnet, self._everyday = wordnet, everyday_words(wordnet)
        self._english = SpellChecker().word_frequency.dictionary
        self._common = {word for word, _ in Counter(self._english).most_common(COMMON_WORDS)}
        self._visible, self._places = map(self._synsets, (VISIBLE_KINDS, PLACE_KINDS))
        self._numbers = {*self._synsets("number.2")}
        self._participles = self._verb_forms()
        inflected = wordnet.irregular("verb") | self._participles
        self._verbs = {verb: verb for verb in wordnet.index["verb"]} | inflected
        self._verbs |= {verb: verb for verb in wordnet.index["verb"] if wordnet.uses[verb, "verb"].total() > OWN_VERB}
        self._gerunds = {
            verb: form
            for form, verb in sorted(inflected.items(), key=lambda pair: self._english.get(pair[0], 0))
            if form.endswith("ing")
        }
        self._comparatives, self._antonyms = wordnet.irregular("adj"), wordnet.antonyms()
        attributes = {other for _, relation, other in self._everyday.facts if relation == "value_of"}
        self._concepts = self._everyday.words.keys() - attributes
        self._words: dict[Synset, str] = {}
        for word in self._concepts - self._everyday.adjectives:
            visible = [*filter(self._is_visible, wordnet.senses(fold(word)))]
            first = sorted(visible, key=lambda sense: sense.topic == PEOPLE)[:1]  # a printer is a machine
            for sense in self._everyday.senses.get(word, first):
                self._words[sense] = min(word, self._words.get(sense, word))

    def entries(self) -> dict[str, Entry]:
        lemmas = {lemma for index in self._wordnet.index.values() for lemma in index} | self._participles.keys()
        entries = {lemma: self._entry(lemma) for lemma in lemmas if LEMMA.fullmatch(lemma)}
        entries = {lemma: entry for lemma, entry in entries.items() if entry.word_class or " " not in lemma}
        for plural, singular in self._wordnet.irregular("noun").items():
            if singular in entries and plural not in entries and singular not in singulars(plural):
                entries[plural] = Entry("s", singular)
        entries |= {form: Entry("v") for form in self._wordnet.irregular("verb") if form not in entries}
        entries |= {form: Entry("") for form in self._comparatives if form not in entries}
        for word in self._english.keys() - entries.keys():  # pointy, shirtless, cobwebbed
            if (match := re.fullmatch(r"([a-z]{3,}?([a-z]))\2?(y|less|ed)", word)) and self._thing(match[1]):
                entries[word] = Entry("a")
        entries |= {fold(noun): Entry("nc", entries.get(noun, Entry("")).link) for noun in MORE_NOUNS.split()}
        entries |= dict.fromkeys(UNSEEN.split(), Entry("f"))
        entries |= dict.fromkeys(PLACE_ADJECTIVES.split(), Entry("apc"))
        entries |= self._everyday_entries()
        return {lemma: self._with_syntax(lemma, entry) for lemma, entry in entries.items()}

    def _with_syntax(self, lemma: str, entry: Entry) -> Entry:
        """Adds what a parser needs, whether or not the word can be seen. A function word is the grammar's own."""
        if entry.flags in ("f", "s"):
            return entry
        wordnet, verb = self._wordnet, self._verbs.get(lemma)
        uses = {part: wordnet.uses[lemma, part].total() + 1 for part, index in wordnet.index.items() if lemma in index}
        if verb:
            uses["verb"] = wordnet.uses[verb, "verb"].total() // (1 if verb == lemma else 3) + 1
        parts = "".join(PARTS[part] for part in sorted(uses, key=uses.__getitem__, reverse=True))
        flags = entry.flags + parts + ("P" if verb and verb != lemma and not lemma.endswith(("ing", "s")) else "")
        flags += "U" * any(sense.topic in ABSTRACT_VERBS for sense in wordnet.senses(verb or "", "verb")[:1])
        return Entry(flags, entry.link, self._gerunds.get(verb or "", ""), self._antonyms.get(lemma, ""))

    def _everyday_entries(self) -> Iterator[tuple[str, Entry]]:
        everyday = self._everyday
        hypernyms = {kind: other for kind, relation, other in everyday.facts if relation == "kind_of"}
        for word in self._concepts:
            for label in map(fold, (word, *everyday.words[word])):
                flags = ("g" if label.endswith("ing") else "a") if word in everyday.adjectives else "n"
                flags += "pce" if word in everyday.places or word in PLACE_ADJECTIVES.split() else "ce"
                flags += "o" if word in everyday.adjectives and self._thing(label) else ""
                flags += "v" if self._wordnet.senses(label, "verb") else ""
                yield label, Entry(flags, hypernyms.get(word, "") if label == fold(word) else word)

    def _entry(self, lemma: str) -> Entry:
        wordnet, senses = self._wordnet, self._wordnet.senses(lemma)
        verbs = [verb for verb in (lemma, *singulars(lemma)) if verb in wordnet.index["verb"]]
        is_polite = not any(sense.is_offensive for sense in senses)  # or it would be suggested for a slip
        flags = ("c" if lemma in self._common and is_polite else "") + ("v" if verbs else "")
        # Each sense counts as used a little, the first ones more, so that words outside the corpus have shares too.
        weights = [wordnet.uses[lemma, "noun"][place] + 1 / (place + 1) for place in range(len(senses))]
        visible = {sense: weight for sense, weight in zip(senses, weights, strict=True) if self._is_visible(sense)}
        if any(lemma.replace(" ", "_") in sense.lemmas for sense in senses):  # Sojourner Truth is no sense of "truth"
            visible = {s: weight for s, weight in visible.items() if s.topic != PEOPLE or not s.lemmas[0][0].isupper()}
        noun, adverb = sum(visible.values()), wordnet.uses[lemma, "adv"].total()
        verb = sum(wordnet.uses[verb, "verb"].total() for verb in verbs)
        adjective = wordnet.uses[lemma, "adj"].total() + 0.9 if lemma in wordnet.index["adj"] else 0
        is_thing = bool(senses) and senses[0] in visible and senses[0].topic in THINGS and verbs[:1] in ([], [lemma])
        participle = self._participles.get(lemma)

        if senses and self._numbers & {*wordnet.lineage(senses[0])} and lemma not in NO_NUMBERS:
            return Entry("f")
        if participle and lemma.endswith("ing") and not (is_thing or (senses and senses[0].topic == EVENTS and noun)):
            return Entry(("gp" if self._is_weather(participle) else "g") + flags)
        if self._is_comparative(lemma) and not is_thing:
            return Entry(flags)
        if adjective > max(noun, adverb) and adjective > LEAST_SHARE * (verb + sum(weights)):
            # Phrases such as "in use" are adjectives too, but their words are the grammar's.
            if {*lemma.split()} & {*UNSEEN.split()}:
                return Entry(flags)
            return Entry("ao" + flags, self._broader(thing)) if (thing := self._thing(lemma)) else Entry("a" + flags)
        if is_thing or noun > LEAST_SHARE * (sum(weights) + verb + adverb):
            sense = max(visible, key=visible.__getitem__)
            if wanted := PHOTOGRAPHED.get(sense.topic):
                sense = next((other for other in visible if other.topic == wanted), sense)
            is_place = not self._places.isdisjoint(wordnet.lineage(sense))
            return Entry(("np" if is_place else "n") + flags, self._broader(sense))
        if lemma not in self._common and (joined := re.fullmatch("(?:out|over|under)(.{4,})", lemma)):
            # WordNet has "outwear" only as a verb, but as a name it is a kind of wear.
            kinds = [self._words[sense] for sense in wordnet.senses(joined[1]) if sense in self._words]
            if kinds and not senses:
                return Entry("n" + flags, kinds[0])
        return Entry("a" + flags if participle and not senses and not verb else flags)

    def _thing(self, lemma: str) -> Synset | None:
        return next((sense for sense in self._wordnet.senses(lemma) if sense.topic in THINGS), None)

    def _broader(self, sense: Synset) -> str:
        return next((self._words[above] for above in self._wordnet.lineage(sense) if above in self._words), "")

    def _is_visible(self, sense: Synset) -> bool:
        lineage = self._wordnet.lineage(sense)
        return sense.topic in VISIBLE or not (self._visible.isdisjoint(lineage) and self._places.isdisjoint(lineage))

    def _is_weather(self, verb: str) -> bool:
        """WordNet's verbs of weather include burning and shining, which things do."""
        senses = self._wordnet.senses(verb) if self._wordnet.senses(verb, "verb")[0].topic == WEATHER_VERBS else []
        return any(self._synsets("weather.1 storm.1") & {*self._wordnet.lineage(sense)} for sense in senses)

    def _is_comparative(self, lemma: str) -> bool:
        adjectives = self._wordnet.index["adj"]
        match = re.fullmatch("(.{3,})e(r|st)", lemma)
        is_regular = bool(match and (match[1] in adjectives or match[1] + "e" in adjectives))
        return lemma in adjectives and (is_regular or self._comparatives.get(lemma, lemma) != lemma)

    def _verb_forms(self) -> dict[str, str]:
        """The verb of each form in -ing or -ed that is in use."""
        verbs = self._wordnet.index["verb"]
        forms = {
            stem + ending: verb
            for verb in sorted(verbs, key=lambda verb: self._wordnet.uses[verb, "verb"].total())
            for stem in (verb, verb.removesuffix("e"))
            for ending in ("ing", "ed")
            if stem + ending in self._english or stem + ending in self._wordnet.index["noun"]
        }
        irregular = self._wordnet.irregular("verb").items()
        return forms | {form: verb for form, verb in irregular if form.endswith(("ing", "ed")) and verb in verbs}

    def _synsets(self, listed: str) -> set[Synset]:
        named = (name.split(".") for name in listed.split())
        return {self._wordnet.senses(fold(lemma))[int(number) - 1] for lemma, number in named}


if __name__ == "__main__":
    build_lexicon(Path(sys.argv[1]))
