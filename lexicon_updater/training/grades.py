"""What is known of a problem's pairs: from what was hidden or planted, and from grading."""

import csv
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

from deadpan.lexicon_updater.training.simulation import COINED, REPORTED_TOPICS, Problem

GRADES_FILE = Path(__file__).with_name("grades.csv")
WRONG, PLAIN, XPHEMISM = "wrong", "plain", "x-phemism"
#: A made-up phrase under another topic than its own.
MISPLACED = "misplaced"

#: By corpus, topic and phrase.
Grades = dict[tuple[str, str, str], str]


def read_grades(path: Path = GRADES_FILE) -> Grades:
    """A file of grades."""
    with path.open(encoding="utf-8", newline="") as file:
        return {(r["corpus"], r["topic"], r["phrase"]): r["grade"] for r in csv.DictReader(file)}


def mistakes(grades: Grades, without: str | None = None) -> set[tuple[str, str]]:
    """The phrases, each with its topic, that were wrong in every corpus that had them."""
    kept = [(key[2], key[1], grade) for key, grade in grades.items() if key[0] != without]
    right = {(phrase, topic) for phrase, topic, grade in kept if grade != WRONG}
    return {(phrase, topic) for phrase, topic, _ in kept} - right


@cache
def _grades() -> dict[str, dict[str, dict[str, str]]]:
    """By phrase, topic and corpus."""
    grades: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for (corpus, topic, phrase), grade in read_grades().items():
        grades[phrase][topic][corpus] = grade
    return dict(grades)


def grade_pairs(problem: Problem) -> dict[tuple[int, int], str]:
    """By phrase and topic. The topics that are kept for the benchmarks get only made-up phrases.

    A phrase that was not graded in this corpus has its commonest grade in the others.
    """
    topics, grades = problem.measurer.seeds.topics, {}
    for phrase, (spelling, *_) in enumerate(problem.measurer.phrases.spellings):
        for topic, given in _grades().get(spelling, {}).items():
            if topic in topics:
                [(commonest, _count)] = Counter(given.values()).most_common(1)
                grades[phrase, topics.index(topic)] = given.get(problem.corpus, commonest)
    for (phrase, column), entry in problem.answers.items():
        if entry.origin == COINED:
            grades |= {(phrase, other): MISPLACED for other in range(len(topics))}
            grades[phrase, column] = COINED
        elif entry.topic not in REPORTED_TOPICS:
            grades[phrase, column] = PLAIN if entry.kind == "neutral" else XPHEMISM
    return grades
