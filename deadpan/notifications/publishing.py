"""Tells of outages for `publish`, whose live sources a recorder cannot see."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from hashlib import sha256
from pathlib import Path
from threading import Event, Thread

from deadpan.metrics import Metrics
from deadpan.notifications.addresses import read_addresses
from deadpan.notifications.notifier import Notifier
from deadpan.settings.notifying import Addressing, Outages
from deadpan.store import Store
from deadpan.streams.sources.live.listener import Listener, faults_of


@contextmanager
def telling_of_outages(
    listeners: Sequence[Listener], addressing: Addressing, outages: Outages, folder: Path
) -> Iterator[None]:
    """The outbox is kept in `folder`, in a database that holds no verdicts."""
    addresses = read_addresses(addressing)
    # Several processes may share the folder, each with its own sources.
    sources = sha256(repr(sorted(each.name for each in listeners)).encode()).hexdigest()[:16]
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with Store.open(folder / f"notified-{sources}.db") as store:
        notifier = Notifier(addresses, store, Metrics(), outages, partial(faults_of, listeners))
        stop = Event()
        thread = Thread(target=notifier.run, args=[stop], name="notifier", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
