"""What the commands that question a database share: choosing posts, and printing the answer."""

import functools
import shutil
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deadpan.cli.options import Callback
from deadpan.terminal import printable

if TYPE_CHECKING:
    from deadpan.analysis.tables import Answer, Table

database_argument = click.argument("database", type=click.Path(path_type=Path))
_FACETS = ("community", "source", "track")


def with_scope(command: Callback) -> Callback:
    """Add the flags that choose posts. They arrive as `scope`, the arguments of `Scope.of`."""

    @functools.wraps(command)
    def gather(**values: Any) -> None:
        command(scope={name: values.pop(name) for name in ("since", "until", *_FACETS)}, **values)

    options = [
        click.option("--since", metavar="DATE", help="From this UTC month, day or time."),
        click.option("--until", metavar="DATE", help="Through this month or day, or to this time."),
        *(
            click.option(
                f"--{name}", multiple=True, metavar="NAME", help=f"Only this {name}. Repeatable."
            )
            for name in _FACETS
        ),
    ]
    return _decorated(gather, options)


def with_output(question: Callable[..., "Answer"]) -> Callback:
    """Print the answer that the command returns, as `--json`, `--csv` and `--plot` ask."""

    @functools.wraps(question)
    def show(as_json: bool, as_csv: bool, plot: Path | None, **values: Any) -> None:
        if as_json and as_csv:
            raise click.UsageError("Give either --json or --csv, not both.")
        if plot:
            from deadpan.analysis.plots import check_name

            check_name(plot)
        answer = question(**values)
        if plot:
            answer.plot(plot)
        if as_json:
            import json

            click.echo(json.dumps(answer.as_dict()))
        elif as_csv:
            sys.stdout.buffer.write(answer.as_csv().encode())
            for note in answer.notes:
                click.echo(printable(note), err=True)
        else:
            click.echo(as_text(answer))

    options = [
        click.option("--json", "as_json", is_flag=True, help="Print JSON."),
        click.option("--csv", "as_csv", is_flag=True, help="Print one tidy table, as CSV."),
        click.option(
            "--plot",
            type=click.Path(dir_okay=False, path_type=Path),
            help="Also save a figure, as .pdf, .svg or .png.",
        ),
    ]
    return _decorated(show, options)


def as_text(answer: "Answer") -> str:
    """Its tables, its notes and its method, for a terminal."""
    width = min(shutil.get_terminal_size((100, 0)).columns, 100)
    paragraphs = [*answer.notes, f"Method. {answer.method}"]
    prose = [textwrap.fill(printable(each), width, break_on_hyphens=False) for each in paragraphs]
    return "\n\n".join([*map(_table, answer.tables()), *prose])


def _table(table: "Table") -> str:
    from tabulate import tabulate

    title = click.style(printable(table.title), bold=True)
    if not table.rows:
        return f"{title}\n{table.empty}"
    sides = ["left" if n < table.labels else "right" for n in range(len(table.headers))]
    cells = [[printable(cell) for cell in row.cells] for row in table.rows]
    drawn = tabulate(cells, table.headers, "simple", disable_numparse=True, colalign=sides)
    header, rule, *rows = drawn.split("\n")
    lines = [title, header, rule]
    for row, text in zip(table.rows, rows, strict=True):
        lines += [text, *(click.style(f"    {printable(line)}", dim=True) for line in row.lines)]
    return "\n".join(lines)


def _decorated(command: Callback, options: list[Any]) -> Callback:
    return functools.reduce(lambda so_far, option: option(so_far), reversed(options), command)
