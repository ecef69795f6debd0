"""Whether a newly trained model beats the one that the user has, on their held-out labels."""

from typing import NamedTuple

from tabulate import tabulate

from deadpan.models.evaluation.measures import Figure, Scores, contrast, measure
from deadpan.models.sarcasm.batch import Floats, Integers

_MEASURES = {"auc": "AUC", "average_precision": "Average precision"}
#: Below this AUC, the labels were probably picked for being the model's mistakes.
_CHANCE = 0.55


class Comparison(NamedTuple):
    """Each of `_MEASURES` for the old model and the new, and the paired gain."""

    labels: int
    old: dict[str, Figure]
    new: dict[str, Figure]
    gain: dict[str, Figure]

    @property
    def better(self) -> bool:
        """Whether the new one gains beyond chance on one measure, and loses on neither."""
        gains = [self.gain[name] for name in _MEASURES]
        return all((gain.value or 0) >= 0 for gain in gains) and any(
            (gain.low or 0) > 0 for gain in gains
        )

    def table(self, old_name: str) -> str:
        rows = [
            [
                title,
                *[f"{each[name].value:.3f}" for each in (self.old, self.new)],
                f"{gain.value:+.3f} ({gain.low:+.3f} to {gain.high:+.3f})",
            ]
            for name, title in _MEASURES.items()
            if (gain := self.gain[name])
        ]
        titles = [f"On {self.labels} held-out labels", old_name, "trained", "gain (95% interval)"]
        table = tabulate(rows, titles, "plain", disable_numparse=True)
        if (self.old["auc"].value or 0) < _CHANCE:
            table += (
                f"\n\nOn these labels {old_name} is no better than chance. If they are mostly its "
                "mistakes, this comparison misleads, and the trained model may be worse on your "
                "stream: add posts chosen at random, and train again."
            )
        return table


def compare(labels: Integers, old: Floats, new: Floats) -> Comparison:
    """`labels` has both classes."""
    before, after = Scores(old, 0.5), Scores(new, 0.5)
    first, second = (measure(labels, scores, 0.5) for scores in (before, after))
    return Comparison(len(labels), first, second, contrast(labels, before, after, 0.5))
