"""Giving word classes to the tokens of words that a model knows by name alone, where they say what one thing is."""

from collections.abc import Iterator
from itertools import dropwhile, pairwise

from blicket.grammar import open_words
from blicket.grammar.names import fold
from blicket.grammar.open_words import entry_of
from blicket.grammar.tokens import Token, is_possessive, phrases, plain
from blicket.grammar.vocabulary import OpenVocabulary, Vocabulary

NOUNS = ("NOUN", "PLURAL")
HEADS = (*NOUNS, "thing", "things")
CONTENT = (*NOUNS, "ADJECTIVE", "UNKNOWN")
SINGULAR_DETERMINERS = ("a", "the", "other", "sole", "no", "all", "NUMBER", "ORDINAL")
BEGIN_AN_OBJECT = ("a", "the", "any", "this", "these", "NUMBER", *CONTENT)
BE = ("is", "are")
SUFFIXES = ("sleeved", "haired", "eyed", "legged", "necked", "tailed", "skinned", "colored", "coloured")
PEOPLE = ("person", "people", "man", "men", "woman", "women", "boy", "girl", "lady", "child")
PICTURES = ("photo", "photograph", "image", "picture")
LONGEST_COMPOUND = 4


def with_open_words(text: str, tokens: list[Token], vocabulary: Vocabulary, common: bool = True) -> list[Token]:
    """The tokens, with a class for each word that the model can see, and one token for each name of several words.

    `common` is false if the lexer has left the grammar's common words unknown. They stay so.
    """
    if (names := vocabulary.open_vocabulary()) is None:
        return tokens
    reader = _Reader(text, vocabulary, names)
    tokens = [token._replace(kind="NOUN") if reader.is_stored_place(token) else token for token in tokens]
    if reader.needs_lexicon(tokens):
        tokens = [*reader.compounds([reader.classed(token, common) for token in tokens])]
        tokens = [
            token._replace(kind="UNKNOWN") if reader.relates(tokens[:place], token, tokens[place + 1 :]) else token
            for place, token in enumerate(tokens)
        ]
    for place, token in enumerate(tokens):
        tokens[place] = reader.in_its_sense(tokens[:place], token, tokens[place + 1 :])
    return reader.noun_runs(tokens)


def named_token(text: str, start: int, end: int, vocabulary: Vocabulary) -> Token | None:
    """The token for this part of the text as one name, if the model can see it."""
    names = vocabulary.open_vocabulary()
    return _Reader(text, vocabulary, names).named(start, end) if names else None


