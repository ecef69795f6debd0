"""Fills the templates. All that they are given is escaped."""

from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from deadpan.analysis.scope import spell_time
from deadpan.analysis.tables import counted
from deadpan.models.rates import Estimate
from deadpan.records import SENTIMENTS, Xphemism, sentiment_of
from deadpan.web import charts, periods, selection


def render(template: str, **values: Any) -> str:
    """One of the pages in `templates/`."""
    return _environment().get_template(template).render(values)


@cache
def asset(name: str) -> str:
    """A file in `static/`."""
    return (files("deadpan.web") / "static" / name).read_text(encoding="utf-8")


def _percent(share: float) -> str:
    return f"{share:.1%}" if share < 0.9995 else "100%"


def _estimated(estimate: Estimate) -> str:
    """A correction that ran out of range has found only a bound."""
    if estimate.rate < 0.0005:
        return f"under {_percent(max(estimate.high, 0.001))}"
    return (
        _percent(estimate.rate)
        if estimate.rate < 0.9995
        else f"over {_percent(min(estimate.low, 0.999))}"
    )


def _dated(created_at: str) -> str:
    return charts.spell_moment(int(datetime.fromisoformat(created_at).timestamp()))


def _explained(tag: Xphemism) -> str:
    return f"{tag.kind}, {tag.topic}: {tag.meaning}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("deadpan.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        percent=_percent,
        estimated=_estimated,
        number="{:,}".format,
        counted=counted,
        dated=_dated,
        explained=_explained,
        length_of_time=periods.spell_length,
        moment=charts.spell_moment,
        sentiment=sentiment_of,
        iso=spell_time,
        sparkline=charts.sparkline,
    )
    environment.globals.update(
        Series=charts.Series,
        Scale=charts.Scale,
        TimeAxis=charts.TimeAxis,
        period=charts.spell_period,
        RANGES=selection.RANGES,
        SHOWS=selection.SHOWS,
        SENTIMENTS=SENTIMENTS,
        LIST_FILTERS=selection.LIST_FILTERS,
        MOST_SEARCHED=selection.MOST_SEARCHED,
        FACETS=selection.FACETS,
    )
    return environment
