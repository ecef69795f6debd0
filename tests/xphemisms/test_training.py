import csv
import gzip
import json
import re

import numpy as np
import pytest

from deadpan.models.text.spans import NETWORK_FILE, Span
from deadpan.models.text.tokens import Tokens
from deadpan.models.text.vectors import WordVectors
from deadpan.models.training.xphemisms import sense, uses, vectors
from deadpan.models.training.xphemisms.data import is_judged, read_texts
from deadpan.models.training.xphemisms.examples import (
    LABELS_FILE,
    LabelledUse,
    read_marked,
    read_sentences,
)
from deadpan.models.training.xphemisms.uses import Labelled, draw_unlabelled, find_uses
from deadpan.models.xphemisms.lexicon import Entry, Lexicon
from deadpan.models.xphemisms.matcher import Matcher
from deadpan.models.xphemisms.reading import CloseReader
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


def test_the_written_sentences_name_real_topics_and_mark_their_phrases():
    lexicon = Lexicon.builtin()
    examples = [example for example in read_sentences() if example.topic]
    assert len(examples) > 500
    matcher = Matcher(lexicon.entries)
    for example in examples:
        tokens = Tokens(example.text)
        found = [(tokens.span(one.first, one.last), one.entry) for one in matcher.find(tokens)]
        assert any(example.is_about(*one) for one in found), example.text


def test_every_label_is_about_a_built_in_entry_and_holds_no_text():
    entries = {(entry.phrase, entry.topic) for entry in Lexicon.builtin().entries}
    with LABELS_FILE.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {(row["phrase"], row["topic"]) for row in rows} <= entries
    assert all(re.fullmatch("[0-9a-f]{12}", row["post"]) for row in rows)


BENCH = Lexicon([Entry("bench", "firing", "dismiss from a job", 4, prior=0.5)])
SENSES = {True: "boss manager office salary", False: "park garden wooden tree"}
EXAMPLES = [
    LabelledUse(f"bench {word}", 0, 5, label, "bench")
    for label, words in SENSES.items()
    for word in words.split() * 3
]
UNSEEN = ["my employer benched me", "a bench by the lawn"]


LABELLED = Labelled([], find_uses(EXAMPLES, BENCH))


def test_the_judged_half_of_the_threads_is_never_learned_from(tmp_path):
    rows = [{"id": str(number), "text": str(number)} for number in range(20)]
    (tmp_path / "threads.jsonl").write_text("\n".join(map(json.dumps, rows)))
    texts = read_texts(tmp_path, tmp_path / "threads.jsonl")
    assert texts
    assert not any(map(is_judged, texts))


def test_a_use_in_a_long_post_keeps_its_place():
    text = "word " * 500 + "bench" + " word" * 500
    [use] = find_uses([LabelledUse(text, 2500, 2505, True, "bench")], BENCH)
    assert use.span.text[use.span.start : use.span.end] == "bench"
    assert len(use.span.text) < 1000


def test_the_draw_leaves_out_labelled_uses_and_copies_and_is_capped(monkeypatch):
    texts = [EXAMPLES[0].text, "bench one", "bench one", "bench two"]
    drawn = draw_unlabelled(texts, LABELLED.own, BENCH)
    assert sorted(example.text for example in drawn) == ["bench one", "bench two"]
    monkeypatch.setattr(uses, "MOST_WEIGHED", 1)
    assert len(list(draw_unlabelled(texts, LABELLED.own, BENCH))) == 1


def test_a_trained_model_tells_two_senses_apart(tmp_path):
    save_arrays(tmp_path / "sense.npz", sense.train_sense(LABELLED, [], BENCH))
    tagger = Tagger(BENCH, SenseModel(load_arrays(tmp_path / "sense.npz")), contextual=False)
    assert list(map(len, tagger.tag(UNSEEN))) == [1, 0]


def test_the_regression_learns_the_teachers_doubt():
    taught = find_uses([LabelledUse("they bench him", 5, 10, 0.7, "bench")] * 200, BENCH)
    model = SenseModel(sense.train_sense(LABELLED, taught, BENCH))
    [[tag]] = Tagger(BENCH, model, contextual=False).tag(["they bench him"])
    assert tag.confidence == pytest.approx(0.7, abs=0.02)


@pytest.fixture(scope="module")
def patch():
    return sense.train_reader(Labelled([], LABELLED.own * 20))


@pytest.mark.train
def test_the_first_models_label_unseen_uses_by_their_sense(patch):
    unlabelled = find_uses(draw_unlabelled(UNSEEN, [], BENCH), BENCH)
    taught = sense.teach(LABELLED, unlabelled, BENCH, CloseReader(patch))
    labels = {use.tokens.text: use.label for use in taught}
    assert labels[UNSEEN[0]] > 0.5 > labels[UNSEEN[1]]


@pytest.mark.train
def test_a_fine_tuned_reader_tells_two_senses_apart_and_packs_small(patch):
    from deadpan.models.training.spans import pack

    spans = [Span(text, text.index("bench"), text.index("bench") + 5) for text in UNSEEN]
    meant, literal = CloseReader(patch).read([(span, BENCH.entries[0]) for span in spans])
    assert meant > 0 > literal
    assert len(pack(patch)) < NETWORK_FILE.stat().st_size / 2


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
