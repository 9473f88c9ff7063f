"""The command line parses, calls the library and renders."""

import ast
import re
import subprocess
import sys

from builders import ROOT

SQL = re.compile(r"\b(SELECT|INSERT INTO|DELETE FROM|UPDATE \w+ SET|CREATE TABLE|PRAGMA|WHERE)\b")
QUERY_CALL = re.compile(r"\.execute(many)?$|^index\.(rows|column)$")


def sql_in(source):
    """The numbers of the lines that hold SQL or run a query."""
    lines = set()
    for node in ast.walk(ast.parse(source)):
        is_sql = isinstance(node, ast.Constant) and isinstance(node.value, str) and SQL.search(node.value)
        if is_sql or (isinstance(node, ast.Call) and QUERY_CALL.search(ast.unparse(node.func))):
            lines.add(node.lineno)
    return sorted(lines)


def test_the_check_sees_sql():
    assert sql_in('db.execute(query)\nindex.column(db, query)\nf"SELECT {x} FROM y"\n"Select one"') == [1, 2, 3]


def test_cli_holds_no_sql():
    files = sorted((ROOT / "shared/callimachus/cli").rglob("*.py"))
    assert files
    assert [f"{file.name}:{line}" for file in files for line in sql_in(file.read_text("utf-8"))] == []


def test_a_new_kind_of_fact_gets_its_command():
    script = (
        "from callimachus import core; core.FACT_KINDS += ('recipe',); "
        "from callimachus.cli import main; raise SystemExit(main(['--help']))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "recipes    List or search recipes" in done.stdout
