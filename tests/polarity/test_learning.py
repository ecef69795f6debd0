import pytest

from deadpan.models.training.polarity.learning import evaluative_words, learn_situations
from deadpan.models.training.polarity.wordnet import WordNet

#: Part of speech, lexicographer file, lemma, and pointers, in WordNet's notation.
SYNSETS = [
    ("noun", 12, "sadness", "000"),
    ("noun", 4, "chore", "000"),
    ("noun", 4, "picnic", "000"),
    ("noun", 18, "immigrant", "000"),
    ("noun", 15, "Leeds", "000"),
    ("noun", 4, "failure", "000"),
    ("verb", 37, "love", "000"),
    ("adj", 0, "sad", "001 + 00000000 n 0101"),
    ("adj", 0, "good", "001 & 00000009 a 0000"),
    ("adj", 0, "great", "000"),
    ("adv", 2, "totally", "000"),
]


@pytest.fixture
def wordnet(tmp_path):
    for offset, (part, file, lemma, pointers) in enumerate(SYNSETS):
        with (tmp_path / f"data.{part}").open("a") as data:
            data.write(f"{offset:08} {file:02} {part[0]} 01 {lemma} 0 {pointers} | a gloss\n")
        with (tmp_path / f"index.{part}").open("a") as index:
            index.write(f"{lemma.lower()} {part[0]} 1 0 1 0 {offset:08}\n")
    return WordNet(tmp_path)


def test_evaluative_words_are_emotions_and_judgements(wordnet):
    words = set(evaluative_words(wordnet))
    assert {"sadness", "sad", "sadly", "loved", "good", "great"} <= words
    assert "failure" not in words


def test_situations_are_learned_but_not_people_names_or_style(wordnet):
    posts = [("the chores totally immigrants leeds", False), ("the picnic and so on", True)] * 100
    situations = learn_situations(posts, posts, wordnet)
    assert situations == {"chores": -2.0, "picnic": 2.0}


def test_witnesses_must_not_disagree(wordnet):
    praise = [("chores", False), ("picnic", True)] * 100
    sincere = [(text, not side) for text, side in praise]
    assert learn_situations(sincere, praise, wordnet) == {}
