"""Turn any string into search terms. Only words that we have quoted ourselves ever reach MATCH."""

import re
from itertools import pairwise
from typing import NamedTuple, cast

import apsw

from callimachus import core
from callimachus.store import index
from callimachus.store.index import Db
from callimachus.text import dates, languages, words

LONGEST_QUERY = 100_000
_MOST_TERMS = 64
_MOST_PARTS = 16
"""Words in a path or an identifier that is looked up as a phrase."""
_LONGEST_DATED = 40
"""Words. A date in anything longer is part of a pasted log."""
_MOST_INFLECTED = 24
"""Words whose other forms are looked for in the index."""
_COMPOUND_WEIGHT = 0.5
"""`src/auth.rs` as a phrase, on top of its words."""
_POSITION_OR_DURATION = r"(?<=[^\W\d]):\d+(?::\d+)?(?=:)|\(\d+, ?\d+\)|(?<=\bline )\d+|\b\d+\.\d+m?s\b"
"""As in `a.go:55:20:`, `a.ts(5,2)`, `line 396` and `0.03s`. Other numbers, such as a status, tell errors apart."""


class Term(NamedTuple):
    """Something to look up in the index."""

    match: str
    """An FTS5 expression."""
    weight: float = 1.0
    word: str = ""
    """Its stem, if it is a single word."""


class WordSpan(NamedTuple):
    """Where one of a query's words stands in a text."""

    start: int
    end: int
    stem: str


def checked(text: str) -> str:
    """Return a query that a person or an agent gave, or refuse it if it is too long.

    A query that we make ourselves skips this, and is cut instead.
    """
    if len(text) > LONGEST_QUERY:
        raise core.BadUsage(
            f"the query has {len(text):,} characters, and may have {LONGEST_QUERY:,}", "give the lines that say most"
        )
    return text


def as_prose(text: str) -> str:
    """Remove the query syntax from a task or a prompt, where quotes and `file:` ask for nothing exact."""
    return text.translate(dict.fromkeys(map(ord, '"“”'), " ")).replace("file:", " ")


def _phrase(tokens: list[str]) -> str:
    """The FTS5 expression for these words in a row."""
    phrase = f'"{" ".join(tokens)}"'
    if len(tokens) == 1 and len(tokens[0]) == 1 and words.unspaced_runs(tokens[0]):
        return f"{phrase}*"  # Chinese and the like are indexed in pairs, so one letter is the start of a pair.
    return phrase


def _normalised(text: str) -> str:
    """Cut to length, without lone surrogates, and with straight quotes."""
    return text[:LONGEST_QUERY].encode("utf-8", "replace").decode().replace("“", '"').replace("”", '"')


def _take_files(text: str) -> tuple[str, list[str]]:
    """The text without its `file:` terms, and the paths that they name."""
    if "file:" not in text:
        return text, []
    term = re.compile(r'(?<!\S)file:(?!//)(?:"([^"]+)"|(\S+))')
    return term.sub(" ", text), [quoted or bare for quoted, bare in term.findall(text)]


def _take_dates(text: str, tokens: list[str]) -> tuple[str, list[dates.Period]]:
    """The text without its dates, and the periods that they name. Dates stay in if nothing else is asked."""
    if len(tokens) > _LONGEST_DATED:
        return text, []
    undated, periods = dates.take(text, tokens)
    if periods and not all(map(_is_stop_word, words.split(undated))):
        return undated, periods
    return text, periods


def _is_stop_word(word: str) -> bool:
    return word.lower() in words.STOP_WORDS


def _in_parts(tokens: list[str]) -> list[str]:
    return [part for token in tokens for part in words.parts(token)]


def _quoted_phrases(text: str) -> list[str]:
    inside_quotes = text.split('"')[1:-1:2]
    return [_phrase(tokens) for tokens in map(words.split, inside_quotes) if tokens][:_MOST_TERMS]


def _looks_pasted(text: str) -> bool:
    outside_quotes = text.split('"')[::2]
    return any(mark in piece for piece in outside_quotes for mark in ":={")


def _word_for_word(text: str) -> str:
    """The FTS5 expression for all of a text in a row, but for what differs each time that an error recurs."""
    if _looks_pasted(text):
        pieces = list(filter(None, map(words.split, re.split(_POSITION_OR_DURATION, text))))
        if sum(map(len, pieces)) > 2:
            return " AND ".join(map(_phrase, pieces))
    return _phrase(words.split(text))


def _compounds(text: str) -> list[str]:
    """Paths, dotted names and identifiers as phrases: `retryPolicy` then also finds `retry_policy`."""
    found = []
    for chunk in text.split():
        tokens = words.split(chunk)
        parts = _in_parts(tokens)
        if 1 < len(parts) <= _MOST_PARTS and not all(map(_is_stop_word, parts[1:])):
            found.append(" OR ".join(dict.fromkeys((_phrase(tokens), _phrase(parts)))))
        elif len(parts) > len(tokens):
            found.append(_phrase(tokens[:_MOST_PARTS]))
    return found


def _forms(word: str, stem: str) -> list[str]:
    """Every form of an irregular word, such as `write`, `wrote` and `written`. Any other word alone."""
    irregular = words.irregular_forms()
    return irregular.get(word.lower()) or irregular.get(stem, [word])


