"""`memory` and `check` with 5,000 facts, beside the same with 50.

uv run benchmarks/memory.py
"""

import random
import subprocess

from callimachus import core
from callimachus.store import fact_files
from harness import CALLIMACHUS, isolated, medians

COMMANDS = (["memory"], ["memory", "--json"], ["check", "should we use word3 and word40 for the word700 service"])


def main() -> None:
    rng = random.Random(1)

    def sentence() -> str:
        return "we use " + " ".join(f"word{int(rng.paretovariate(0.3)) % 5000}" for _ in range(14))

    with isolated() as home:
        for count in (50, 5000):
            subprocess.run(["git", "init", "-q", home / str(count)], check=True)
            for kind in core.FACT_KINDS:
                lines = [
                    {"id": core.digest(kind, str(n)), "kind": kind, "text": sentence(), "rationale": sentence()}
                    for n in range(count // 2)
                ]
                fact_files.change_fact_log(str(home / str(count)), kind, lines)
        for words in COMMANDS:
            few, many = medians(*([[CALLIMACHUS, *words, "--project", str(home / n)]] * 21 for n in ("50", "5000")))
            print(f"{' '.join(words)[:14]:<16}{few:>7.3f}s{many:>7.3f}s{many / few:>7.2f}")


if __name__ == "__main__":
    main()
