"""The one place where conversations become verdicts. It opens no socket and reads no clock."""

from collections.abc import Sequence
from typing import Literal, Self

from deadpan.links import url_of
from deadpan.models.sarcasm import SarcasmModel, load_model
from deadpan.models.text.language import is_english, is_wordless
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.models.xphemisms.tagger import Tagger
from deadpan.records import (
    Context,
    Conversation,
    Exchange,
    Post,
    Status,
    Verdict,
    Versions,
    format_time,
)
from deadpan.settings.scoring import Scoring


class Engine:
    """Scores and tags. A verdict depends only on its conversation, the model and the lexicon.

    `tagger` may be replaced at any time, from any thread: a batch keeps the one it began with.
    """

    def __init__(self, model: SarcasmModel, tagger: Tagger) -> None:
        self.model = model
        self.tagger = tagger

    @classmethod
    def load(cls, scoring: Scoring) -> Self:
        """Raise `DeadpanError` if the model or a lexicon file cannot be used."""
        return cls.of(scoring.model, Lexicon.load(scoring.lexicon))

    @classmethod
    def of(cls, model: str, lexicon: Lexicon) -> Self:
        """The fast model tags without the span encoder, so that it stays fast."""
        return cls(load_model(model), Tagger(lexicon, contextual=model != "fast"))

    def judge(self, conversations: Sequence[Conversation]) -> list[Verdict]:
        """One verdict for each conversation (see `context.link`), in order. CPU-bound."""
        tagger = self.tagger
        versions = Versions(self.model.version, tagger.version)
        statuses = [status_of(each.post, each.english) for each in conversations]
        exchanges = [
            exchange_of(conversation)
            for conversation, status in zip(conversations, statuses, strict=True)
            if status == "scored"
        ]
        readings = iter(self.model.judge(exchanges) if exchanges else ())
        tags = iter(tagger.tag([exchange.response for exchange in exchanges]))

        verdicts = []
        for conversation, status in zip(conversations, statuses, strict=True):
            post = conversation.post
            sarcasm, polarity = next(readings) if status == "scored" else (None, None)
            prior = (conversation.grandparent, conversation.parent)
            verdicts.append(
                Verdict(
                    id=post.id,
                    source=post.source,
                    thread_id=conversation.thread_id,
                    community=post.community,
                    author=post.author,
                    created_at=None if post.created is None else format_time(post.created),
                    status=status,
                    text=post.text,
                    context=Context([turn.id for turn in prior if turn], conversation.complete),
                    sarcasm=sarcasm,
                    polarity=polarity,
                    xphemisms=next(tags) if status == "scored" else [],
                    versions=versions,
                    tracks=list(conversation.tracks),
                    url=url_of(post.source, post.id, conversation.thread_id, post.aliases),
                    columns=post.columns or {},
                )
            )
        return verdicts


def status_of(post: Post, english: bool = False) -> Status | Literal["untracked"]:
    """Whether a post can be scored, and if not, why."""
    if post.status is not None:
        return post.status
    if english:
        return "scored"
    if is_wordless(post.text):
        return "empty"
    return "scored" if is_english(post.text, post.language) else "unsupported_language"


def exchange_of(conversation: Conversation) -> Exchange:
    """The texts that the sarcasm model reads."""
    post, parent, grandparent = conversation.post, conversation.parent, conversation.grandparent
    return Exchange(
        post.text,
        parent.text if parent else None,
        grandparent.text if grandparent else None,
        post.source,
    )
