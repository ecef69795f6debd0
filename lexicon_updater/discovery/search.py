"""One search of a corpus for new phrases. It reads no clock and stores nothing."""

from collections.abc import Iterable, Sequence

from deadpan.lexicon_updater.discovery.baseline import Baseline, builtin_baseline
from deadpan.lexicon_updater.discovery.combined import rank_combined
from deadpan.lexicon_updater.discovery.corpus import Corpus
from deadpan.lexicon_updater.discovery.parsing import Parser
from deadpan.lexicon_updater.discovery.plain import rank_plainly
from deadpan.lexicon_updater.discovery.proposals import CandidateBuilder, Refusals
from deadpan.lexicon_updater.discovery.seeds import find_seeds, tag_corpus
from deadpan.lexicon_updater.records import EVERY_TOPIC, Candidate, Document
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.settings.discovery import Search


def discover(
    documents: Sequence[Document],
    lexicon: Lexicon,
    search: Search | None = None,
    *,
    earlier: Baseline | None = None,
    rejected: Iterable[tuple[str, str]] = (),
    parser: Parser | None = None,
) -> list[Candidate]:
    """Candidates for the lexicon's topics, by topic and best first.

    `documents` must have distinct ids. `rejected` holds pairs of a phrase and a topic.
    """
    search = search or Search()
    builder = CandidateBuilder(search)
    parser = parser or Parser(search.spacy_model)
    corpus = Corpus(documents)
    seeds = find_seeds(corpus, lexicon, tag_corpus(corpus, lexicon))
    if not (documents and seeds.entries):
        return []
    muted = [(entry.phrase, EVERY_TOPIC) for entry in lexicon.entries if entry.prior == 0]
    refusals = Refusals(corpus, [*rejected, *muted])
    limits = search.candidates, search.min_authors
    if search.ranking == "basilisk":
        proposals = rank_plainly(corpus, seeds, parser, refusals, *limits)
    else:
        before = [builtin_baseline(), earlier or Baseline()]
        ready = parser if parser.is_ready else None
        proposals = rank_combined(corpus, seeds, ready, refusals, before, *limits)
    return builder.build(corpus, seeds, proposals)
