from dataclasses import replace

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from deadpan.errors import DeadpanError
from deadpan.lexicon_updater.discovery.baseline import Baseline
from deadpan.lexicon_updater.discovery.corpus import Corpus
from deadpan.lexicon_updater.discovery.ngrams import find_ngrams, key_of
from deadpan.lexicon_updater.discovery.parsing import Parser
from deadpan.lexicon_updater.discovery.search import discover
from deadpan.lexicon_updater.records import Document
from deadpan.lexicon_updater.review.decisions import entry_of
from deadpan.models.xphemisms.lexicon import Entry, Lexicon
from deadpan.models.xphemisms.tagger import Tagger
from tests.discovery.stream import SMALL, ordinary, say

TOPICS = ("death", "firing", "stealing")
LEXICON = Lexicon(entry for entry in Lexicon.builtin().entries if entry.topic in TOPICS)
PASTED = "My grandma wibbled last spring and the funeral was tiny."
POSTS = [
    *ordinary(),
    *say("death", ["crossed the silver bridge", "crosses the silver bridge"], 30),
    *say("death", ["lost his lantern", "lost her lantern"], 30),
    *say("firing", ["glimmed out"], 30),
    *say("stealing", ["snarfled", "snarfles", "snarfle"], 30),
    *say("death", ["spammed"], 60, author="one"),
    *say("death", ["threaded"], 60, thread="one"),
    *(Document(f"pasted{number}", f"Take {number}. {PASTED}") for number in range(60)),
    *(post._replace(text=f"> {post.text}\nOh.") for post in say("death", ["quoozed"], 30)),
]


@pytest.fixture(scope="module")
def parser():
    return Parser(None)


@pytest.fixture(scope="module")
def found(parser):
    return {each.phrase: each for each in discover(POSTS, LEXICON, SMALL, parser=parser)[::-1]}


@pytest.mark.parametrize(
    ("phrase", "topic", "later"),
    [
        ("cross the silver bridge", "death", "Grandpa is crossing the silver bridge in hospital."),
        ("lost one's lantern", "death", "My grandparents are losing their lantern in hospital."),
        ("glimmed out", "firing", "The boss is glimming him out of his job."),
        ("snarfle", "stealing", "They caught a thief snarfling wallets."),
    ],
)
def test_a_coinage_is_proposed_and_once_accepted_is_tagged(found, phrase, topic, later):
    candidate = found[phrase]
    assert (candidate.topic, candidate.evidence.authors) == (topic, 30)
    assert candidate.rank <= 2
    assert candidate.score >= SMALL.queue_above
    assert not candidate.plain
    assert candidate.evidence.patterns
    tagger = Tagger(Lexicon([*LEXICON.entries, entry_of(candidate, "test")]))
    for use in candidate.examples:
        [tags] = tagger.tag([use.text])
        assert (use.start, use.end, phrase) in [(t.start, t.end, t.phrase) for t in tags]
    assert phrase in [tag.phrase for tag in tagger.tag([later])[0]]


@pytest.mark.parametrize("word", ["spam", "thread", "wibble", "quooz"])
def test_one_author_one_thread_a_pasted_passage_or_a_quotation_plants_nothing(found, word):
    assert not [phrase for phrase in found if word in phrase]


def test_an_example_ends_before_a_windows_line_break(parser):
    coined = say("firing", ["glimmed out"], 30)
    posts = [*ordinary(), *(post._replace(text=f"{post.text}\r\nOh.") for post in coined)]
    found = {each.phrase: each for each in discover(posts, LEXICON, SMALL, parser=parser)}
    passages = {use.text for use in found["glimmed out"].examples}
    assert passages
    assert passages <= {post.text for post in coined}


def test_neither_fragments_nor_known_phrases_are_proposed(found):
    assert not {"silver bridge", "silver", "glim", "pass away", "die", "died"} & set(found)


def test_a_rejection_holds_for_other_inflections_and_no_sentence_is_parsed_twice(found, parser):
    again = Parser(None, parser.fresh)
    rejected = [("snarfled", "stealing")]
    phrases = [c.phrase for c in discover(POSTS, LEXICON, SMALL, rejected=rejected, parser=again)]
    assert "glimmed out" in phrases
    assert not [phrase for phrase in phrases if "snarfl" in phrase]
    assert not set(again.fresh) & set(parser.fresh)