def _terms(compounds: list[str], forms_by_stem: dict[str, list[str]]) -> list[Term]:
    """A term for each compound and each word, up to the limit."""
    single = [Term(" OR ".join(_phrase([form]) for form in forms), word=stem) for stem, forms in forms_by_stem.items()]
    if len(single) > _MOST_TERMS:  # A pasted traceback says most at its end.
        single = single[: _MOST_TERMS // 2] + single[-_MOST_TERMS // 2 :]
    terms = [Term(match, _COMPOUND_WEIGHT) for match in compounds[: _MOST_TERMS // 4]] + single
    return list({term.match: term for term in terms}.values())


def _neighbours(keywords: list[str], stems: list[str]) -> dict[str, set[str]]:
    """For each two keywords in a row, the expression that finds them close together, and their stems."""
    return {
        f"NEAR({_phrase([first])} {_phrase([second])}, 3)": {first_stem, second_stem}
        for (first, first_stem), (second, second_stem) in pairwise(zip(keywords, stems, strict=True))
        if first_stem != second_stem
    }


class Query:
    """A search string, taken apart into what can be looked up.

    `files` holds the paths of its `file:` terms, and `text` is the rest. `times` holds the periods that it names,
    and `subject` is `text` without them.
    """

    def __init__(self, db: Db, text: str) -> None:
        self._tokenizer = db.fts5_tokenizer(index.TOKENIZER[0], list(index.TOKENIZER[1:]))
        self.text, self.files = _take_files(_normalised(text))
        self.phrases = _quoted_phrases(self.text)
        """What a thread must hold."""
        self.looks_pasted = _looks_pasted(self.text)
        """Whether it is like a log or code, whose quotes may not ask for an exact match."""
        tokens = words.split(self.text)
        self.subject, self.times = _take_dates(self.text, tokens)
        if self.subject != self.text:
            tokens = words.split(self.subject)

        parts = _in_parts(tokens)
        keywords = [part for part in parts if not _is_stop_word(part)] or parts
        stems = self.stem(keywords)
        word_by_stem = dict(zip(stems, keywords, strict=True))
        forms_by_stem = {stem: _forms(word, stem) for stem, word in word_by_stem.items()}
        self._stem_of_form: dict[str, str] = {}
        """For each inflected form as the index stores it, the stem of the query's word that it is a form of."""
        self._add_inflections(db, forms_by_stem, languages.of_query(tokens))
        self.terms = _terms([*self.phrases, *_compounds(self.subject)], forms_by_stem)
        self.pairs = _neighbours(keywords, stems)
        """Neighbouring words, which count for more where they stand close together."""
        self.whole = _word_for_word(self.subject) if 2 < len(tokens) <= _MOST_TERMS else None
        """All of it in a row, which counts for more where it is found word for word."""

        identifiers = [token for token in tokens if len(words.parts(token)) > 1]
        other_forms = [form for forms in forms_by_stem.values() if len(forms) > 1 for form in forms]
        self.stems = {*stems, *self.stem(identifiers), *self.stem(other_forms)}
        """The stems that count as a match in a text."""
        self._unspaced = [word for word in dict.fromkeys(keywords) if words.unspaced_runs(word)]

    def _add_inflections(self, db: Db, forms_by_stem: dict[str, list[str]], spoken: list[str]) -> None:
        """Give each word that is not English, and not quoted, the other forms in which the index holds it."""
        foreign = {
            stem: found
            for stem, forms in forms_by_stem.items()
            if (found := languages.of_word(forms[0].lower(), spoken))
        }
        if not foreign:
            return
        from callimachus.search.endings import Forms

        in_index = Forms(db, self.stem)
        quoted = self.stem(words.split(" ".join(self.phrases)))
        for stem in [stem for stem in foreign if stem not in quoted][:_MOST_INFLECTED]:
            if stem in self._stem_of_form:  # The query has two forms of one word, which counts once.
                del forms_by_stem[stem]
                continue
            word = forms_by_stem[stem][0].lower()
            others = [form for language in foreign[stem] for form in in_index.of(word, language)]
            forms_by_stem[stem] = list(dict.fromkeys([*forms_by_stem[stem], *others]))
            self._stem_of_form |= dict.fromkeys(self.stem(others), stem)

    def stem(self, tokens: list[str]) -> list[str]:
        """Each word as the index stores it."""
        return ["".join(stem for _, _, stem in self._tokenize(token.encode())) for token in tokens]

    def _tokenize(self, data: bytes) -> list[tuple[int, int, str]]:
        """The start, end and stem of each word, in bytes, as SQLite gives them."""
        found = self._tokenizer(data, apsw.FTS5_TOKENIZE_QUERY, None, include_colocated=False)
        return cast("list[tuple[int, int, str]]", found)

    def spans(self, text: str) -> list[WordSpan]:
        """Where the query's words stand in a text, in order."""
        data = text.encode()
        found = []
        for start, end, stem in self._tokenize(data):
            if stem in self.stems:
                found.append(WordSpan(start, end, self._stem_of_form.get(stem, stem)))
            elif not (data[start + 1 : end].islower() and data[start:end].isascii()):
                found += self._inner_spans(data[start:end].decode(), start)
        if len(data) != len(text):  # Turn offsets in bytes into offsets in characters.
            found = [WordSpan(len(data[:start].decode()), len(data[:end].decode()), stem) for start, end, stem in found]
        for word in self._unspaced:
            if word in text:
                found += [WordSpan(match.start(), match.end(), word) for match in re.finditer(re.escape(word), text)]
        return sorted(found)

    def _inner_spans(self, word: str, start: int) -> list[WordSpan]:
        """Matches inside an identifier, or inside a run that mixes scripts."""
        parts = words.parts(word) if word.isascii() else re.split(r"([A-Za-z0-9]+)", word)
        if len(parts) < 2:
            return []
        found = []
        for part, stem in zip(parts, self.stem(parts), strict=True):
            end = start + len(part.encode())
            if stem in self.stems:
                found.append(WordSpan(start, end, stem))
            start = end
        return found