class _Reader:
    def __init__(self, text: str, vocabulary: Vocabulary, names: OpenVocabulary) -> None:
        self._text, self._vocabulary, self._names = text, vocabulary, names

    def is_stored_place(self, token: Token) -> bool:
        """The lexer takes any attribute's value for an adjective, "sky" too."""
        return token.kind == "ADJECTIVE" and self._attributes(token) == {"place"}

    def needs_lexicon(self, tokens: list[Token]) -> bool:
        """Stored words need it only where they may be a verb or part of a longer name."""
        if any(token.kind == "UNKNOWN" or (token.kind in CONTENT and token.text.endswith("ing")) for token in tokens):
            return True
        return any(
            first.kind in (*HEADS, "how") or (first.kind == "ADJECTIVE" and self._names.noun(first.text))
            for first, second in pairwise(tokens)
            if second.kind in CONTENT
        )

    def classed(self, token: Token, common: bool) -> Token:
        """A stored word gets its class here too, since no fact says that "round" is an adjective."""
        if token.kind == "UNKNOWN":
            is_adverb = entry_of(token.text).parts_of_speech[:1] == ["adverb"] and not open_words.is_place(token.text)
            named = (
                None
                if is_adverb or self._is_reserved(token, common)
                else self.named(token.start, token.end, token.text)
            )
            return named or token
        if token.kind == "NOUN" and not self._attributes(token):
            listed = entry_of(token.text)
            if listed.word_class in ("adjective", "activity") and not listed.is_also_noun:
                return token._replace(kind="ADJECTIVE")
        return token

    def compounds(self, tokens: list[Token]) -> Iterator[Token]:
        """Joins the lexicon's compounds, the longest first."""
        place = 0
        while place < len(tokens):
            ends = range(min(place + LONGEST_COMPOUND, len(tokens)), place + 1, -1)
            end = next((end for end in ends if self._is_compound(tokens[:place], tokens[place:end], tokens[end:])), 0)
            yield (end and self.named(tokens[place].start, tokens[end - 1].end)) or tokens[place]
            place = end or place + 1

    def relates(self, before: list[Token], token: Token, after: list[Token]) -> bool:
        """Whether the word is a verb with an object, or asks for a degree. Then it is no property of one thing."""
        if token.kind not in (*NOUNS, "ADJECTIVE") or self._is_users(token) or is_possessive(self._text, token):
            return False
        if _kinds(before[-1:]) in (["how"], ["as"], ["more"], ["most"]) and token.kind == "ADJECTIVE":
            is_degree = before[-1].kind == "how" or not {*_kinds(after[:1])} & {*CONTENT, *HEADS}
            return is_degree and not self._attributes(token)
        if token.text.lower() in PICTURES and _kinds(after[:1]) == ["of"]:
            return not self._vocabulary.matches(token.text)  # "Is this a photo of a beach?" asks for no photo
        if not before and _kinds(after) in (["NOUN"], ["PLURAL"]) and not self._attributes(token):
            # A search for "eating pizza" is like one for "sleeping cat".
            return entry_of(token.text).word_class == "activity"
        return _is_verb(before, token, after)

    def in_its_sense(self, before: list[Token], token: Token, after: list[Token]) -> Token:
        """The fruit in "an orange" and "oranges", but the colour in "an orange cup" and "is it orange"."""
        words = self._vocabulary.matches(token.text) if token.kind in ("ADJECTIVE", "PLURAL") else []
        noun = self._names.noun(words[0].name) if words else None
        if noun and token.kind == "PLURAL":
            return token._replace(text=noun)
        return token._replace(kind="NOUN", text=noun) if noun and _is_head(before, after) else token

    def noun_runs(self, tokens: list[Token]) -> list[Token]:
        """Nouns side by side are one name, since a pizza box is no pizza. So is "slice of pizza"."""
        joined: list[Token] = []
        for token in tokens:
            length = 2 if _kinds(joined[-1:]) == ["of"] else 1
            run = [*joined[-length:], token]
            if len(run) > length and self._is_one_name(run) and (name := self.named(run[0].start, token.end)):
                joined[-length:] = [name._replace(kind=run[0].kind) if length == 2 else name]
            else:
                joined.append(token)
        return joined

    def named(self, start: int, end: int, phrase: str | None = None) -> Token | None:
        phrase = phrase or self._text[start:end]
        if (name := self._names.name(phrase)) is None:
            return None
        last = name.rpartition(" ")[2]
        is_activity = open_words.word_class(last) == "activity" and not open_words.is_caption(name)  # "ice skating"
        if open_words.word_class(phrase) != "noun" or is_activity or last in SUFFIXES:
            return Token("ADJECTIVE", phrase, start, end)
        is_plural = fold(name) != fold(open_words.spoken(phrase)) and not plain(phrase).endswith("'s")
        return Token("PLURAL" if is_plural else "NOUN", phrase, start, end)

    def _is_reserved(self, token: Token, common: bool) -> bool:
        word, tables = fold(token.text), phrases()
        relation = tables.verbs.get(word) or tables.prepositions.get(word, word)
        return relation in self._vocabulary.learned_relations() or (not common and word in tables.common)

    def _is_compound(self, before: list[Token], run: list[Token], after: list[Token]) -> bool:
        if not (all(token.kind in CONTENT for token in run) and self._are_adjacent(run)):
            return False
        if len(run) == 2 and plain(run[1].text) in SUFFIXES:  # what is long sleeved is not long
            return True
        listed = open_words.entry(self._text[run[0].start : run[-1].end])
        if not (listed and listed.word_class) or self._is_users(run[0]):
            return False
        if is_possessive(self._text, run[0]) and fold(run[0].text).removesuffix("s") in PEOPLE:
            return False  # "the woman's hat" is hers, whatever WordNet lists
        if entry_of(run[0].text).word_class == "activity" and {*_kinds(before[-1:])} & {*HEADS, *BE}:
            return False  # "men riding horses"
        is_shade = run[-1].kind == "ADJECTIVE" and plain(run[0].text) in ("dark", "light")
        is_described = run[0].kind == "ADJECTIVE" and not (is_shade or self._names.noun(run[0].text))
        parts = run[0].text, self._text[run[1].start : run[-1].end]
        if is_described and (all(map(self._vocabulary.matches, parts)) or parts[1].lower() in PEOPLE):
            return False  # a white horse is a horse, whatever else WordNet calls so
        if run[-1].kind == "ADJECTIVE" and run[0].kind in NOUNS:  # not in "Is the sky blue?"
            return bool({*_kinds(before[-1:])} & {*HEADS, *BE, "it", "this"} or {*_kinds(after[:1])} & {*HEADS})
        return True

    def _is_one_name(self, run: list[Token]) -> bool:
        first, last = run[0], run[-1]
        is_brand = (
            first.kind == "UNKNOWN" and first.start > 0 and first.text.istitle() and not entry_of(first.text).flags
        )
        may_lead = first.kind == "NOUN" or (first.kind == "PLURAL" and len(run) > 2)
        if is_possessive(self._text, first):
            return False
        if not (is_brand or (may_lead and open_words.word_class(first.text))) or self._is_users(first):
            return False
        return last.kind in NOUNS and open_words.word_class(last.text) == "noun" and self._are_adjacent(run)

    def _are_adjacent(self, run: list[Token]) -> bool:
        """Whether only a space or a hyphen parts them, and none is in quotes or has a minus sign."""
        gaps = (self._text[one.end : other.start] for one, other in pairwise(run))
        is_marked = any(self._text[token.start] in "\"“'‘-" for token in run)
        return not is_marked and all(gap.isspace() or gap == "-" for gap in gaps)

    def _is_users(self, token: Token) -> bool:
        return any(self._names.is_users(word.name) for word in self._vocabulary.matches(token.text))

    def _attributes(self, token: Token) -> set[str]:
        words = self._vocabulary.matches(token.text)
        return {attribute for word in words for attribute in self._vocabulary.attributes(word.name)}


