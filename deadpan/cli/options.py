"""Turns groups of settings into a command's flags, variables and TOML keys."""

import difflib
import functools
import importlib
import math
import os
import pkgutil
import re
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import Field, fields, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click

import deadpan.settings
from deadpan.errors import DeadpanError

Callback = Callable[..., None]
_FILE_VALUES = "deadpan.config"


def with_settings(*groups: type) -> Callable[[Callback], Callback]:
    """Give a command each group's settings; `KafkaAccess` arrives as `kafka_access=`.

    A flag wins over a variable, and a variable over the TOML file.
    """

    def decorate(callback: Callback) -> Callback:
        @functools.wraps(callback)
        def gather(**values: Any) -> None:
            for group in groups:
                name = re.sub(r"(?<!^)(?=[A-Z])", "_", group.__name__).lower()
                values[name] = group(**{f.name: _take(f, values) for f in fields(group)})
            callback(**values)

        command: Callback = click.option(
            "--config",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            envvar="DEADPAN_CONFIG",
            is_eager=True,
            expose_value=False,
            callback=_read_config,
            help="A TOML file of settings, named as their flags are.",
        )(gather)
        for group in reversed(groups):
            for declared in reversed(fields(group)):
                command = _option(declared)(command)
        return command

    return decorate


def declared_settings() -> Iterator["Field[Any]"]:
    """Every setting of every command."""
    for found in pkgutil.iter_modules(deadpan.settings.__path__, "deadpan.settings."):
        for member in vars(importlib.import_module(found.name)).values():
            if is_dataclass(member) and member.__module__ == found.name:
                yield from fields(member)


def _option(declared: "Field[Any]") -> Callable[[Callback], Callback]:
    details = declared.metadata
    flag = declared.name.replace("_", "-")
    variable = f"DEADPAN_{declared.name.upper()}"
    if details["secret"]:
        return click.option(
            f"--{flag}-file",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            envvar=f"{variable}_FILE",
            help=f"{details['help']} Give it in this file, or in {variable}.",
        )
    kind = _value_type(declared)
    if details["separator"]:
        splitting = {"envvar_list_splitter": details["separator"]}
        kind = type("Separated", (click.types.StringParamType,), splitting)()
    return click.option(
        f"--{flag}/--no-{flag}" if kind is bool else f"--{flag}",
        type=_click_type(kind, details["minimum"], details["maximum"]),
        multiple=_repeats(declared),
        default=declared.default,
        show_default=declared.default not in (None, ()),
        envvar=variable,
        metavar=details["metavar"],
        help=details["help"],
        callback=_refuse_nan,
    )


def _repeats(declared: "Field[Any]") -> bool:
    return get_origin(declared.type) is tuple


def _value_type(declared: "Field[Any]") -> Any:
    if get_origin(declared.type) in (tuple, UnionType, Union):
        return next(kind for kind in get_args(declared.type) if kind is not NoneType)
    return declared.type


def _click_type(kind: Any, minimum: Any, maximum: Any) -> Any:
    if get_origin(kind) is Literal:
        return click.Choice(get_args(kind))
    if kind is Path:
        return click.Path(path_type=Path)
    if minimum is not None or maximum is not None:
        return (click.IntRange if kind is int else click.FloatRange)(minimum, maximum)
    return kind


def _refuse_nan(_context: click.Context, _option: click.Parameter, value: Any) -> Any:
    if isinstance(value, float) and math.isnan(value):
        raise click.BadParameter("expected a number.")
    return value


def _take(declared: "Field[Any]", values: dict[str, Any]) -> Any:
    if not declared.metadata["secret"]:
        return values.pop(declared.name)
    context = click.get_current_context()
    path = values.pop(f"{declared.name}_file")
    variable = os.environ.get(f"DEADPAN_{declared.name.upper()}")
    origin = context.get_parameter_source(f"{declared.name}_file")
    if path is None or (variable and origin is click.core.ParameterSource.DEFAULT_MAP):
        return variable or context.meta.get(_FILE_VALUES, {}).get(declared.name) or None
    if secret := _read_text(path).strip():
        return secret
    raise DeadpanError(f"{path} is empty: it should hold the {declared.name.replace('_', ' ')}.")


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise DeadpanError(f"{path} is not UTF-8. Save it as UTF-8.") from error


def _read_config(context: click.Context, _option: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    try:
        document = tomllib.loads(_read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise DeadpanError(f"{path} is not valid TOML: {error}.") from error
    known = {declared.name: declared for declared in declared_settings()}
    secret_files = {f"{name}_file" for name in known if known[name].metadata["secret"]}
    values: dict[str, Any] = {}
    for key, value in document.items():
        name = key.replace("-", "_")
        if isinstance(value, dict):
            raise DeadpanError(f"{path}: settings go at the top level, not under [{key}].")
        if name in secret_files:
            values[name] = _beside(path, str(value))
        elif name in known:
            values[name] = _from_toml(known[name], value, path)
        else:
            near = difflib.get_close_matches(name, known, n=1)
            hint = f" Did you mean {near[0]}?" if near else ""
            raise DeadpanError(f"{path}: there is no setting named {key}.{hint}")
    context.meta[_FILE_VALUES] = values
    # A command's own flag may have a setting's name and another meaning. It has no variable.
    settings = {option.name for option in context.command.params if option.envvar}
    context.default_map = {name: value for name, value in values.items() if name in settings}


def _from_toml(declared: "Field[Any]", value: Any, config: Path) -> str | list[str]:
    """Spell a value as it would be typed, so that click checks it like a flag's."""
    if isinstance(value, list) and not _repeats(declared):
        raise DeadpanError(f"{config}: {declared.name} takes one value, not a list.")
    typed = [str(item) for item in (value if isinstance(value, list) else [value])]
    names = declared.metadata["path_unless"]
    if names or _value_type(declared) is Path:
        typed = [item if item in names else _beside(config, item) for item in typed]
    return typed if _repeats(declared) else typed[0]


def _beside(config: Path, written: str) -> str:
    """Absolute, since a folder written as `./fast` must not become the name `fast`."""
    expanded = os.path.expanduser(written)  # noqa: PTH111 - Path's raises for an unknown user.
    return str(config.parent.absolute() / expanded)
