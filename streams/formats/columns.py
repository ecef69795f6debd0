"""Which column of a flat record holds what."""

import re
from dataclasses import dataclass
from functools import lru_cache

from deadpan.records import UNKNOWN_SOURCE
from deadpan.settings.reading import Reading

# Names are compared without case, spaces or punctuation. The first that a record has wins.
_COMMENT_TEXT = "commentbody commenttext commentcontent"
#: Logs and error responses have these keys too.
_VAGUE_TEXT = "content comment message reply post"
_NAMES = {
    "text": f"response notetweettext extendedtweetfulltext fulltext {_COMMENT_TEXT} body text "
    "selftext tweettext tweetcontent rawcontent tweet posttext postbody postcontent textoriginal "
    f"textdisplay {_VAGUE_TEXT} sentence utterance tweets",
    "selftext": "selftext",
    "title": "title posttitle submissiontitle headline",
    "id": "commentid idstr id tweetid statusid messageid uri",
    "parent": "parentid inreplytostatusidstr inreplytostatusid referencedtweetsrepliedtoid "
    "inreplytotweetid inreplytoid replytostatusid replytoid parentcommentid commentparentid",
    "thread": "threadid linkid conversationid conversationidstr rootid",
    "time": "createdutc commentcreatedutc createdat timestamp datetime created createdtime "
    "tweetcreatedat tweetcreated publishedat postedat createddate creationdate dateutc "
    "commentdate postdate tweetdate date time utc",
    "author": "authorid useridstr userid commentauthor author username authorusername authorname "
    "userscreenname screenname user handle speaker",
    "community": "community subreddit subredditname subredditnameprefixed channel forum",
    "label": "label sarcastic issarcastic sarcasm issarcasm sarcasmlabel irony ironic class",
    "language": "lang language",
    "source": "source platform",
    "context": "context parenttext parentbody parentcomment",
    "repost": "referencedtweetsretweetedid retweetedstatusid retweetedstatus retweetedtweet "
    "isretweet retweetid retweettweetid",
    "references": "referencedtweets",
    "clock": "time",
}
_TWITTER_HINTS = {
    *("tweetid", "tweet", "tweettext", "idstr", "inreplytostatusid", "inreplytotweetid"),
    *("retweetcount", "publicmetricsretweetcount", "referencedtweetsrepliedtoid", "isretweet"),
    *("referencedtweets", "edithistorytweetids", "retweetscount"),
}
_REDDIT_HINTS = {
    *("subreddit", "subredditname", "subredditid", "linkid", "selftext", "upvoteratio"),
    *("numcomments", "commsnum"),
}


@dataclass(frozen=True, slots=True)
class Columns:
    """The key of each role that a record fills, and what its keys say of its origin."""

    text: str | None = None
    title: str | None = None
    #: A submission's body, where comments and submissions share a table.
    selftext: str | None = None
    id: str | None = None
    parent: str | None = None
    thread: str | None = None
    time: str | None = None
    #: The time of day, where `time` holds only the date.
    clock: str | None = None
    author: str | None = None
    community: str | None = None
    label: str | None = None
    language: str | None = None
    source: str | None = None
    context: str | None = None
    repost: str | None = None
    #: v2's `referenced_tweets`, written into one cell.
    references: str | None = None
    platform: str = UNKNOWN_SOURCE
    #: One of the two plain shapes, whose ids stay as given.
    plain: bool = False
    #: The text is a `selftext`, which no comment has.
    only_submissions: bool = False
    #: twarc-csv writes a line break as a backslash and an n.
    escaped_breaks: bool = False
    #: Whether a five-figure time is a spreadsheet's day number rather than seconds.
    serial_days: bool = False
    #: Whether the text's key is one that things other than posts have too.
    vague: bool = False

    def roles(self) -> int:
        """How many columns were recognised."""
        return len({getattr(self, role) for role in _NAMES} - {None})


def simplified(name: str) -> str:
    """A column's name without what people vary in it."""
    return re.sub(r"[\W_]+", "", name.casefold())


@lru_cache(maxsize=256)
def find_columns(keys: tuple[str, ...], reading: Reading) -> Columns | None:
    """Give keys their roles. None if no key holds text. A flag left empty clears its role."""
    present = {simplified(key): key for key in reversed(keys)}
    found = {
        role: next((present[name] for name in names.split() if name in present), None)
        for role, names in _NAMES.items()
    }
    platform = UNKNOWN_SOURCE
    if not _REDDIT_HINTS.isdisjoint(present):
        platform = "reddit"
    elif not _TWITTER_HINTS.isdisjoint(present):
        platform = "twitter"
    plain = simplified(found["text"] or "") in ("text", "response") and "linkid" not in present
    plain = plain and not (platform == "reddit" and found["title"])
    if plain or reading.text_column:
        found["title"] = None
    _settle_ambiguous_names(found, present)
    if platform == "reddit" and not plain:
        found["author"] = present.get("author", found["author"])
        if simplified(found["context"] or "") == "context":  # In Reddit's API it is a link.
            found["context"] = None

    for role in ("text", "id", "parent", "thread", "time", "author", "community", "label"):
        name = getattr(reading, f"{role}_column")
        if name == "" and role != "text":
            found[role] = None
        elif name:
            key = name if name in keys else present.get(simplified(name))
            if key is None and role == "text":
                return None
            found = {other: None if held == key else held for other, held in found.items()}
            found[role] = key
    if found["text"] is None and not (found["title"] and (platform == "reddit" or found["label"])):
        return None
    text = simplified(found["text"] or "")
    return Columns(
        **found,
        platform=platform,
        plain=plain,
        only_submissions=text == "selftext",
        escaped_breaks=any(key.startswith(("__twarc.", "referenced_tweets.")) for key in keys),
        serial_days=not re.search("utc|timestamp", simplified(found["time"] or "")),
        vague=not reading.text_column and text in _VAGUE_TEXT.split(),
    )


def _settle_ambiguous_names(found: dict[str, str | None], present: dict[str, str]) -> None:
    """Some names mean one thing or another, by what stands beside them."""
    text = simplified(found["text"] or "")
    is_comment = text.startswith("comment") or "commentid" in present
    if is_comment:  # The title is then its submission's.
        found["title"] = None
    if found["title"] is None or text == "selftext":
        found["selftext"] = None
    if post_id := present.get("postid") or present.get("submissionid"):
        names_thread = found["id"] or is_comment or (text == "body" and not found["title"])
        role = "thread" if names_thread else "id"
        found[role] = found[role] or post_id
    # twint's `reply_to` lists people.
    if "cashtags" not in present and (parent := present.get("parent") or present.get("replyto")):
        role = "parent" if found["id"] and not found["parent"] else "context"
        found[role] = found[role] or (None if found["parent"] else parent)
    if not simplified(found["time"] or "").endswith("date"):
        found["clock"] = None