def _is_verb(before: list[Token], token: Token, after: list[Token]) -> bool:
    listed, earlier, later = entry_of(token.text), _kinds(before), _kinds(after)
    if listed.word_class == "activity":
        return _has_an_object(before, later)
    previous, following = "".join(earlier[-1:]), "".join(later[:1])
    if token.kind == "ADJECTIVE" or not listed.is_verb or previous not in HEADS:
        return False
    if "does" in earlier:  # "Does the bird fly?"
        return not {"has", "share", "means", "describe", "UNKNOWN", "RELATION", *BE} & {*earlier, *later}
    agrees = (token.kind == "PLURAL") != (previous in ("PLURAL", "things"))  # "a dog chases cats", "people fly kites"
    return agrees and following in BEGIN_AN_OBJECT and not {*BE} & {*earlier, *later}


def _has_an_object(before: list[Token], later: list[str]) -> bool:
    """Of an activity: "riding a horse", "looking at it", "turning left" and "What is the man eating?"."""
    earlier = _kinds(before)
    while earlier[-1:] in (["not"], ["or"], ["and"], [","], ["ADJECTIVE"]):
        earlier.pop()
    if not {*earlier[-1:]} & {*HEADS, *BE, "it", "they", "anything", "UNKNOWN"}:
        # It comes before its noun, as in "a sleeping cat", or begins a search.
        return bool(later) and later[0] not in (*CONTENT, *HEADS, "and", "or", ",", "on", "in", "NUMBER", *BE)
    match later:
        case []:
            asks_for_a_thing = earlier[0] in ("what", "which", "how") or "what" in earlier
            return asks_for_a_thing and earlier[-1] not in (*BE, "anything") and "there" not in earlier
        case ["on" | "in" | "and" | "or" | "," | ";" | "is" | "are" | "between" | "than" | "UNKNOWN", *_]:
            return False
        case ["RELATION", _, *_] | ["to" | "at", "the", "RELATION", "of", *_]:
            return False
    return True


def _is_head(before: list[Token], after: list[Token]) -> bool:
    """Whether an adjective's place is that of a noun: after a determiner, and with no noun to describe."""
    earlier = [*dropwhile(("ADJECTIVE", "RELATION", "most").__contains__, reversed(_kinds(before)))]
    is_listed = earlier[:1] in (["or"], ["and"], [","]) and earlier[1:2] == ["NOUN"] and before[-1].kind != "ADJECTIVE"
    if not (is_listed or earlier[:2] == ["of", "kind"] or {*earlier[:1]} & {*SINGULAR_DETERMINERS}):
        return False
    if _kinds(after[:2]) in (["or", "ADJECTIVE"], ["and", "ADJECTIVE"], [",", "ADJECTIVE"]):
        after = [*dropwhile(lambda token: token.kind in ("or", "and", ",", "ADJECTIVE"), after)]
    following = next(dropwhile(lambda token: token.kind == "ADJECTIVE", after), None)
    if following and following.kind == "UNKNOWN":  # a new word, but not "an orange lying there"
        return bool(entry_of(following.text).flags) and entry_of(following.text).word_class != "noun"
    return not following or following.kind not in (*HEADS, "ATTRIBUTE", "SHAPE", "NUMBER")


def _kinds(tokens: list[Token]) -> list[str]:
    return [token.kind for token in tokens]
