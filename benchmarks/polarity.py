"""The polarity paper's comparison, on SemEval-2015 Task 11: `python benchmarks/polarity.py DATA`.

Tweets scored 0 are left out, and irony hashtags are removed. A polarity of 0 is a miss for either
class.
"""

import gzip
import json
import re
from pathlib import Path
from typing import Any

import click
import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from deadpan.models.polarity import Valences, read_contrast, shipped_lexicon
from deadpan.models.polarity.lexicon import vader_strengths
from deadpan.models.sarcasm import load_model
from deadpan.models.text.preparation import prepare
from deadpan.records import Exchange

IRONY_TAGS = re.compile(r"#(?:sarcas\w*|iron(?:y|ic)\w*|not|notreally|yeahright)\b", re.IGNORECASE)


def read(path: Path) -> list[dict[str, Any]]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def classifiers(texts: list[str], model: str) -> dict[str, list[float]]:
    """Each method's polarity for each text."""
    lexicon = shipped_lexicon()
    evaluative = [term for term, (_, role) in lexicon.terms.items() if role == "evaluative"]
    prepared = [prepare(text) for text in texts]
    unlearned = Valences(evaluative, {})
    plain = [read_contrast(text, unlearned).polarity for text in prepared]
    learned = [read_contrast(text, lexicon).polarity for text in prepared]
    judged = load_model(model).judge([Exchange(text, source="twitter") for text in texts])
    return {
        "always negative": [-1.0] * len(texts),
        "literal": [each.literal for each in plain],
        "divergence": [-each.literal if each.divergence else each.literal for each in plain],
        "dimorphism, as the paper": [-p.literal if p.dimorphism else p.literal for p in plain],
        "  with learned situations": [-p.literal if p.dimorphism else p.literal for p in learned],
        "  reversing only praise": [each.intended for each in learned],
        "learned (the verdicts' intended)": [polarity.intended for _, polarity in judged],
    }


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default="default")
def main(data: Path, model: str) -> None:
    """Print the comparison, what reversal costs on sincere posts, and WordNet-Affect's overlap."""
    rows = [row for row in read(data / "sentiment/semeval2015_t11/train.jsonl.gz") if row["score"]]
    truth = np.sign([row["score"] for row in rows])
    sincere = read(data / "sentiment/goemotions/test.jsonl.gz")
    kind = classifiers([row["text"] for row in sincere if row["label"] == "positive"], model)
    click.echo(f"{len(rows)} tweets, {np.mean(truth < 0):.1%} negative")
    click.echo(f"{'':36}neg R  neg P  pos R  pos P  macro-F1  sincere positives called negative")
    texts = [IRONY_TAGS.sub(" ", row["text"]) for row in rows]
    for name, polarities in classifiers(texts, model).items():
        precision, recall, f1, _ = precision_recall_fscore_support(
            truth, np.sign(polarities), labels=[-1, 1], zero_division=0
        )
        figures = recall[0], precision[0], recall[1], precision[1], f1.mean()
        wronged = np.mean(np.less(kind[name], 0))
        click.echo(f"{name:36}{'  '.join(f'{each:.3f}' for each in figures)}     {wronged:.3f}")

    affect = read(data / "lexicons/wordnet_affect_wn30.jsonl.gz")
    rated = {lemma for row in affect for lemma in row["lemmas"]} & vader_strengths().keys()
    ours = sum(shipped_lexicon().terms[word][1] == "evaluative" for word in rated)
    click.echo(f"Evaluative here: {ours} of the {len(rated)} WordNet-Affect words that VADER rates")


if __name__ == "__main__":
    main()
