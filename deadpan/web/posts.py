"""Posts as they are shown: under their prior turns, with their tags marked."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from deadpan.records import Verdict, Xphemism
from deadpan.store import Store
from deadpan.store.rows import AMONG, as_json
from deadpan.web.labelled import votes_on
from deadpan.web.selection import Selection

#: A longer text is cut to the passage that matters, with the whole a click away.
_EXCERPT, _LEAD_IN = 420, 140


class Piece(NamedTuple):
    """A run of text, and the tag that covers it."""

    text: str
    tag: Xphemism | None


class Shown(NamedTuple):
    """`prior` is oldest first, with None for a turn whose text is gone."""

    verdict: Verdict
    prior: list[str | None]
    whole: list[Piece]
    excerpt: list[Piece] | None
    tags: list[Xphemism]
    #: Whether it was marked on the page as sarcastic, as not, or not at all.
    label: bool | None
    seq: int
    #: How many people labelled it sarcastic, in a sample or on the page, and how many not.
    votes: tuple[int, int] | None


def shown(store: Store, positions: Sequence[int], selection: Selection) -> list[Shown]:
    """The posts at these positions that still have text, in that order."""
    found = store.at(positions)
    positions = [seq for seq in positions if seq in found and found[seq].text]
    verdicts = [found[seq] for seq in positions]
    texts = store.texts((each.source, turn) for each in verdicts for turn in each.context.ids)
    marked = store.query(
        f"SELECT source, id, sarcastic FROM feedback WHERE id {AMONG}",
        [as_json([verdict.id for verdict in verdicts])],
    )
    labels = {(source, post_id): bool(sarcastic) for source, post_id, sarcastic in marked}
    votes = {key: (int(yes), int(not yes)) for key, yes in labels.items()} | votes_on(
        store, verdicts
    )
    posts = []
    for seq, verdict in zip(positions, verdicts, strict=True):
        tags = verdict.xphemisms
        focus = min(tags, key=lambda tag: _distance(tag, selection)).start if tags else 0
        posts.append(
            Shown(
                verdict,
                [texts.get((verdict.source, turn)) for turn in verdict.context.ids],
                highlight(verdict.text, tags),
                _excerpt(verdict.text, tags, focus),
                list({(tag.phrase, tag.topic): tag for tag in tags}.values()),
                labels.get((verdict.source, verdict.id)),
                seq,
                votes.get((verdict.source, verdict.id)),
            )
        )
    return posts


def highlight(
    text: str, tags: Iterable[Xphemism], start: int = 0, end: int | None = None
) -> list[Piece]:
    """Cut `text[start:end]` at its tags. Offsets are code points, as Python's are."""
    end = len(text) if end is None else end
    pieces = []
    for tag in sorted(tags, key=lambda tag: tag.start):
        first, last = max(tag.start, start), min(tag.end, end)
        if first < last:
            pieces += [Piece(text[start:first], None), Piece(text[first:last], tag)]
            start = last
    return [piece for piece in (*pieces, Piece(text[start:end], None)) if piece.text]


def _distance(tag: Xphemism, selection: Selection) -> tuple[int, bool]:
    """Least for the tag that the reader came to see."""
    wanted = {name: getattr(selection, name) for name in ("topic", "kind", "phrase")}
    misses = sum(value not in (None, getattr(tag, name)) for name, value in wanted.items())
    return misses, tag.kind == "neutral"


def _excerpt(text: str, tags: Sequence[Xphemism], focus: int) -> list[Piece] | None:
    if len(text) <= _EXCERPT + _LEAD_IN:
        return None
    start = 0
    if focus > _EXCERPT - _LEAD_IN:
        start = text.find(" ", focus - _LEAD_IN, focus) + 1 or focus - _LEAD_IN
    end = start + _EXCERPT
    if end < len(text):
        end = max(text.rfind(" ", start, end), end - 30)
    return [
        Piece("… " if start else "", None),
        *highlight(text, tags, start, end),
        Piece(" …" if end < len(text) else "", None),
    ]
