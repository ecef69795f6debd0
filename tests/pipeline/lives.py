"""Posts' whole lives as each platform's payloads, with what must be stored when all have come."""

import json
from itertools import count
from typing import NamedTuple

from deadpan.identity import post_name
from deadpan.records import format_time

T0 = 1_700_000_000
_TEXTS = ("Oh great, more rain", "My aunt passed away", "The tram is on time", "Sure it is /s")


class Outcome(NamedTuple):
    text: str
    edited_at: str | None


class Lives:
    """Each text has a word of its own, such as `zq17x`, by which any copy of it can be found."""

    def __init__(self, rng, posts):
        self.payloads = []
        #: By source and stored id.
        self.outcomes = {}
        #: Replies to posts that change. They are read under their parent as it then was.
        self.unsettled = set()
        #: What no stored byte may spell in the end.
        self.secrets = set()
        self._rng = rng
        self._numbers = count(1000)
        kinds = (self._x, self._bluesky, self._reddit, self._mastodon, self._plain)
        for _ in range(posts):
            rng.choice(kinds)(next(self._numbers))

    def shuffled(self):
        """All the payloads, a third of them twice."""
        payloads = self.payloads + self._rng.sample(self.payloads, len(self.payloads) // 3)
        self._rng.shuffle(payloads)
        return payloads

    def _versions(self):
        """Each version's text and time."""
        return [
            (self._text(), T0 + 60 * edit if edit else None)
            for edit in range(self._rng.choice([1, 1, 2, 3]))
        ]

    def _text(self):
        return f"{self._rng.choice(_TEXTS)} zq{next(self._numbers)}x"

    def _ends(self, source, post_id, versions, removed):
        text, edited = versions[-1]
        self.secrets.update(each.split()[-1] for each, _ in versions[: None if removed else -1])
        key = source, post_name(post_id) if removed else post_id
        self.outcomes[key] = Outcome("" if removed else text, edited and format_time(edited))

    def _reply(self, source, post_id, changes, payload):
        text = self._text()
        self.payloads.append(payload(text))
        self.outcomes[source, post_id] = Outcome(text, None)
        if changes:
            self.unsettled.add((source, post_id))

    def _x(self, number):
        versions, author = self._versions(), str(number)
        ids = [str(10**18 + 10 * number + version) for version in range(len(versions))]

        def tweet(post_id, text, at=T0, **more):
            fields = {"author_id": "1", "edit_history_tweet_ids": [post_id], **more}
            return {"id": post_id, "text": text, "created_at": format_time(at), **fields}

        tweets = [
            tweet(ids[n], text, at or T0, author_id=author, edit_history_tweet_ids=ids[: n + 1])
            for n, (text, at) in enumerate(versions)
        ]
        self.payloads += [{"data": each} for each in tweets]
        notice = self._rng.choice(
            [
                *(None, None),
                {"delete": {"tweet": {"id": self._rng.choice(ids), "author_id": author}}},
                {"user_delete": {"user": {"id": author}}},
            ]
        )
        self.payloads += [{"data": notice}] if notice else []
        self._ends("twitter", ids[0], versions, notice)

        def referring(post_id, kind, text):
            references = [{"type": kind, "id": ids[-1]}]
            data = tweet(post_id, text, T0 + 600, referenced_tweets=references)
            return {"data": data, "includes": {"tweets": tweets[-1:]}}

        retweet, quote = (str(10**18 + 10 * number + n) for n in (8, 9))
        text = f"RT @ana: {versions[-1][0]}"
        self.payloads.append(referring(retweet, "retweeted", text))
        self.outcomes["twitter", retweet] = Outcome("" if notice else text, None)
        changes = notice or len(versions) > 1
        self._reply("twitter", quote, changes, lambda text: referring(quote, "quoted", text))

    def _bluesky(self, number):
        versions, did = self._versions(), f"did:plc:who{number}x"
        uri = f"at://{did}/app.bsky.feed.post/k"

        def commit(operation, at, did=did, rkey="k", **record):
            fields = {"operation": operation, "collection": "app.bsky.feed.post", "rkey": rkey}
            fields["record"] = {"createdAt": format_time(T0), **record}
            return {"did": did, "time_us": at * 10**6, "kind": "commit", "commit": fields}

        for text, at in versions:
            self.payloads.append(commit("update" if at else "create", at or T0, text=text))
        account = {"active": False, "status": "deleted", "did": did}
        notice = self._rng.choice(
            [
                *(None, None),
                commit("delete", T0 + 900),
                {"did": did, "time_us": (T0 + 900) * 10**6, "kind": "account", "account": account},
            ]
        )
        if notice:
            self.payloads.append(notice)
            self.secrets.add(did)
        self._ends("bluesky", uri, versions, notice)
        above = {"parent": {"uri": uri}, "root": {"uri": uri}}
        self._reply(
            "bluesky",
            f"at://did:plc:other/app.bsky.feed.post/{number}",
            notice or len(versions) > 1,
            lambda text: commit("create", T0, "did:plc:other", str(number), text=text, reply=above),
        )

    def _reddit(self, number):
        versions, thread = self._versions(), f"t3_s{number}"
        shared = {"subreddit": "trams", "author": "ana", "created_utc": T0}

        def comment(post_id, body, parent=thread, **more):
            fields = {"parent_id": parent, "link_id": thread, **shared, **more}
            return {"id": post_id, "body": body, **fields}

        title = {"id": f"s{number}", "selftext": "", **shared}
        self._reply("reddit", thread, False, lambda text: {**title, "title": text})
        self.payloads += [comment(f"c{number}", text, edited=at or False) for text, at in versions]
        if removed := self._rng.random() < 0.5:
            self.payloads.append(comment(f"c{number}", "[deleted]", author="[deleted]"))
        self._ends("reddit", f"t1_c{number}", versions, removed)
        self._reply(
            "reddit",
            f"t1_r{number}",
            removed or len(versions) > 1,
            lambda text: comment(f"r{number}", text, f"t1_c{number}"),
        )

    def _mastodon(self, number):
        versions = self._versions()
        for text, at in versions:
            status = {
                "id": str(number),
                "uri": f"https://a.example/users/who{number}x/statuses/{number}",
                "created_at": format_time(T0),
                "edited_at": at and format_time(at),
                "visibility": "public",
                "content": f"<p>{text}</p>",
                "account": {"id": "5", "acct": "ana"},
            }
            event = "status.update" if at else "update"
            self.payloads.append({"event": event, "payload": json.dumps(status)})
        if removed := self._rng.random() < 0.5:
            self.payloads.append({"event": "delete", "payload": str(number)})
            self.secrets.add(f"who{number}x")
        self._ends("mastodon", str(number), versions, removed)

    def _plain(self, number):
        for source in ("forum", "reviews"):
            versions, post_id, author = self._versions(), str(number), f"writer {number}"
            shared = {"id": post_id, "source": source, "author": author, "created_utc": T0}
            self.payloads += [{**shared, "text": text, "edited_at": at} for text, at in versions]
            notice = self._rng.choice(
                [
                    *(None, None),
                    {**shared, "text": "[removed]"},
                    {"id": post_id, "source": source, "deleted": True},
                    {"author": author, "source": source, "deleted": True},
                ]
            )
            self.payloads += [notice] if notice else []
            self._ends(source, post_id, versions, notice)
            reply = {**shared, "id": f"r{number}", "author": "ben", "parent_id": post_id}
            changes = notice or len(versions) > 1
            self._reply(source, reply["id"], changes, lambda text, r=reply: {**r, "text": text})

    def settled(self, verdicts):
        """What of each verdict must not depend on the interface or on the order of arrival."""
        found = {}
        for verdict in verdicts:
            key = verdict["source"], verdict["id"]
            assert key not in found
            found[key] = dict(verdict)
            for field in ("context", "sarcasm", "polarity") if key in self.unsettled else ():
                del found[key][field]
        assert {key: (v["text"], v["edited_at"]) for key, v in found.items()} == self.outcomes
        return found

    def leaked(self, data):
        """The secrets that these bytes spell."""
        return {secret for secret in self.secrets if secret.encode() in data}
