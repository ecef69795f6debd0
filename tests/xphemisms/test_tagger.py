import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.models.text.vectors import embed
from deadpan.models.xphemisms.lexicon import Entry, Lexicon
from deadpan.models.xphemisms.tagger import THRESHOLD, Tagger

TAGGER = Tagger(Lexicon.builtin())


def tagged(text, tagger=TAGGER):
    return [(tag.text, tag.topic, tag.kind) for tag in tagger.tag([text])[0]]


def with_entries(*entries):
    return Tagger(Lexicon([*Lexicon.builtin().entries, *entries]))


@pytest.mark.parametrize(
    ("text", "tag"),
    [
        ("A dozen editors were let go in May", ("let go", "firing", "euphemism")),
        ("Nothing like waiting all day to be let go by email", ("let go", "firing", "euphemism")),
        ("What an a-hole he was", ("a-hole", "insult", "dysphemism")),
        ("Ignore him, he's nuts", ("nuts", "mental health", "dysphemism")),
        ("The factory laid them off by text", ("laid them off", "firing", "euphemism")),
        ("They fired my sister today", ("fired", "firing", "neutral")),
        ("My aunt LOST HER BATTLE on Sunday", ("LOST HER BATTLE", "death", "euphemism")),
        ("The landlord finally croaked", ("croaked", "death", "dysphemism")),
        ("He was economical with the truth", ("economical with the truth", "lying", "euphemism")),
        ("Some kid swiped my wallet", ("swiped", "stealing", "neutral")),
        ("I am going to ctb tonight", ("ctb", "suicide", "euphemism")),
        ("He got managed out last year", ("managed out", "firing", "euphemism")),
        ("We lost ten people in the RIF", ("RIF", "firing", "euphemism")),
        ("The character gets unalived", ("unalived", "killing", "euphemism")),
        ("At 78 she is a seasoned citizen", ("seasoned", "age", "euphemism")),
        ("She passed peacefully in her sleep", ("passed", "death", "euphemism")),
        ("He lost his battle with cancer", ("lost his battle with cancer", "death", "euphemism")),
        ("The deceased's family was told", ("deceased's", "death", "euphemism")),
        ("Her brother died by suicide", ("died by suicide", "suicide", "euphemism")),
    ],
)
def test_tags_a_phrase_in_its_meaning(text, tag):
    assert tagged(text) == [tag]


@pytest.mark.parametrize(
    "text",
    [
        "Let go of the handle slowly",
        "The hunter fired a rifle",
        "Frogs croaked around the pond",
        "My laptop died again",
        "We wasted an hour in traffic",
        "My parents won't let me go to college",
        "I have to catch the bus to work",
        "Moths ate a hole through my scarf",
        "Thanks a looooot",
        "She passed her driving test",
        "She is a seasoned professional with ten years in sales",
        "Even seasoned parents find the first child hard",
        "For $20 it's a steal at twice the price",
        "The quarterback was sacked twice",
        "Interviews weed out the careless",
        "",
    ],
)
def test_leaves_other_meanings_alone(text):
    assert tagged(text) == []


def test_quoted_lines_are_not_the_authors_words():
    text = "> he passed away\n\nNo, he kicked the bucket\n&gt; she was laid off"
    assert tagged(text) == [("kicked the bucket", "death", "dysphemism")]


def test_reads_a_long_post_to_its_end():
    assert tagged("word " * 3000 + "he passed away /s") == [("passed away", "death", "euphemism")]


def test_a_coinage_in_a_new_topic_is_tagged_at_once():
    tagger = with_entries(Entry("glorp", "gambling", "lose a bet", 2))
    assert tagged("He glorped again", tagger) == [("glorped", "gambling", "dysphemism")]


def test_an_everyday_word_just_added_is_judged_by_its_context():
    tagger = with_entries(
        Entry("sunset", "firing", "dismiss from a job", 4.5),
        Entry("pivot", "failure", "give up on a failed product", 4),
    )
    assert tagged("My manager sunsetted the whole team", tagger)[0][:2] == ("sunsetted", "firing")
    assert tagged("What a beautiful sunset over the beach", tagger) == []
    assert tagged("The startup pivoted when sales failed", tagger)[0][:2] == ("pivoted", "failure")
    assert tagged("Pivot the table on the date column", tagger) == []


def test_a_prior_of_one_or_zero_overrules_the_model():
    tagger = with_entries(
        Entry("table", "firing", "dismiss", 4, prior=1),
        Entry("pass away", "death", "die", 4.5, prior=0),
    )
    assert tagged("Dad passed away at the table", tagger) == [("table", "firing", "euphemism")]


def test_changing_a_tone_keeps_the_guards():
    tagger = with_entries(Entry("Let Go", "firing", "dismiss from a job", 2))
    assert tagged("Two managers were let go", tagger) == [("let go", "firing", "dysphemism")]
    assert tagged("Let go of the handle slowly", tagger) == []


def test_the_version_says_when_the_encoder_is_left_out():
    fast = Tagger(TAGGER.lexicon, contextual=False)
    assert (TAGGER.version, fast.version) == (TAGGER.lexicon.version, f"{TAGGER.version}-fast")


def test_only_the_default_model_loads_the_encoder():
    program = (
        "from deadpan.models.text.spans import read_network as load;"
        "from deadpan.models.xphemisms.lexicon import Entry, Lexicon;"
        "from deadpan.models.xphemisms.tagger import Tagger;"
        "lexicon = Lexicon([Entry('bench', 'firing', 'dismiss', 4)]);"
        "[(Tagger(lexicon, contextual=one).tag(['My boss will bench me']),"
        " print(load.cache_info().currsize)) for one in (False, True)]"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["0", "1"]


_PIECES = (
    "he was let go of pass passed away fired them laid off > \n # İ 🙃 , die lie my boss d1e * a$$"
)
_POSTS = st.lists(st.sampled_from(_PIECES.split(" ")), max_size=30).map(" ".join) | st.text()


@given(st.lists(_POSTS, max_size=4))
def test_tags_are_ordered_slices_that_ignore_the_rest_of_the_batch(texts):
    for text, tags in zip(texts, TAGGER.tag(texts), strict=True):
        assert [tags] == TAGGER.tag([text])
        edges = [edge for tag in tags for edge in (tag.start, tag.end)]
        assert edges == sorted(edges)
        assert all(text[tag.start : tag.end] == tag.text for tag in tags)
        assert all(THRESHOLD <= tag.confidence <= 1 for tag in tags)


def test_vectors_put_like_with_like():
    funeral, grief, football, nothing = embed(["a funeral", "Mourning", "football", "qzxv"])
    assert funeral @ grief > funeral @ football + 0.2
    assert np.linalg.norm(funeral) == pytest.approx(1, abs=1e-4)
    assert not nothing.any()


def test_tagging_imports_no_heavy_library():
    program = (
        "import sys, deadpan.models.xphemisms.tagger;"
        "print(sorted({'torch', 'spacy', 'sklearn', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
