"""Made-up databases whose truth is known."""

import csv
import random

from click.testing import CliRunner
from msgspec.structs import replace

from deadpan.cli import cli
from deadpan.store import Store
from tests.store.samples import NOON, verdict

DAY = 86_400


def post(number, thread, text="Nothing to see here.", *, flagged=False, **more):
    """A direct reply in its thread, unless `context` says otherwise."""
    more = {"score": 0.9 if flagged else 0.1, "context": [f"t{thread}"], **more}
    return replace(verdict(str(number), text, **more), thread_id=f"t{thread}")


def stored(path, verdicts):
    with Store.open(path, keep_forever=True) as store:
        store.add(verdicts)
    return path


def stream(size=3000):
    """Tweets with long ids. A post is sarcastic if it says "Lovely"; the scores hint at it."""
    chance = random.Random(0)
    for n in range(size):
        truth = chance.random() < (0.2 if n % 3 else 0.05)
        yield post(
            524949525644201985 + 7 * n,
            n // 10,
            f'=1+1, "{"Lovely" if truth else "Plain"}" café;\nnumber {n}',
            score=round(0.7 * chance.random() + 0.3 * truth, 4),
            source="twitter",
            community="trains" if n % 3 else "buses",
            at=NOON + 60 * n,
        )


def rows_of(sheet):
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def truthfully(sheet):
    return [row | {"label": int("Lovely" in row["text"])} for row in rows_of(sheet)]


def saved(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def run(*arguments, status=0):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result
