"""Turn any string into search terms. Only words that we have quoted ourselves ever reach MATCH."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import NamedTuple, cast

import apsw

from callimachus import core
from callimachus.store import index
from callimachus.store.index import Db
from callimachus.text import dates, words

LONGEST_QUERY = 100_000
_MOST_TERMS = 64
_LONGEST_DATED = 40
"""Words. A date in anything longer is part of a pasted log."""
_COMPOUND_WEIGHT = 0.5
"""`src/auth.rs` as a phrase, on top of its words."""


class Term(NamedTuple):
    match: str
    weight: float = 1.0
    word: str = ""
    """Its stem, if it is a single word."""


def checked(text: str) -> str:
    """A query that a person or an agent gave. One that we make ourselves is cut instead."""
    if len(text) > LONGEST_QUERY:
        raise core.BadUsage(
            f"the query has {len(text):,} characters, and may have {LONGEST_QUERY:,}", "give the lines that say most"
        )
    return text


def _phrase(tokens: list[str]) -> str:
    alone = len(tokens) == 1 and len(tokens[0]) == 1 and words.unspaced_runs(tokens[0])
    return f'"{" ".join(tokens)}"' + ("*" if alone else "")


class Query:
    def __init__(self, db: Db, text: str) -> None:
        self._tokenizer = db.fts5_tokenizer(index.TOKENIZER[0], list(index.TOKENIZER[1:]))
        text = text[:LONGEST_QUERY].encode("utf-8", "replace").decode().replace("“", '"').replace("”", '"')
        self.files: list[str] = []
        if "file:" in text:
            text = re.sub(r'(?<!\S)file:(?!//)(?:"([^"]+)"|(\S+))', self._take_file, text)
        self.text = text
        pieces = text.split('"')
        quoted = [tokens for piece in pieces[1:-1:2] if (tokens := words.split(piece))]
        self.phrases = [_phrase(tokens) for tokens in quoted[:_MOST_TERMS]]
        """What a thread must hold."""
        self.looks_pasted = any(mark in piece for piece in pieces[::2] for mark in ":={")

        tokens = words.split(text)
        undated, self.times = dates.take(text, tokens) if len(tokens) <= _LONGEST_DATED else (text, [])
        if self.times and any(token.lower() not in words.STOP_WORDS for token in words.split(undated)):
            text, tokens = undated, words.split(undated)
        self.subject = text
        """What is asked, less its files and dates."""
        pieces = [part for token in tokens for part in words.parts(token)]
        telling = [piece for piece in pieces if piece.lower() not in words.STOP_WORDS] or pieces
        stems = self.stem(telling)
        by_stem = dict(zip(stems, telling, strict=True))
        self.stems = set(by_stem) | set(self.stem([token for token in tokens if len(words.parts(token)) > 1]))
        self.runs = [piece for piece in dict.fromkeys(telling) if words.unspaced_runs(piece)]
        compounds = [*self.phrases, *self._compounds(text)]
        terms = {match: Term(match, _COMPOUND_WEIGHT) for match in compounds[: _MOST_TERMS // 4]}
        forms = [
            words.irregular_forms().get(piece.lower()) or words.irregular_forms().get(stem, [piece])
            for stem, piece in by_stem.items()
        ]
        self.stems.update(self.stem([form for some in forms if len(some) > 1 for form in some]))
        plain = [
            Term(" OR ".join(_phrase([form]) for form in some), word=stem)
            for stem, some in zip(by_stem, forms, strict=True)
        ]
        if len(plain) > _MOST_TERMS:  # A pasted traceback says most at its end.
            plain = plain[: _MOST_TERMS // 2] + plain[-_MOST_TERMS // 2 :]
        self.terms = list((terms | {term.match: term for term in plain}).values())
        self.pairs = {
            f"NEAR({_phrase([first])} {_phrase([second])}, 3)": {one, other}
            for (first, one), (second, other) in pairwise(zip(telling, stems, strict=True))
            if one != other
        }
        """Neighbouring words, which count for more where they stand close together."""
        self.whole = _phrase(tokens) if 2 < len(tokens) <= _MOST_TERMS else None

    def _take_file(self, found: re.Match[str]) -> str:
        self.files.append(found[1] or found[2])
        return " "

    def _compounds(self, text: str) -> list[str]:
        """Paths, dotted names and identifiers as phrases: `retryPolicy` then also finds `retry_policy`."""
        found = []
        for chunk in text.split():
            tokens = words.split(chunk)
            pieces = [part for token in tokens for part in words.parts(token)]
            if 1 < len(pieces) <= 16 and not all(piece.lower() in words.STOP_WORDS for piece in pieces[1:]):
                found.append(" OR ".join(dict.fromkeys((_phrase(tokens), _phrase(pieces)))))
            elif len(pieces) > len(tokens):
                found.append(_phrase(tokens[:16]))
        return found

    def stem(self, tokens: list[str]) -> list[str]:
        """Each word as the index stores it."""
        return ["".join(stem for _, _, stem in self._tokenize(token.encode())) for token in tokens]

    def _tokenize(self, data: bytes) -> list[tuple[int, int, str]]:
        found = self._tokenizer(data, apsw.FTS5_TOKENIZE_QUERY, None, include_colocated=False)
        return cast("list[tuple[int, int, str]]", found)

    def spans(self, text: str) -> list[tuple[int, int, str]]:
        """Where the query's words stand in a text, with the stem of each."""
        data, found = text.encode(), []
        for start, end, stem in self._tokenize(data):
            if stem in self.stems:
                found.append((start, end, stem))
            elif not (data[start + 1 : end].islower() and data[start:end].isascii()):
                found += self._inner_spans(data[start:end].decode(), start)
        if len(data) != len(text):
            found = [(len(data[:start].decode()), len(data[:end].decode()), stem) for start, end, stem in found]
        for run in filter(text.__contains__, self.runs):
            found += [(match.start(), match.end(), run) for match in re.finditer(re.escape(run), text)]
        return sorted(found)

    def _inner_spans(self, word: str, start: int) -> list[tuple[int, int, str]]:
        """Matches inside an identifier, or inside a run that mixes scripts."""
        pieces = words.parts(word) if word.isascii() else re.split(r"([A-Za-z0-9]+)", word)
        found = []
        for piece, stem in zip(pieces, self.stem(pieces), strict=True) if len(pieces) > 1 else ():
            end = start + len(piece.encode())
            if stem in self.stems:
                found.append((start, end, stem))
            start = end
        return found
