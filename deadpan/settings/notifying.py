"""Settings of notifications."""

from dataclasses import dataclass
from pathlib import Path

from deadpan.settings.declare import setting


@dataclass(frozen=True, repr=False)
class Addressing:
    """Where messages go. An address is a secret, but unlike the others it also has a flag."""

    notify: tuple[str, ...] = setting(
        (),
        "An Apprise address for notifications, such as slack://… or json://HOST/PATH. Repeat it "
        "for several. It is a secret, so on a shared machine use the variable or --notify-file.",
        metavar="URL",
    )
    notify_file: Path | None = setting(
        None, "A file of such addresses, one on each line.", metavar="FILE"
    )

    def __bool__(self) -> bool:
        return bool(self.notify or self.notify_file)


@dataclass(frozen=True)
class Outages:
    """When a source counts as down."""

    notify_down_minutes: float = setting(
        5.0, "How long a source is down before that is told.", minimum=0, maximum=24 * 60
    )


@dataclass(frozen=True)
class Notifying:
    """What a recorder's messages hold."""

    notify_digest: str | None = setting(
        None, "Also send a digest each day at this UTC time.", metavar="HH:MM"
    )
    page_url: str | None = setting(
        None,
        "The page's address in messages. Without it, the one that it is served on.",
        metavar="URL",
    )