def test_what_earlier_text_already_had_is_not_new(found, parser):
    earlier = Baseline.from_bytes(Baseline.count(Corpus(POSTS)).to_bytes())
    again = discover(POSTS, LEXICON, SMALL, earlier=earlier, parser=parser)
    assert found["snarfle"].evidence.novelty > 0.9
    assert {each.evidence.novelty for each in again} == {0}


def test_without_a_parser_only_basilisks_evidence_is_missing(found, monkeypatch):
    monkeypatch.setattr(Parser, "is_ready", False)
    monkeypatch.delattr(Parser, "parse")
    again = {each.phrase: each for each in discover(POSTS, LEXICON, SMALL)[::-1]}
    assert {p: each.score for p, each in again.items()} == {p: c.score for p, c in found.items()}
    assert not again["snarfle"].evidence.patterns


def test_a_rejection_lowers_the_phrases_that_are_like_it(found, parser):
    rejected = [("cross the golden bridge", "death")]
    again = discover(POSTS, LEXICON, SMALL, rejected=rejected, parser=parser)
    scores = {each.phrase: each.score for each in again[::-1]}
    assert scores["cross the silver bridge"] < found["cross the silver bridge"].score
    assert scores["snarfle"] == found["snarfle"].score


def test_a_listed_word_that_gains_a_meaning_is_proposed_for_its_new_topic(parser):
    posts = [*ordinary(), *say("death", ["canned"], 30)]
    found = [c for c in discover(posts, LEXICON, SMALL, parser=parser) if c.phrase == "canned"]
    assert (found[0].topic, found[0].evidence.listed_as) == ("death", ["firing"])
    assert "firing" not in {each.topic for each in found}


def test_a_users_own_topic_is_searched(parser):
    own = [Entry(word, "looting", "loot", 3, prior=1.0) for word in ("yoink", "grabble")]
    posts = [post for post in POSTS if "stole" not in post.text]
    posts += say("stealing", ["yoinked", "grabbled"], 40)
    lexicon = Lexicon([*(e for e in LEXICON.entries if e.topic != "stealing"), *own])
    first = next(c for c in discover(posts, lexicon, SMALL, parser=parser) if c.topic == "looting")
    assert (first.phrase, first.meaning) == ("snarfle", "loot")


def test_plain_basilisk_learns_a_substitute_and_gives_a_phrase_one_topic(parser):
    posts = [*ordinary()[:160], *say("firing", ["reassigned"], 20)]
    plain = replace(SMALL, ranking="basilisk", tone_method="context-classifier")
    found = discover(posts, LEXICON, plain, parser=parser)
    assert next(each.phrase for each in found if each.topic == "firing") == "reassign"
    assert len({each.phrase for each in found}) == len(found)


@pytest.mark.parametrize("ranking", ["combined", "basilisk"])
def test_a_word_too_long_for_the_lexicon_does_not_stop_the_search(parser, ranking):
    posts = [*ordinary()[:160], *say("firing", ["reassigned", "re" * 150 + "assigned"], 30)]
    search = replace(SMALL, ranking=ranking, tone_method="valence")
    found = discover(posts, LEXICON, search, parser=parser)
    assert [each for each in found if each.phrase.startswith("reassign")]


def test_a_tone_method_that_lacks_its_lexicon_is_refused():
    with pytest.raises(DeadpanError, match="NRC"):
        discover([], LEXICON, replace(SMALL, tone_method="arousal"))


_PIECES = [
    "died",
    "her",
    "zorp",
    "off",
    "#RIPGran",
    "> ",
    "\n",
    ".",
    "🙃",
    "İ",
    "one's",
    "get",
    "3",
]


@settings(max_examples=10, phases=[Phase.explicit, Phase.generate])
@example([])
@example(["died died", "\n get 🙃 3", "died get died 🙃 her 3 #RIPGran"])
@given(st.lists(st.lists(st.sampled_from(_PIECES), max_size=9).map(" ".join), max_size=12))
def test_any_small_corpus_gives_usable_candidates(parser, texts):
    posts = [Document(f"{number} {text}", text) for number, text in enumerate(texts)]
    for ranking in ("combined", "basilisk"):
        search = replace(SMALL, ranking=ranking, min_authors=1)
        for candidate in discover(posts, LEXICON, search, parser=parser):
            assert entry_of(candidate, "test").topic in TOPICS
            assert 0 <= candidate.score <= 1


def test_inflections_and_pronouns_make_one_phrase():
    texts = ["They showed her the door", "we show him the door", "showing them the doors"]
    corpus = Corpus([Document(text, text) for text in texts])
    assert find_ngrams(corpus, 3).keys.tolist() == [key_of("show someone the door", corpus)]
