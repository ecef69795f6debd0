"""What every daemon process has, whatever its roles: a folder, metrics, health and threads."""

import fcntl
import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from threading import Event

from deadpan.daemon.api_scoring import score
from deadpan.daemon.supervisor import Supervisor, abort
from deadpan.engine import Engine
from deadpan.errors import DeadpanError
from deadpan.lexicon_updater.review.database import FILE_NAME, LexiconDatabase
from deadpan.lexicon_updater.review.decisions import Review
from deadpan.logs import log_as_json
from deadpan.metrics import Metrics
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.models.xphemisms.tagger import Tagger
from deadpan.records import Verdict
from deadpan.settings.daemon import Daemon, Data, Role
from deadpan.settings.discovery import Discovery
from deadpan.settings.reader import SecondReader
from deadpan.settings.scoring import Scoring
from deadpan.settings.web import Web
from deadpan.store import StoreUnavailable
from deadpan.streams.pipeline.health import RoleHealth
from deadpan.streams.pipeline.scoring import Judge
from deadpan.streams.pipeline.storing import Storage
from deadpan.tracks.matching import Tracks
from deadpan.tracks.tracking import Tracking
from deadpan.web.api_shapes import PostToScore
from deadpan.web.server import serve

#: A model that is silent for this many times `--stall-seconds` has hung.
_STALLS_TO_HANG = 5

logger = logging.getLogger(__name__)


class Process:
    """`announce` is told the page's address, once it is served."""

    def __init__(
        self,
        data: Data,
        daemon: Daemon,
        web: Web,
        scoring: Scoring,
        discovery: Discovery,
        announce: Callable[[str], None] | None = None,
        second_reader: SecondReader | None = None,
        tracks: Tracks | None = None,
    ) -> None:
        self.folder = data.data_dir
        self.database = daemon.db or data.data_dir / "verdicts.db"
        self.daemon = daemon
        self.scoring = scoring
        self.discovery = discovery
        self.second_reader = second_reader or SecondReader()
        self.tracking = Tracking(tracks)
        self.roles: Collection[Role] = sorted(set(daemon.role)) or ("recorder", "updater", "worker")
        self.metrics = Metrics(daemon.watch)
        self.metrics.healthy.set_function(lambda: not self.problems())
        self.supervisor = Supervisor()
        #: The page's address, once it is served.
        self.url = ""
        self._web = web
        self._announce = announce
        self._role_health: list[RoleHealth] = []
        self._started = False
        self._stack = ExitStack()

    @contextmanager
    def running(self) -> Iterator[None]:
        """The block starts the roles' tasks. Leaving it waits until the daemon has stopped."""
        log_as_json(self.daemon.log_level)
        with self._stack, self.supervisor:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for role in self.roles:
                self.lock(self.folder / f"{role}.lock", f"{role} in {self.folder}", "--data-dir")
            self._serve()
            if self.second_reader.reader and set(self.roles) == {"worker"}:
                logger.warning("Only a recorder or an updater uses --reader, and this is neither")
            yield
            self._started = True
            while not self.supervisor.stopping.wait(1):
                self._end_if_hung()

    def lock(self, path: Path, what: str, flag: str) -> None:
        """Be the only process to use something, until this one ends."""
        path.parent.mkdir(parents=True, exist_ok=True)
        file = self._stack.enter_context(path.open("a"))
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DeadpanError(
                f"Another process is already the {what}. Stop it, or give this one its own {flag}."
            ) from None

    def health_of(self, role: Role) -> RoleHealth:
        """A role's part in /healthz."""
        self._role_health.append(RoleHealth(role, self.metrics, self.daemon.stall_seconds))
        return self._role_health[-1]

    @cached_property
    def judge(self) -> Judge:
        """The engine, for a worker."""
        engine = Engine.load(self.scoring)
        self.metrics.set_model(engine.model.version, engine.model.calibration)
        self.metrics.set_lexicon(engine.tagger.lexicon.version)
        return self._stack.enter_context(closing(Judge(engine, self.folder)))

    @cached_property
    def lexicons(self) -> LexiconDatabase:
        """The lexicon and its review queue, for a recorder."""
        return LexiconDatabase(self.folder / FILE_NAME, self.scoring.lexicon)

    def adopt(self, lexicon: Lexicon) -> None:
        """Tag with this lexicon from the next batch on."""
        if lexicon.version != self.judge.engine.tagger.lexicon.version:
            engine = self.judge.engine
            engine.tagger = Tagger(lexicon, contextual=engine.tagger.contextual)
            self.metrics.set_lexicon(lexicon.version)
            logger.info("Adopted a lexicon", extra={"lexicon": lexicon.version})

    def open_storage(self, health: RoleHealth, stop: Event) -> Storage:
        """The verdict database, for a recorder. It waits out a lock."""
        return Storage(self.database, self.daemon.verdict_days, self.metrics, health, stop)

    def _serve(self) -> None:
        records = "recorder" in self.roles
        serving = serve(
            self._web,
            registry=self.metrics.registry,
            health=self.problems,
            database=self.database if records else None,
            review=Review(self.lexicons) if records else None,
            tracking=self.tracking if records else None,
            scorer=self._score if "worker" in self.roles else None,
        )
        url = self.url = self._stack.enter_context(serving)
        logger.info("Serving", extra={"url": url, "roles": self.roles, "folder": self.folder})
        if self._announce:
            self._announce(url)

    def _score(self, posts: Sequence[PostToScore]) -> Iterator[list[Verdict]]:
        if not self._started:
            raise StoreUnavailable("The daemon is still starting.")
        return score(posts, self.judge, self.tracking.tracks)

    def problems(self) -> list[str]:
        """Why /healthz fails, if it does."""
        problems = [problem for health in self._role_health if (problem := health.problem())]
        return problems or ([] if self._started else ["starting"])

    def _end_if_hung(self) -> None:
        """A hung worker would keep its partitions, since heartbeats have their own thread."""
        limit = _STALLS_TO_HANG * self.daemon.stall_seconds
        if "worker" in self.roles and self.judge.busy_seconds > limit:
            logger.error("The model has hung", extra={"seconds": limit})
            abort(1)
