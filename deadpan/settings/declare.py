"""How a setting is declared: as a field of a frozen dataclass in this package."""

from dataclasses import field
from typing import TypeVar

T = TypeVar("T")


def setting(
    default: T,
    help: str,
    *,
    metavar: str | None = None,
    minimum: float | None = None,
    maximum: float | None = None,
    secret: bool = False,
    separator: str | None = None,
    path_unless: tuple[str, ...] = (),
) -> T:
    """Declare the field `some_name` as `--some-name`, `DEADPAN_SOME_NAME` and a TOML key.

    The field's annotation is its type: `str`, `int`, `float`, `bool`, `Path` or a `Literal`, or
    one of these `| None`, or `tuple[..., ...]` of one for a flag that repeats. A secret stays out
    of process lists and reprs: its flag is `--some-name-file`. A `separator` parts the variable's
    values, where white space cannot. A `str` with `path_unless` is one of those names, or a path.
    """
    details = {
        "help": help,
        "metavar": metavar,
        "minimum": minimum,
        "maximum": maximum,
        "secret": secret,
        "separator": separator,
        "path_unless": path_unless,
    }
    return field(default=default, repr=not secret, metadata=details)
