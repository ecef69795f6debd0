"""An evaluation report as text."""

from tabulate import tabulate

from deadpan.models.evaluation.measures import Figure
from deadpan.models.evaluation.report import ReaderReport, Report, Row
from deadpan.terminal import printable

_AT_EVEN_ODDS = {
    "macro_f1": "macro-F1",
    "auc": "AUC",
    "average_precision": "average precision",
    "precision": "precision",
    "recall": "recall",
    "calibration_error": "calibration error",
}


def as_table(report: Report) -> str:
    """The score cut at 0.5, the score cut at the flagging threshold, and any reader's effect."""
    flagging = {
        "flagged_precision": "precision",
        "flagged_recall": "recall",
        "flagged_f1": "F1",
        "false_alarm_rate": "false alarms",
        "precision_at_prevalence": f"precision if {report.prevalence * 100:g}% are sarcastic",
    }
    rows = [*report.rows, *report.differences]
    thresholds = ", ".join(
        f"{threshold:.3f} for {printable(name)}" for name, threshold in report.thresholds.items()
    )
    return "\n\n".join(
        [
            "Cut at 0.5, with 95% bootstrap intervals",
            _table(rows, _AT_EVEN_ODDS),
            f"Cut at the flagging threshold ({thresholds})",
            _table([row for row in rows if row.member is None], flagging),
            *(_with_reader(report.reader, flagging) if report.reader else ()),
        ]
    )


def _with_reader(reader: ReaderReport, columns: dict[str, str]) -> list[str]:
    tokens = f" and {reader.tokens:,} tokens" if reader.tokens else ""
    failed = f", and failed on {reader.failed:,}" if reader.failed else ""
    return [
        "Flags with the reader, and the paired difference",
        _table([*reader.rows, *reader.differences], columns),
        f"In {reader.calls:,} calls{tokens}, the reader graded {reader.graded:,} of the "
        f"{reader.eligible:,} posts that scored high enough{failed}.\n"
        f"It corrected {reader.corrected:,} flags and spoilt {reader.spoilt:,}. "
        + _conclusion(reader),
    ]


def _conclusion(reader: ReaderReport) -> str:
    gain = reader.differences[0].measures["flagged_f1"]
    if gain.low is not None and gain.low > 0:
        return "By F1, it helps on these posts."
    if gain.high is not None and gain.high < 0:
        return "By F1, it does harm on these posts."
    return "These posts do not show that it helps."


def _table(rows: list[Row], columns: dict[str, str]) -> str:
    cells = [
        [
            "" if row.member else printable(row.source),
            f"  {printable(row.member)}" if row.member else printable(row.model),
            f"{row.posts:,}",
            f"{row.sarcastic:,}",
            *(_cell(row.measures[name]) for name in columns),
        ]
        for row in rows
    ]
    return tabulate(
        cells,
        ["source", "model", "posts", "sarcastic", *columns.values()],
        colalign=("left", "left", "right", "right"),
        disable_numparse=True,
        preserve_whitespace=True,
    )


def _cell(figure: Figure) -> str:
    if figure.value is None:
        return "-"
    return f"{figure.value:.3f} [{figure.low:.3f}, {figure.high:.3f}]".replace("0.", ".")
