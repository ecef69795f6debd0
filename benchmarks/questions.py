"""The time and memory of the researcher's commands: `python -m benchmarks.questions DATABASE`.

`benchmarks/page_queries.py` builds databases of a million verdicts. This one gains a sample.
"""

import csv
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click


def measured(*arguments: object) -> tuple[float, int]:
    """Run a command, and give its CPU seconds and its peak megabytes."""
    command = [sys.executable, "-m", "deadpan", *map(str, arguments)]
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, used = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            raise click.ClickException(f"{arguments[0]} failed: {errors.read().decode()}")
    return used.ru_utime + used.ru_stime, used.ru_maxrss // 1024


def timed(*arguments: object) -> None:
    """Print what a command takes."""
    seconds, megabytes = measured(*arguments)
    name = " ".join(map(str, arguments[:1] + arguments[2:4]))
    click.echo(f"{seconds:5.1f} s {megabytes:5} MB  {name}")


def make_up_labels(sheet: Path, labels: Path) -> None:
    """One post in twenty of a sample is called sarcastic."""
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = [f"{row['item']},{n % 20 == 0}\n" for n, row in enumerate(csv.DictReader(file))]
    labels.write_text("item,label\n" + "".join(rows))


@click.command()
@click.argument("database", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(database: Path) -> None:
    """The sample's labels are made up, and replace any that came from files."""
    with tempfile.TemporaryDirectory() as folder:
        sheet, labels = Path(folder, "sample.csv"), Path(folder, "labels.csv")
        timed("sample", database, "--seed", 0, "--output", sheet)
        make_up_labels(sheet, labels)
        timed("estimate", database, "--by", "community", "--labels", labels)
    timed("compare", database, "--by", "community")
    timed("compare", database, "--by", "day")
    timed("subjects", database)


if __name__ == "__main__":
    main()
