"""Finds which column holds the parents, and which the ids that they refer to."""

from contextlib import suppress
from typing import Any

from deadpan.streams.formats.cells import is_list, person_in, reference_in
from deadpan.streams.formats.columns import shows, simplified
from deadpan.streams.formats.evidence.sample import Ids, Sample, UnclearColumnError
from deadpan.streams.formats.fields import is_true
from deadpan.streams.formats.limits import UnreadableError

#: Shorter ids often turn up in another column by chance, and ones of the second length never do.
_LONG_ID, _UNMISTAKABLE_ID = 6, 12
#: With this many spaces a cell, a column holds posts and not names.
_SENTENCE = 3


def check_parent(sample: Sample) -> None:
    """`reply_to` may name people."""
    key = sample.columns.parent
    if key is None or "parent" in sample.flags or not (values := sample.values(key)):
        return
    if simplified(key).endswith(("id", "idstr")):
        return
    people = {simplified(str(author)) for author in sample.values(sample.columns.author)}
    named = {simplified(str(value)) for value in values if not str(value).isdigit()}
    is_post = not set(sample.ids(sample.columns.id)).isdisjoint(filter(None, sample.ids(key)))
    if all(map(is_list, values)):
        sample.roles["parent"] = None
    elif not is_post and (all(str(value)[0] == "@" for value in values) or named & people):
        sample.roles |= {"parent": None, "addressee": key}


def find_parent(sample: Sample) -> None:
    """Look for a column of other rows' ids, unless the parents already match the ids."""
    columns, parent = sample.columns, sample.key("parent")
    if sample.flags.get("parent") == "" or columns.separator or columns.references:
        return
    own = sample.ids(sample.key("id"))
    parents = sample.ids(parent)
    if _matches(own, parents):
        return
    if any(parents):
        if "id" not in sample.flags and columns.exporter is None and columns.platform != "reddit":
            _find_id(sample, parents)
        return
    if "parent" in sample.flags:
        return
    pointing = {key: sample.ids(key) for key in sample.spare if not shows("no_reference", key)}
    for id_key in [columns.id] if columns.id or "id" in sample.flags else _unique_keys(sample):
        if id_key and _choose_parent(sample, id_key, pointing):
            return
    if parent is None:
        _find_by_name(sample, list(pointing))


def _find_by_name(sample: Sample, keys: list[str]) -> None:
    """The parents may all lie outside the sample, or be given by their text or their author."""
    for key in sample.spare:
        values = [str(value) for value in sample.values(key) if reference_in(value)]
        if not values or not shows("above", key) or all(map(is_true, values)):
            continue
        ids = list(filter(None, sample.ids(key)))
        if shows("person", key):
            role = "addressee"
        elif key not in keys:
            continue
        elif ids and (all(map(_is_long_id, ids)) or simplified(key).endswith("id")):
            role = "parent" if sample.key("id") else "addressee"
        elif sum(value.count(" ") for value in values) >= _SENTENCE * len(values):
            role = "context"
        else:
            continue
        if sample.key(role) is None:
            sample.roles[role] = key


def find_depth(sample: Sample) -> None:
    """A depth that counts from 0 tells which rows are replies."""
    for key in sample.spare:
        if shows("depth", key) and "0" in sample.ids(key) and not sample.key("parent"):
            sample.roles["is_reply"] = key


