"""An endless stream of made-up conversations, with a live stream's disorder in it."""

import itertools
import math
import random
import re
import time
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.resources import files

from msgspec.structs import replace

from deadpan.records import Notice, Post, Reject
from deadpan.streams.sources.pacing import paced

COMMUNITIES = ("commuting", "worklife", "homecooking", "gadgets", "football", "neighbours")

_OPEN_THREADS = 12
_AUTHORS = 400
#: Each community's mood sours once in this many posts, at a time of its own.
_MOOD_POSTS = 2400
#: After this many posts a wave of layoffs breaks, and it then returns at this interval.
_WAVE_BEGINS, _WAVE_POSTS, _WAVE_EVERY = 2200, 900, 15_000
_CHOICE = re.compile(r"\{([^}]*)\}|\$(\w+)")


@dataclass
class _Script:
    community: str
    #: Each with its depth.
    lines: list[tuple[int, str]]


class Sample:
    """Ids follow from the seed, so a new seed gives new posts."""

    def __init__(self, seed: int | None = None) -> None:
        self._random = random.Random(seed)
        folder = files(__name__)
        self._phrases = tomllib.loads(folder.joinpath("phrases.toml").read_text("utf-8"))
        self._scripts = _parse(folder.joinpath("threads.txt").read_text("utf-8"))
        self._wave = _parse(folder.joinpath("layoffs.txt").read_text("utf-8"))
        self._written = 0

    def records(self, dates: Iterable[float]) -> Iterator[Post | Notice | Reject]:
        """A post for each date, and now and then a repeat, a delete notice or a broken record."""
        threads: list[list[Post]] = [[] for _ in range(_OPEN_THREADS)]
        for date in dates:
            slot = self._random.randrange(_OPEN_THREADS)
            thread = threads[slot] = threads[slot] or self._thread()
            chance = self._random.random()
            # Sometimes the next post overtakes this one, which may be its parent.
            post = replace(thread.pop(-2 if chance > 0.97 and thread[1:] else -1), created=date)
            yield post
            if chance < 0.02:
                yield post
            elif chance < 0.026:
                yield Notice("delete", post.source, post.id)
            elif chance < 0.027:
                yield Reject("it is not valid JSON", "sample", b'{"id": "cut off in mid')

    def _thread(self) -> list[Post]:
        """A thread's posts, last first. A quarter are on Twitter, which names no thread."""
        rng = self._random
        wave = (self._written - _WAVE_BEGINS) % _WAVE_EVERY < _WAVE_POSTS and rng.random() < 0.35
        script = rng.choice(self._wave if wave else self._scripts)
        phase = self._written / _MOOD_POSTS + COMMUNITIES.index(script.community) / len(COMMUNITIES)
        mood = 0.9 if wave else 0.25 + 0.5 * math.sin(math.pi * phase) ** 8
        reddit = rng.random() < 0.75
        posts: list[Post] = []
        ancestors: list[str] = []
        for depth, line in script.lines:
            if depth > len(ancestors):
                continue
            del ancestors[depth:]
            if depth and rng.random() > (mood if line.startswith("~") else 0.85):
                continue
            number = 10**17 + rng.getrandbits(60)
            # Too long for a real id, so that no verdict links to a stranger's post.
            post_id = f"t{1 if depth else 3}_{number:x}" if reddit else str(10**20 + number)
            posts.append(
                Post(
                    post_id,
                    _CHOICE.sub(self._choose, line.removeprefix("~ ")),
                    "reddit" if reddit else "twitter",
                    parent_id=ancestors[-1] if depth else None,
                    thread_id=(ancestors[0] if depth else post_id) if reddit else None,
                    community=script.community if reddit else None,
                    author=f"user{rng.randrange(_AUTHORS)}",
                )
            )
            ancestors.append(post_id)
        self._written += len(posts)
        return posts[::-1]

    def _choose(self, found: re.Match[str]) -> str:
        options: list[str] = self._phrases[found[2]] if found[2] else found[1].split("|")
        return _CHOICE.sub(self._choose, self._random.choice(options))


def live_dates(rate: float) -> Iterator[float]:
    """The time, `rate` times a second, for ever."""
    return (time.time() for _ in paced(itertools.repeat(None), rate))


def _parse(text: str) -> list[_Script]:
    scripts: list[_Script] = []
    for line in text.splitlines():
        if line.startswith("= "):
            scripts.append(_Script(line[2:], []))
        elif line and not line.startswith("#"):
            scripts[-1].lines.append(((len(line) - len(line.lstrip())) // 2, line.lstrip()))
    return scripts
