"""Where a post can be read on its own service.

Links are built from ids, never taken from a payload. None holds its author's name, which is stored
only as a hash. Bluesky's holds the account's DID, as the post's id does.
"""

import re
from collections.abc import Iterable

_HOST = r"https://[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?\.[a-z][a-z0-9-]+"
_TWEET = re.compile(r"[0-9]{8,20}")
_REDDIT = re.compile(r"t([13])_([a-z0-9]{4,13})")
_BLUESKY = re.compile(r"at://(did:[a-z]+:[\w.:-]+)/app\.bsky\.feed\.post/(\w[\w.~:-]*)", re.ASCII)
_MASTODON = re.compile(rf"({_HOST})/(?:ap/)?users/[^/]+/statuses/([0-9]+)(?:/activity)?")
#: Misskey's and Pleroma's addresses, which name nobody.
_NAMELESS = re.compile(rf"{_HOST}/(?:notes|objects)/[A-Za-z0-9-]+")


def url_of(source: str, post_id: str, thread_id: str, aliases: Iterable[str] = ()) -> str | None:
    """None where the ids are not the service's own, or do not say enough."""
    if source == "twitter" and _TWEET.fullmatch(post_id):
        return f"https://x.com/i/status/{post_id}"
    if source == "bluesky" and (post := _BLUESKY.fullmatch(post_id)):
        return f"https://bsky.app/profile/{post[1]}/post/{post[2]}"
    if source == "reddit" and (post := _REDDIT.fullmatch(post_id)):
        if post[1] == "3":
            return f"https://www.reddit.com/comments/{post[2]}/"
        if (thread := _REDDIT.fullmatch(thread_id)) and thread[1] == "3":
            return f"https://www.reddit.com/comments/{thread[2]}/_/{post[2]}/"
    for uri in (post_id, *aliases) if source == "mastodon" else ():
        if post := _MASTODON.fullmatch(uri):
            return f"{post[1]}/web/statuses/{post[2]}"
        if _NAMELESS.fullmatch(uri):
            return uri
    return None