def check_repeats(sample: Sample) -> None:
    """An id that different authors share is a thread's, or unique only within one."""
    columns = sample.columns
    if sample.key("id") is None or columns.author is None or columns.within:
        return
    if _clashes(sample, columns.source) < max(2, len(sample.rows) // 5):
        return
    for key in filter(None, (sample.key("thread"), columns.community)):
        if not _clashes(sample, key):
            sample.roles["within"] = key
            return
    raise UnclearColumnError(
        f"In {sample.name}, posts by different authors have the same {sample.key('id')}, so most "
        "would be dropped as repeats. Name each post's own id with --id-column, or pass "
        '--id-column "" to have ids made.'
    )


def _choose_parent(sample: Sample, id_key: str, pointing: dict[str, Ids]) -> bool:
    own = sample.ids(id_key)
    found = []
    for key, targets in pointing.items():
        named = shows("parent", key)
        if key == id_key or not _refers_to_rows(own, targets, named):
            continue
        if not (named or id_key == sample.columns.id or all(map(_is_long_id, own))):
            continue  # Two guesses about words or small numbers are one too many.
        has_own_id = any(each and each == target for each, target in zip(own, targets, strict=True))
        if shows("thread", key) or (has_own_id and not named):
            if sample.key("thread") is None and "thread" not in sample.flags:
                sample.roles["thread"] = key
        else:
            found.append(key)
    found = [key for key in found if shows("parent", key)] or found
    if not found:
        return False
    alike = all(pointing[key] == pointing[found[0]] for key in found)
    if not (alike and shows("parent", found[0])):
        holds = "the id of the post replied to"
        if id_key != sample.columns.id:
            holds += f' (with --id-column "{id_key}")'
        raise sample.unclear("parent", found, holds)
    sample.roles["parent"] = found[0]
    if id_key != sample.columns.id:
        sample.roles["id"] = id_key
    return True


def _find_id(sample: Sample, parents: Ids) -> None:
    """Parents that are not in the id column may be in another, as where `id` counts rows."""
    for key in _unique_keys(sample):
        if _refers_to_rows(sample.ids(key), parents, named=False):
            sample.roles["id"] = key
            return


def _unique_keys(sample: Sample) -> list[str]:
    address = [sample.columns.address] if sample.columns.address else []
    columns = ((key, sample.ids(key)) for key in sample.spare + address)
    unique = [key for key, ids in columns if all(ids) and len(set(ids)) == len(ids)]
    # pandas and R number the rows in a first column that has no name.
    return sorted(unique, key=lambda key: not simplified(key).endswith("id"))[:5]


def _clashes(sample: Sample, scope: str | None) -> int:
    first: dict[tuple[str, str], tuple[str, str]] = {}
    clashes = 0
    for row, post_id in zip(sample.rows, sample.ids(sample.key("id")), strict=True):
        cell: Any = row.get
        with suppress(UnreadableError):
            if post_id and (author := person_in(cell(sample.columns.author))):
                text = str(cell(sample.columns.text))
                earlier = first.setdefault((str(cell(scope)), post_id), (author, text))
                clashes += earlier[0] != author and earlier[1] != text
    return clashes


def _matches(own: Ids, targets: Ids) -> list[str]:
    """The targets that are another row's id."""
    ids = set(own)
    pairs = zip(own, targets, strict=True)
    return [target for each, target in pairs if target and target != each and target in ids]


def _refers_to_rows(own: Ids, targets: Ids, named: bool) -> bool:
    """Whether a column holds other posts' ids. `named` says that its name suggests so."""
    # Under any other name, a column with many a 0 is one of amounts.
    blank = (None, "0") if named and "0" not in own else (None,)
    given = [target for target in targets if target is not None and target not in blank]
    matches = _matches(own, targets)
    if not matches:
        return False
    longest = max(map(len, matches))
    if longest >= _UNMISTAKABLE_ID:
        return True
    if longest >= _LONG_ID or not all(map(str.isdigit, matches)):
        return named or 5 * len(matches) >= len(given)
    # Small numbers are also grades, categories and row numbers, which every row has.
    if len(given) == len(own) or 2 * len(matches) < len(given):
        return False
    varied = 2 * len(set(given)) > len(given)
    if named:
        return varied or _point_back(own, targets)
    return varied and 1 < len(matches) == len(given) and _point_back(own, targets)


def _point_back(own: Ids, targets: Ids) -> bool:
    """Whether each row refers to a lower number than its own, as a reply does."""
    pairs = [(each or "", target) for each, target in zip(own, targets, strict=True) if target]
    return all((len(target), target) < (len(each), each) for each, target in pairs)


def _is_long_id(post_id: str | None) -> bool:
    return post_id is not None and len(post_id) >= _LONG_ID and any(map(str.isdigit, post_id))
