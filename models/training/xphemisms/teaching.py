"""Has the teacher label matches: `python -m deadpan.models.training.xphemisms.teaching …`.

The arguments are DATA, THREADS and ANSWERS. THREADS is what `deadpan replay` prints for the threads
in DATA, and ANSWERS is the file to write.
"""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from scipy.special import expit

from deadpan.models.text.spans import Span
from deadpan.models.training.xphemisms.data import read_texts
from deadpan.models.training.xphemisms.examples import LabelledUse, write_labels
from deadpan.models.training.xphemisms.questions import Question
from deadpan.models.training.xphemisms.teacher import Teacher
from deadpan.models.training.xphemisms.uses import Labelled, draw_unlabelled, read_labelled
from deadpan.models.xphemisms.lexicon import Entry, Lexicon

TEACHER = "FacebookAI/roberta-large"
PUBLIC_PASSES, OWN_PASSES = 5, 3


def teach(
    name: str, labelled: Labelled, unlabelled: Sequence[tuple[Span, Entry]]
) -> list[LabelledUse]:
    """The unlabelled matches, as the encoder `name` labels them once it is fine-tuned."""
    uses, teacher = labelled.public + labelled.own, Teacher(name)
    teacher.learn(
        [Question.about(use.span, use.match.entry) for use in uses],
        [use.label for use in uses],
        [PUBLIC_PASSES] * len(labelled.public) + [OWN_PASSES] * len(labelled.own),
    )
    odds = teacher.answer([Question.about(*one) for one in unlabelled])
    return [
        LabelledUse(*span, share, entry.phrase, entry.topic, exact=True)
        for (span, entry), share in zip(unlabelled, expit(odds.astype(float)), strict=True)
    ]


def main(data: Path, threads: Path, answers: Path) -> None:
    """Write the teacher's labels."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    lexicon, texts = Lexicon.builtin(), read_texts(data, threads)
    training, aside = read_labelled(data, texts, lexicon)
    labelled = (use for part in (*training, *aside) for use in part)
    write_labels(answers, teach(TEACHER, training, list(draw_unlabelled(texts, labelled, lexicon))))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
