"""What the polarity lexicons take from WordNet 3.0."""

from itertools import chain
from pathlib import Path

from deadpan.models.training.wordnet import PARTS, WordNetFolder, linked

#: The lexicographer files noun.feeling and verb.emotion.
_EMOTION_FILES = ("12", "37")
#: Heads of the adjective clusters that pass judgement without naming an emotion.
_JUDGEMENTS = frozenset(
    """good bad best worst pleasant unpleasant beautiful ugly attractive nice nasty perfect superior
    inferior extraordinary impressive intelligent smart stupid interesting uninteresting exciting
    fortunate helpful humorous lovable pleasing offensive alarming glorious incredible
    fashionable""".split()  # noqa: SIM905
)
#: WordNet's rules for verbs and adjectives, with adverbs and the endings that change a y.
_ENDINGS = {
    *chain(*(WordNetFolder.MORPHOLOGICAL_SUBSTITUTIONS[part] for part in "va")),
    *[("", ""), ("ly", ""), ("ied", "y"), ("ily", "y"), ("ier", "y"), ("iest", "y")],
}


class WordNet:
    """Sets of lower-case lemmas, from a folder such as Debian's /usr/share/wordnet."""

    def __init__(self, folder: Path) -> None:
        reader = WordNetFolder(folder)
        adjectives = list(reader.all_synsets("a"))
        emotions = {each for each in reader.all_synsets() if each.lexname() in _EMOTION_FILES}
        emotions |= {
            each
            for each in adjectives
            if emotions.intersection(linked(each, "derivationally_related_forms", "attributes"))
        }
        heads = [each for each in adjectives if each.lemma_names()[0] in _JUDGEMENTS]
        judgements = {*heads, *chain(*(head.similar_tos() for head in heads))}
        self.emotions: set[str] = set()
        self.evaluations: set[str] = set()
        self.content: set[str] = set()
        self.names: set[str] = set()
        for part in PARTS:
            for lemma, senses in reader.senses(part):
                # Nearly every word has some emotional sense, so only the commonest count.
                leading = senses[: 2 if part == "a" else 1]
                if emotions.intersection(leading):
                    self.emotions.add(lemma)
                if judgements.intersection(leading):
                    self.evaluations.add(lemma)
                if part != "r":
                    (self.content if lemma in senses[0].lemma_names() else self.names).add(lemma)
        self.evaluations |= self.emotions


def inflects(word: str, lemmas: set[str]) -> bool:
    """Whether a word is one of the lemmas, or a regular form of one."""
    for ending, restored in _ENDINGS:
        if word.endswith(ending) and len(stem := word.removesuffix(ending)) > 2:
            undoubled = stem[:-1] if ending and stem[-1] == stem[-2] else stem
            if stem + restored in lemmas or undoubled + restored in lemmas:
                return True
    return False
