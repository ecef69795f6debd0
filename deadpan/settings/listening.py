"""Settings of the live services."""

from dataclasses import dataclass

from deadpan.settings.declare import setting


@dataclass(frozen=True)
class Listening:
    """Which services to listen to. Without `listen`, none is contacted."""

    listen: tuple[str, ...] = setting(
        (),
        "A live source: bluesky, mastodon=URL or x. Repeat it for several. "
        "NAME=URL sets any source's address.",
        metavar="SOURCE",
    )
    mastodon_token: str | None = setting(
        None,
        "A Mastodon access token with read:statuses, or HOST=TOKEN for each of several servers.",
        secret=True,
    )
    x_token: str | None = setting(None, "The bearer token of an X app.", secret=True)
    bluesky_api: str | None = setting(
        None,
        "Where Bluesky's posts are fetched. Without it, the public API for Bluesky's own "
        "Jetstreams, and the same host for any other.",
        metavar="URL",
    )
    fetch_parents: bool = setting(
        True, "Fetch the missing parent and grandparent of a reply from Bluesky and Mastodon."
    )
    x_fetch_parents: bool = setting(False, "Fetch them from X too, which charges for each post.")
    x_fill_minutes: float = setting(
        60.0,
        "How much of an outage is made up by searching X, which charges for each post.",
        minimum=0,
        maximum=6 * 24 * 60,
    )
    silence_seconds: float | None = setting(
        None,
        "A connection that is silent for this long is made anew. Without it, 30 for X and 75 for "
        "the others.",
        minimum=0.1,
        maximum=3600,
    )
