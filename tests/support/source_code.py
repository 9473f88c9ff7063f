"""Write source files into a repository, and ask about them."""

from textwrap import dedent


def write(repo, files):
    for path, text in files.items():
        (repo / path).parent.mkdir(parents=True, exist_ok=True)
        (repo / path).write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())


def callers(cli, name):
    """Each call of a name, as `path:line match`."""
    return [f"{each['path']}:{each['line']} {each['match']}" for each in cli("code", "callers", name)["results"]]


def callees(cli, name):
    """What a name calls, as `path:name match`."""
    return [f"{each['path']}:{each['name']} {each['match']}" for each in cli("code", "callees", name)["results"]]
