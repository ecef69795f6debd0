"""Reads `--since` and `--until`."""

import click

from deadpan.errors import DeadpanError


def moment(flag: str, value: str | None) -> float | None:
    """Seconds since the epoch. A day or a month given to `until` lasts to its end."""
    if value is None:
        return None
    from deadpan.analysis.scope import span_of

    try:
        return span_of(value)[flag == "until"]
    except DeadpanError as error:
        raise click.BadParameter(str(error), param_hint=f"--{flag}") from None


def moment_of(_context: click.Context, option: click.Parameter, value: str | None) -> float | None:
    """`moment`, as an option's callback."""
    return moment(option.name or "", value)
