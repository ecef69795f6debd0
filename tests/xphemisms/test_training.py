import gzip
import json

import numpy as np
import pytest

from deadpan.models.text.vectors import WordVectors
from deadpan.models.training.xphemisms import sense, vectors
from deadpan.models.training.xphemisms.examples import LabelledUse, read_marked, read_sentences
from deadpan.models.xphemisms.lexicon import Entry, Lexicon
from deadpan.models.xphemisms.sense import SenseModel
from deadpan.models.xphemisms.tagger import Tagger
from deadpan.models.xphemisms.weights import load_arrays, save_arrays


def test_reads_the_marked_term_past_placeholders(tmp_path):
    path = tmp_path / "set.jsonl.gz"
    row = {"text": "<user> was <let go> <url>", "pet": "let [pro] go", "label": 1}
    path.write_bytes(gzip.compress(json.dumps(row).encode()))
    [example] = read_marked(path)
    assert (example.text[example.start : example.end], example.label) == ("let go", True)


def test_the_written_sentences_hold_both_labels():
    assert {example.label for example in read_sentences()} == {True, False}


def test_a_trained_model_tells_two_senses_apart(tmp_path):
    lexicon = Lexicon([Entry("bench", "firing", "dismiss from a job", 4, prior=0.5)])
    senses = {True: "boss manager office salary", False: "park garden wooden tree"}
    examples = [
        LabelledUse(f"bench {word}", 0, 5, label, "bench")
        for label, words in senses.items()
        for word in words.split() * 3
    ]
    texts = [example.text for example in examples]
    models = []
    for arrays in sense.train(sense.gather_cases(examples, texts[::3], lexicon)):
        save_arrays(tmp_path / "sense.npz", arrays)
        models.append(SenseModel(load_arrays(tmp_path / "sense.npz")))
    for contextual in (False, True):
        tagger = Tagger(lexicon, *models, contextual=contextual)
        tags = tagger.tag(["my employer benched me", "a bench by the lawn"])
        assert list(map(len, tags)) == [1, 0]


def test_corpus_vectors_join_words_that_keep_the_same_company():
    generator = np.random.default_rng(0)
    groups = [["cat", "dog", "fur", "paw"], ["tax", "fee", "debt", "loan"], ["sun", "sky", "sea"]]
    texts = [" ".join(generator.choice(group, 20_000)) + " ." for group in groups]
    words, run = vectors.number_words(texts, 100)
    table = vectors.corpus_vectors(run, 2)
    cat, dog, tax = WordVectors(vectors.quantise(words, np.bincount(run) / len(run), table)).rows(
        ["cat", "dog", "tax"]
    )
    assert len(words) == 11
    assert cat @ dog > cat @ tax


@pytest.mark.train
def test_encoder_vectors_join_synonyms():
    words = ["die", "perish", "banana", "mango", "seven", "car"]
    table = vectors.encoder_vectors(words, np.full(6, 1e-4, dtype=np.float32), 4)
    assert table[0] @ table[1] > table[0] @ table[2]
