import numpy as np
import pytest

from deadpan.models.xphemisms.weights import unpack_names

pytestmark = pytest.mark.train

#: Part of speech, lexicographer file, lemma, and its pointer's symbol and target.
SYNSETS = [
    ("n", 12, "sadness", None),
    ("n", 4, "chore", None),
    ("n", 4, "picnic", ("@", "chore")),
    ("n", 18, "immigrant", None),
    ("n", 15, "Leeds", None),
    ("n", 4, "failure", None),
    ("v", 37, "love", None),
    ("a", 0, "sad", ("+", "sadness")),
    ("a", 0, "good", ("&", "great")),
    ("a", 0, "great", None),
    ("r", 2, "totally", None),
]
FILES = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}
#: A synset is found by its offset in its file, so each line is padded to this.
WIDTH = 100


@pytest.fixture
def folder(tmp_path):
    places = {}
    for part, _, lemma, _ in SYNSETS:
        offset = WIDTH * sum(other == part for _, other in places.values())
        places[lemma] = f"{offset:08}", part
    for part, file, lemma, pointer in SYNSETS:
        pointers = "000"
        if pointer:
            between = "0101" if pointer[0] == "+" else "0000"
            pointers = f"001 {pointer[0]} {' '.join(places[pointer[1]])} {between}"
        line = f'{places[lemma][0]} {file:02} {part} 01 {lemma} 0 {pointers} | a meal; "so"- Poet'
        with (tmp_path / f"data.{FILES[part]}").open("a") as data:
            data.write(line.ljust(WIDTH - 1) + "\n")
        with (tmp_path / f"index.{FILES[part]}").open("a") as index:
            index.write(f"{lemma.lower()} {part} 1 0 1 0 {places[lemma][0]}\n")
        (tmp_path / f"{FILES[part]}.exc").touch()
    return tmp_path


@pytest.fixture
def learning():
    from deadpan.models.training.polarity import learning

    return learning


@pytest.fixture
def wordnet(folder, learning):
    return learning.WordNet(folder)


def test_the_thesaurus_keeps_common_words_with_their_definitions_and_links(folder):
    from deadpan.lexicon_updater.training.wordnet import build_thesaurus

    build_thesaurus(folder, folder / "built.npz")
    built = np.load(folder / "built.npz")
    word_of = dict(zip(built["senses"].tolist(), unpack_names(built["words"]), strict=True))

    def pairs(name):
        return {(word_of[one], word_of[other]) for one, other in built[name].T.tolist()}

    assert "leeds" not in word_of.values()
    assert unpack_names(built["vocabulary"]) == ["meal"]
    assert pairs("broader") == {("picnic", "chore")}
    assert pairs("related") == {("sadness", "sad"), ("good", "great")}


def test_evaluative_words_are_emotions_and_judgements(learning, wordnet):
    words = set(learning.evaluative_words(wordnet))
    assert {"sadness", "sad", "sadly", "loved", "good", "great"} <= words
    assert "failure" not in words


def test_situations_are_learned_but_not_people_names_or_style(learning, wordnet):
    posts = [("the chores totally immigrants leeds", False), ("the picnic and so on", True)] * 100
    situations = learning.learn_situations(posts, posts, wordnet)
    assert situations == {"chores": -2.0, "picnic": 2.0}


def test_witnesses_must_not_disagree(learning, wordnet):
    praise = [("chores", False), ("picnic", True)] * 100
    sincere = [(text, not side) for text, side in praise]
    assert learning.learn_situations(sincere, praise, wordnet) == {}
