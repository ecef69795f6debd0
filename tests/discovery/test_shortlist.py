import numpy as np

from deadpan.lexicon_updater.discovery.baseline import builtin_baseline
from deadpan.lexicon_updater.discovery.corpus import Corpus
from deadpan.lexicon_updater.discovery.distilled import load_distilled
from deadpan.lexicon_updater.discovery.phrases import find_phrases
from deadpan.lexicon_updater.discovery.proposals import Refusals
from deadpan.lexicon_updater.discovery.seeds import find_seeds, tag_corpus
from deadpan.lexicon_updater.discovery.shortlist import shortlist
from deadpan.lexicon_updater.records import Document
from deadpan.models.xphemisms.lexicon import Entry, Lexicon

LEXICON = Lexicon(
    [Entry("kill", "killing", "kill", 3, prior=1.0), Entry("suicide", "suicide", "suicide", 3)]
)


def searched(*wordings):
    texts = [f"{n} {each} {n}" for n, each in enumerate(wordings * 5)]
    corpus = Corpus([Document(text, text) for text in texts])
    seeds = find_seeds(corpus, LEXICON, tag_corpus(corpus, LEXICON))
    phrases = find_phrases(corpus, seeds, [builtin_baseline()], 4)
    return corpus, seeds, phrases, [each[0] for each in phrases.spellings]


def test_an_idiom_of_any_shape_and_an_inflection_with_its_own_meaning_are_phrases():
    *_, spelt = searched("slept with", "sleeps with", "walks with", "stoned", "stones", "stone")
    assert {"sleep with", "stoned", "stone", "walks"} <= set(spelt)
    assert "walks with" not in spelt


def test_a_phrase_that_holds_a_known_one_is_barred_from_that_topic_alone():
    _, seeds, phrases, spelt = searched("kill time", "kill wasps")
    assert seeds.topics == ["killing", "suicide"]
    assert phrases.barred[spelt.index("kill wasps")].tolist() == [True, False]


def test_a_word_is_listed_only_if_the_tagger_would_match_it():
    texts = [f"{n} {each} {n}" for n, each in enumerate(["crab", "grouches"] * 5)]
    corpus = Corpus([Document(text, text) for text in texts])
    lexicon = Lexicon(Entry(word, "temper", "cross", 2) for word in ("crabby", "grouch"))
    phrases = find_phrases(corpus, find_seeds(corpus, lexicon, []), [builtin_baseline()], 4)
    listed = {each[0]: flag for each, [flag] in zip(phrases.spellings, phrases.listed, strict=True)}
    assert listed == {"crab": False, "grouches": True}


def test_a_topics_best_is_taken_among_the_entries_given():
    _, seeds, *_ = searched()
    values = np.array([[-0.5, 0.25]], np.float32)
    assert seeds.best(values).tolist() == [[-0.5, 0.25]]
    assert seeds.best(values[:, :1], among=np.array([1])).tolist() == [[0, -0.5]]


def test_a_part_of_a_phrase_overshadows_it_only_in_a_topic_where_it_is_the_better():
    corpus, seeds, phrases, spelt = searched("zorp glim", "zorp")
    logits = np.full((len(spelt), 2), -20, np.float32)
    logits[spelt.index("zorp")], logits[spelt.index("zorp glim")] = (5, -5), (0, 0)
    rows, topics = shortlist(corpus, seeds, phrases, logits, Refusals(corpus, ()), 5)
    assert [(spelt[row], topic) for row, topic in zip(rows, topics, strict=True)] == [
        ("zorp", 0),
        ("zorp glim", 1),
    ]


def test_the_same_uses_are_sampled_whatever_else_the_corpus_holds():
    def sampled(*others):
        texts = [*others, *(f"the first word{n} zorp is last here" for n in range(30))]
        corpus = Corpus([Document(text, text) for text in texts])
        phrases = find_phrases(corpus, find_seeds(corpus, LEXICON, []), [builtin_baseline()], 4)
        uses = phrases.sample.where(phrases.sample.phrase == phrases.spellings.index(["zorp"]))
        return [texts[post] for post in corpus.post_of(uses.first)]

    assert sampled() == sampled(*(f"{n} glim" for n in range(9)))


def test_the_distilled_vectors_know_slang():
    slang, plain = map(load_distilled().embed, (["dipshit", "puke"], ["stupid", "vomit", "ship"]))
    assert (slang @ plain.T).argmax(axis=1).tolist() == [0, 1]
