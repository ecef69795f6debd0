"""Figures for a paper: sized for its page, legible in grey, with text that stays text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from deadpan.analysis.comparison import MEASURES, Comparison
from deadpan.analysis.estimates import Estimate
from deadpan.analysis.phrase_history import PhraseHistory
from deadpan.analysis.subjects import Subjects
from deadpan.errors import DeadpanError
from deadpan.terminal import printable

FORMATS = (".pdf", ".svg", ".png")
_INK, _ACCENT, _FAINT = "#221f1a", "#6742d6", "#8a857a"
_WIDTH = 6.5
_STYLE: Any = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "ytick.left": False,
    "legend.frameon": False,
    "text.parse_math": False,
}


def check_name(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise DeadpanError(f"A plot's name must end in {', '.join(FORMATS)}, unlike {path}.")


def save(figure: Figure, path: Path) -> None:
    check_name(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        write(figure, file, path.suffix[1:].lower())


def write(figure: Figure, file: BinaryIO, ending: str) -> None:
    # Journals refuse Type 3 fonts, which are Matplotlib's default.
    with matplotlib.rc_context({"pdf.fonttype": 42, "svg.fonttype": "none"}):
        figure.savefig(file, format=ending, dpi=300)


@matplotlib.rc_context(_STYLE)
def rates_figure(found: Estimate) -> Figure:
    """The whole and each group that has a rate."""
    rates = [rate for rate in found.rates() if rate.rate is not None]
    figure = Figure((_WIDTH, 0.8 + 0.3 * len(rates)), layout="constrained")
    axes = figure.subplots()
    for y, rate in enumerate(rates):
        _point(axes, y, (rate.rate, rate.low, rate.high), _ACCENT if y else _INK, "o" if y else "D")
    _rows(axes, [f"{_short(rate.name)} (n = {rate.labelled:,})" for rate in rates])
    _percentages(axes, "Sarcastic posts, estimated from labels, with 95% interval")
    return figure


@matplotlib.rc_context(_STYLE)
def comparison_figure(found: Comparison) -> Figure:
    """For each measure: the groups' shares, and beside them their differences."""
    names = [group.name for group in found.groups]
    height = 0.7 + len(MEASURES) * (0.55 + 0.2 * len(names))
    figure = Figure((_WIDTH, height), layout="constrained")
    panels = figure.subplots(len(MEASURES), 2, sharey="row", gridspec_kw={"wspace": 0.08})
    for (measure, title), (left, right) in zip(MEASURES.items(), panels, strict=True):
        for level in (x for x in found.levels if x.measure == measure and not x.topic):
            _point(left, names.index(level.group), (level.share, level.low, level.high), _INK)
        right.axvline(0, color=_FAINT, linewidth=0.8)
        for d in (x for x in found.differences if x.measure == measure and not x.topic):
            y, adjusted = names.index(d.group), (d.adjusted, d.adjusted_low, d.adjusted_high)
            _point(right, y - 0.2, (d.difference, d.low, d.high), _FAINT, filled=False, scale=100)
            _point(right, y + 0.2, adjusted, _ACCENT, "s", scale=100)
        _rows(left, list(map(_short, names)))
        _percentages(left, "")
        left.set_title(title, loc="left", fontweight="bold")
        right.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    left.set_xlabel("Share of posts, with 95% interval")
    right.set_xlabel(f"Points above {_short(names[0])}, with joint 95% intervals")
    right.plot([], [], "o-", color=_FAINT, markerfacecolor="white", label="Raw difference")
    right.plot([], [], "s-", color=_ACCENT, label="Adjusted for length and kind of post")
    figure.legend(loc="outside upper right", ncols=2, markerscale=0.7)
    return figure


@matplotlib.rc_context(_STYLE)
def subjects_figure(found: Subjects) -> Figure:
    """The clear subjects and the commonest names, each with its expected share and its own."""
    clear = [each for each in found.subjects if each.clear and each.kind != "thread"]
    subjects = list({each.name: each for each in (*clear, *found.commonest)}.values())
    figure = Figure((_WIDTH, 1.1 + 0.22 * len(subjects)), layout="constrained")
    axes = figure.subplots()
    for y, each in enumerate(subjects):
        shares = np.array([each.expected, each.hits]) / each.posts
        axes.plot(shares, [y, y], "-|", color=_FAINT, linewidth=0.8, markevery=[0])
        _point(axes, y, [shares[1]] * 3, _ACCENT, filled=each.clear)
    _rows(axes, [f"{_short(each.name)} (n = {each.posts:,})" for each in subjects])
    _percentages(axes, f"Share of the subject's posts with {found.of}, by the model")
    axes.plot([], [], "|", color=_FAINT, label="Expected")
    axes.plot([], [], "o", color=_ACCENT, label="Seen, beyond chance")
    axes.plot([], [], "o", color=_ACCENT, markerfacecolor="white", label="Seen, within chance")
    figure.legend(loc="outside upper right", ncols=3, markerscale=0.8)
    return figure


def _point(
    axes: Axes,
    y: float,
    span: Sequence[float | None],
    colour: str,
    marker: str = "o",
    *,
    filled: bool = True,
    scale: float = 1,
) -> None:
    value, low, high = scale * np.array(span, float)
    axes.plot([low, high], [y, y], color=colour, linewidth=1.2)
    face = colour if filled else "white"
    axes.plot(value, y, marker, color=colour, markerfacecolor=face, markersize=4)


def _rows(axes: Axes, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(max(len(labels), 1) - 0.4, -0.6)


def _percentages(axes: Axes, label: str) -> None:
    axes.set_xlim(left=0)
    axes.set_xlabel(label)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(lambda share, _: f"{round(100 * share, 6):g}%")
    axes.grid(axis="x", color="#e4e1d9", linewidth=0.6)
    axes.set_axisbelow(True)


@matplotlib.rc_context({**_STYLE, "date.converter": "concise"})
def series_figure(found: PhraseHistory) -> Figure:
    """A panel for each phrase, on one axis of time. A dot's area follows its period's posts."""
    if not found.series:
        raise DeadpanError("None of these posts has a tag, so there is nothing to plot.")
    figure = Figure((_WIDTH, 0.6 + 1.05 * len(found.series)), layout="constrained")
    panels = figure.subplots(len(found.series), sharex=True, squeeze=False)[:, 0]
    for series, axes in zip(found.series, panels, strict=True):
        times = np.array([point.period for point in series.points], "datetime64[m]")
        rates = [point.rate for point in series.points]
        posts = np.array([point.posts for point in series.points])
        axes.plot(times, rates, color=_ACCENT, linewidth=0.9)
        axes.scatter(times, rates, 14 * posts / posts.max(), _ACCENT, clip_on=False, linewidths=0)
        axes.set_title(f"{_short(series.phrase)} ({_short(series.topic)})", loc="left")
        axes.set_ylim(bottom=0)
    figure.supylabel(f"Per 1,000 posts, by {found.every}", fontsize=8.5)
    return figure


def _short(name: str) -> str:
    return printable(name if len(name) <= 28 else f"{name[:27]}…")
