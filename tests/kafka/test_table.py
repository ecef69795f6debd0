import asyncio
import time

import faust
import pytest

from deadpan.streams.kafka.table import ThreadTable
from deadpan.streams.pipeline.linking.eviction import DAY

STATE = {b"ta": b"Erased since.", b"wb": b"Linked since."}


@pytest.mark.parametrize(
    ("days_away", "changelog_end", "kept"),
    [(8, 9, False), (5, 9, True), (8, 2, True)],
    ids=["tombstones may be gone", "tombstones are left", "nobody else has written"],
)
def test_state_is_read_afresh_if_it_may_have_missed_tombstones(
    tmp_path, monkeypatch, days_away, changelog_end, kept
):
    async def leave_and_return():
        app = faust.App("test", store="rocksdb://", datadir=tmp_path, tabledir=tmp_path)
        partition = ThreadTable(app, 1).partition(0)
        partition.attach("log", 0, up_to_date=False)
        partition.apply(STATE, [range(2)])
        later = time.time() + days_away * DAY
        monkeypatch.setattr(time, "time", lambda: later)
        assert not partition.attach("log", changelog_end, up_to_date=False)
        assert (list(partition.contents()), partition.next_offset) == (
            ([STATE], 2) if kept else ([], 0)
        )

        # A recovery that is cut short goes on from where it was.
        partition.apply({b"tc": b"Recovered."})
        partition.attach("log", changelog_end, up_to_date=False)
        assert partition.get(b"tc") == b"Recovered."

    asyncio.run(leave_and_return())
