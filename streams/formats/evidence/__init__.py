"""Looks at a file's first rows for the dates and parents that its column names do not give away.

A column that plainly holds them is used. Where it only may, reading stops with its name, since a
wrong guess and no guess would both spoil the results in silence.
"""

from collections.abc import Sequence

from deadpan.settings.reading import Reading
from deadpan.streams.formats.columns import NO_FINDINGS, Findings, find_columns
from deadpan.streams.formats.evidence import dates, parents
from deadpan.streams.formats.evidence.sample import Sample
from deadpan.streams.formats.fields import Record

SAMPLE_ROWS = 1000


def examine(
    rows: Sequence[Record], reading: Reading, name: str, header: tuple[str, ...] = ()
) -> tuple[Findings, str | None]:
    """What the rows show, and a description of the columns that will then be used."""
    keys = header or tuple(dict.fromkeys(key for row in rows for key in row))
    columns = find_columns(keys, reading)
    if columns is None:
        return NO_FINDINGS, None
    sample = Sample(rows, keys, columns, reading, name)
    findings = _findings(sample, is_table=bool(header)) if rows else NO_FINDINGS
    return findings, (find_columns(keys, reading, findings) or columns).describe()


def _findings(sample: Sample, is_table: bool) -> Findings:
    if "time" not in sample.flags:
        dates.find_time(sample)
    parents.check_parent(sample)
    parents.find_parent(sample)
    # The plain shape's ids mean the same in a file as in a message, which has no neighbours.
    exported = is_table or not sample.columns.plain
    if exported and "id" not in sample.flags:
        parents.check_repeats(sample)
    if sample.columns.is_reply is None:
        parents.find_depth(sample)
    ids, above, threads = (sample.ids(sample.key(role)) for role in ("id", "parent", "thread"))
    unlinked = exported and not any(above) and sample.columns.context is None
    times = sample.values(sample.key("time"))
    return Findings(
        tuple(sample.roles.items()),
        zero_is_none=exported and all(above) and "0" in above and "0" not in ids,
        threads_are_posts=unlinked and not set(filter(None, ids)).isdisjoint(threads),
        years_or_months=dates.are_years_or_months(times),
        month_first=dates.are_dotted_month_first(times),
    )
