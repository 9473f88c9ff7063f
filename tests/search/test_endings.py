import shutil
import sys
from pathlib import Path

import pytest

from builders import Claude
from callimachus.search.query import Query

MISREADS = Path(__file__).parents[1] / "misreads"


def highlighted(hit):
    return {snippet["text"][start:end] for snippet in hit["snippets"] for start, end in snippet["highlights"]}


def test_russian_endings_do_not_matter(cli, home):
    shutil.copytree(MISREADS / "russian-endings", home, dirs_exist_ok=True)
    assert len(cli("search", "миграция")["results"]) == len(cli("search", "миграцию")["results"]) == 2
    [hit] = cli("search", "блокировка")["results"]
    assert highlighted(hit) == {"блокировки"}


@pytest.mark.parametrize(
    ("query", "written"),
    [
        ("Отчеты", "отчётом"),
        ("міграція", "міграції"),
        ("σφάλμα", "σφαλμάτων"),
        ("किताब", "किताबों"),
        ("Verbindung", "Verbindungen"),
        ("wo ist die Tabelle", "Tabellen"),
        ("wir und Tabellen", "Tabelle"),
        ("pour les chevaux", "cheval"),
        ("por qué bloquear", "bloqueado"),
        ("configurações", "configuração"),
        ("transazione", "transazioni"),
        ("waarom de bestanden niet", "bestand"),
        ("varför tabellerna", "tabell"),
        ("migrację", "migracji"),
        ("proč tabulka", "tabulkou"),
    ],
)
def test_another_form_is_found_and_highlighted(cli, home, query, written):
    Claude(home, "one").ask("Look").say(f"See {written} here.")
    Claude(home, "exact").ask("Look").say(query)
    hits = {hit["native_id"]: hit for hit in cli("search", query)["results"]}
    assert highlighted(hits["one"]) == {written}


def test_a_quoted_word_is_exact_and_a_longer_word_is_another(cli, home):
    Claude(home, "one").ask("схема").say("Done.")
    Claude(home, "inflected").ask("схему").say("Done.")
    Claude(home, "longer").ask("схематично").say("Done.")
    assert [hit["native_id"] for hit in cli("search", '"схема"')["results"]] == ["one"]
    assert {hit["native_id"] for hit in cli("search", "схема схемы")["results"]} == {"one", "inflected"}


def test_a_fact_is_found_by_another_form(cli, home):
    cli("remember", "decision", "--global", "Миграции запускаем ночью")
    assert "Миграции запускаем" in cli.run("decisions", "миграцию").out


@pytest.mark.parametrize("text", ["why does the young worker die", "add a LA region for el nino in the docs", "c++"])
def test_an_english_query_does_not_load_the_stemmer(db, monkeypatch, text):
    monkeypatch.delitem(sys.modules, "callimachus.search.endings", raising=False)
    Query(db, text)
    assert "callimachus.search.endings" not in sys.modules


def test_without_the_stemmer_the_word_itself_is_found(cli, home, monkeypatch):
    monkeypatch.setitem(sys.modules, "Stemmer", None)
    Claude(home, "one").ask("схема").say("Done.")
    assert len(cli("search", "схема")["results"]) == 1
