"""Compares the tone methods: `python benchmarks/xphemism_tone.py DATA [NRC_FILE]...`.

Every method rates each phrase from the same examples, drawn from the corpus. The learned one is
never fitted on the phrase that it rates, in any topic.
"""

import random
import zlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import click
from scipy.stats import spearmanr
from sklearn.metrics import f1_score, roc_auc_score

from deadpan.models.text.tokens import Tokens, words_of
from deadpan.models.tone import METHODS
from deadpan.models.tone.learned import Phrase, ToneModel, load_contexts, mean_context
from deadpan.models.tone.lexicons import Lexicons, load_lexicons
from deadpan.models.tone.rating import rate_tone
from deadpan.models.tone.sentiment import LABELS, load_sentiment_model
from deadpan.models.training.tone import EXAMPLES_PER_ENTRY, gather_uses
from deadpan.models.training.xphemisms.data import read_corpus, read_rows
from deadpan.models.xphemisms.entry import kind_of
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.models.xphemisms.matcher import Matcher

FOLDS = 10
BACKGROUND_SENTENCES = 200
PAPER_TOPICS = {"prostitute": "sex work"}
#: For human-rated words, which have no topic.
NO_TOPIC = "none"


class Item(NamedTuple):
    phrase: str
    topic: str
    examples: Sequence[str]
    gold: str | float


def fold_of(phrase: str) -> int:
    return zlib.crc32(f"tone {' '.join(words_of(phrase))}".encode()) % FOLDS


def learned_tones(items: Sequence[Item], lexicon: Lexicon) -> dict[Item, float]:
    contexts, tones = load_contexts(), {}
    for fold in range(FOLDS):
        held_out = [item for item in items if fold_of(item.phrase) == fold]
        known = [
            entry
            for entry in lexicon.entries
            if all(fold_of(wording) != fold for wording in (entry.phrase, *entry.forms))
        ]
        phrases = [Phrase(i.phrase, i.topic, mean_context(i.phrase, i.examples)) for i in held_out]
        tones.update(zip(held_out, ToneModel(known, contexts).rate(phrases), strict=True))
    return tones


def read_sets(
    data: Path, lexicon: Lexicon, uses: dict[tuple[str, str], list[str]]
) -> dict[str, list[Item]]:
    def examples(phrase: str, topic: str) -> tuple[str, ...]:
        return tuple(uses.get((phrase, topic), [])[:EXAMPLES_PER_ENTRY])

    def rated(name: str, column: str) -> list[Item]:
        rows = read_rows(data / "euphemism" / f"{name}.jsonl.gz")
        return [Item(row["term"], NO_TOPIC, (), float(row[column])) for row in rows]

    # The paper inflects its phrases, and one must be held out under the name that it has here.
    matcher, paper = Matcher(lexicon.entries), []
    for row in read_rows(data / "euphemism" / "felt_riloff_2020_examples.jsonl.gz"):
        if row["label"]:
            tokens, topic = Tokens(row["phrase"]), row["topic"].lower()
            whole = [m for m in matcher.find(tokens) if m.last - m.first == len(tokens.words)]
            phrase = whole[0].entry.phrase if whole else row["phrase"]
            topic = PAPER_TOPICS.get(topic, topic)
            paper.append(Item(phrase, topic, examples(phrase, topic), row["label"]))
    return {
        "lexicon": [
            Item(e.phrase, e.topic, examples(e.phrase, e.topic), e.kind) for e in lexicon.entries
        ],
        "paper": paper,
        "abusive": rated("wiegand_abusive_base", "abusive"),
        "severity": rated("surge_profanity_severity", "severity"),
        "formality": rated("pavlick_formality_subset", "formality"),
    }


def measure(name: str, items: Sequence[Item], tones: Sequence[float]) -> str:
    gold = [item.gold for item in items]
    if isinstance(gold[0], str):
        kinds = list(map(kind_of, tones))
        return f"{f1_score(gold, kinds, labels=sorted(set(gold)), average='macro'):.3f}"
    if len(set(tones)) == 1:
        return "-"
    if name == "abusive":
        return f"{roc_auc_score(gold, [-tone for tone in tones]):.2f}"
    return f"{spearmanr(gold, tones).statistic * (-1 if name == 'severity' else 1):.2f}"


def compare(
    data: Path, lexicons: Lexicons, lexicon: Lexicon, uses: dict[tuple[str, str], list[str]]
) -> None:
    by_topic = defaultdict(list)
    for (_, topic), excerpts in uses.items():
        by_topic[topic] += excerpts
    backgrounds = {
        topic: random.Random(0).sample(excerpts, min(len(excerpts), BACKGROUND_SENTENCES))
        for topic, excerpts in by_topic.items()
    }
    sets = read_sets(data, lexicon, uses)
    learned = learned_tones([item for items in sets.values() for item in items], lexicon)

    def tone(item: Item, method: str) -> float:
        if method == "learned":
            return learned[item]
        background = backgrounds.get(item.topic, ())
        return rate_tone(*item[:3], method=method, background=background, lexicons=lexicons)

    click.echo("| method | " + " | ".join(f"{k} ({len(v)})" for k, v in sets.items()) + " |")
    for method in METHODS:
        if method not in ("arousal", "dominance") or method in lexicons:
            scores = [measure(k, v, [tone(item, method) for item in v]) for k, v in sets.items()]
            click.echo(f"| {method} | {' | '.join(scores)} |")


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("nrc_files", nargs=-1, type=click.Path(path_type=Path))
def main(data: Path, nrc_files: tuple[Path, ...]) -> None:
    """Macro-F1 on kinds, AUC on abusiveness, and Spearman's correlation on the ratings."""
    rows = read_rows(data / "sentiment" / "goemotions" / "dev.jsonl.gz")
    texts, labels = zip(
        *((r["text"], r["label"]) for r in rows if r["label"] in LABELS), strict=True
    )
    answers = [LABELS[best] for best in load_sentiment_model().probabilities(texts).argmax(axis=1)]
    click.echo(
        f"Sentence polarity, GoEmotions dev: {f1_score(labels, answers, average='macro'):.2f}"
    )
    lexicon = Lexicon.builtin()
    uses = gather_uses((text for _, text in read_corpus(data)), lexicon)
    compare(data, load_lexicons(nrc_files), lexicon, uses)


if __name__ == "__main__":
    main()
