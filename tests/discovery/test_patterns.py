import pytest

from deadpan.lexicon_updater.discovery.corpus import Corpus
from deadpan.lexicon_updater.discovery.parsing import Parser, sentences_of
from deadpan.lexicon_updater.discovery.patterns import Tree
from deadpan.lexicon_updater.records import Document


@pytest.fixture(scope="module")
def parser():
    return Parser(None)


@pytest.mark.parametrize(
    ("text", "phrase", "pattern"),
    [
        ("The rumour spread quickly.", "NP(rumour)", "←NSUBJ(spread)"),
        ("The theft was outrageous.", "NP(theft)", "←NSUBJ(be outrageous)"),
        ("They reported a lie and an exaggeration.", "NP(exaggeration)", "←CONJ(lie)"),
        ("He was charged with wage theft.", "NP(wage theft)", "←PREP(charge with)"),
        ("The thief sat in jail.", "VP([active]sit)", "→PREP(in jail)"),
        ("The shop was cleaned out by looters.", "VP([passive]clean)MOD(out)", "→AGENT(by looter)"),
        ("She gave him the money.", "VP([active]give)DOBJ(money)", "→DATIVE(he money)"),
        ("He was fired for telling lies.", "VP([passive]fire)", "→PREP(for tell)"),
        ("He resigned because he lied.", "VP([active]resign)", "→ADVCL(because lie)"),
        ("He resigned because he lied.", "VP([active]lie)", "←ADVCL(resign because)"),
        ("I met the clerk who resigned.", "VP([active]resign)", "→NSUBJ(clerk)"),
        ("I met the clerk who resigned.", "NP(clerk)", "←NSUBJ(resign)"),
        (
            "The minister is clearly distorting the facts.",
            "VP([active]be distort)MOD(clearly)DOBJ(fact)",
            "→NSUBJ(minister)",
        ),
    ],
)
def test_phrases_and_patterns_follow_the_paper(parser, text, phrase, pattern):
    corpus = Corpus([Document(text, text)])
    [(_, words)] = parser.parse(corpus, sentences_of(corpus, 0))
    tree = Tree(words)
    found = {each.notation: tree.patterns(each.head, each.places) for each in tree.phrases()}
    assert pattern in found[phrase]
    assert not any("DET" in each or "PUNCT" in each for each in found[phrase])


def test_sentences_are_bounded_and_leave_out_quotations():
    text = "> somebody else's\nOne. Two!\n" + "on and " * 500 + "x" * 1000
    found = [text[start:end] for _, start, end in sentences_of(Corpus([Document("a", text)]), 0)]
    assert found[:2] == ["One.", "Two!"]
    assert max(map(len, found)) < 500
    assert "".join(found[2:]).replace(" ", "") == "onand" * 500 + "x" * 1000
