"""Which language other than English a word of a query is in, as far as the query shows it."""

from typing import NamedTuple

from callimachus.text import words


class _Signs(NamedTuple):
    """What gives away a language that is written in Latin letters. None of it is usual in English or in code."""

    letters: str
    small_words: str
    endings: tuple[str, ...] = ()


# The names are those of the Snowball stemmers.
_BY_SCRIPT = {"russian": ("\u0400", "\u04ff"), "greek": ("\u0370", "\u03ff"), "hindi": ("\u0900", "\u097f")}
_LATIN = {
    "german": _Signs(
        "äöüß",
        "der das und nicht ein eine einen ist sind warum wie wir für von beim auf wird zum zur",
        ("ung", "ungen", "heit", "heiten", "keit", "keiten"),
    ),
    "french": _Signs("àâçèéêëîïôùûœ", "le la les des une du dans pour avec pourquoi sont nous sur cette"),
    "spanish": _Signs("áéíñóúü", "el la los las una que qué por para cómo está están", ("acion", "ccion", "ciones")),
    "portuguese": _Signs("áâãàçéêíóôõú", "não uma que por para são está dos das", ("acao", "coes")),
    "italian": _Signs("àèéìòù", "il la le gli della delle nel che perché sono una", ("zione", "zioni")),
    "dutch": _Signs("ëï", "het een niet waarom voor zijn wordt naar", ("heid", "heden", "ingen")),
    "swedish": _Signs("åäö", "och inte att är för varför ett"),
    "polish": _Signs("ąćęłńóśźż", "nie się jest dlaczego jak dla czy", ("acja", "acji", "acje")),
    "czech": _Signs("áčďéěíňřšťúůýž", "proč není jsou jak při"),
}
_SHORTEST_WITH_ENDING = 8
"""Shorter words with those endings are often English, as `young` is."""


def of_query(tokens: list[str]) -> list[str]:
    """The languages of which a query holds more small words, such as `und`, than it holds of English."""
    said = {token.lower() for token in tokens if not token.isupper()}
    english = sum(len(word) > 1 for word in said & words.STOP_WORDS)
    return [name for name, signs in _LATIN.items() if len(said.intersection(signs.small_words.split())) > english]


def of_word(word: str, of_its_query: list[str]) -> list[str]:
    """The languages that a word in lower case may be in. There is none for a word that may as well be English."""
    if not word.isascii():
        for name, (first, last) in _BY_SCRIPT.items():
            if first <= word[-1] <= last:
                return [name]
    if not word.isalpha():
        return []
    if of_its_query:
        return of_its_query
    if accented := {letter for letter in word if not letter.isascii()}:
        return [name for name, signs in _LATIN.items() if accented.issubset(signs.letters)]
    if len(word) < _SHORTEST_WITH_ENDING:
        return []
    return [name for name, signs in _LATIN.items() if word.endswith(signs.endings)]
