"""Has a second reader label a sample."""

from deadpan.analysis import samples
from deadpan.analysis.samples import Labeller, Sample
from deadpan.errors import DeadpanError
from deadpan.reader.grading import Candidate, Grader
from deadpan.reader.rubric import SARCASTIC
from deadpan.settings.reader import SecondReader
from deadpan.store import Store

_AT_ONCE = 32


def label_by_reader(store: Store, sample: Sample, settings: SecondReader) -> str:
    """Go on from where the last run stopped, and return an account of it.

    Posts go in the sample's order, whatever their scores, so a budget that runs out leaves a fair
    sample. The reader is shown no marker, so a post that its author marked is sarcastic unasked.
    """
    labeller = Labeller(settings.reader_model or "unnamed", "reader")
    done = samples.labels_of(store, sample.number).get(labeller, {})
    waiting = [item for item in sample.items if item.item not in done]
    grader, added = Grader(settings), 0
    while waiting and (room := min(_AT_ONCE, grader.budget.left)) > 0:
        passages = samples.passages(store, waiting[:room])
        del waiting[:room]
        marked = {k for k, p in passages.items() if p.verdict.sarcasm and p.verdict.sarcasm.marker}
        asked = [item for item in passages if item not in marked]
        texts = [(passages[item].verdict.text, passages[item].context) for item in asked]
        grades = grader.grade(
            [Candidate(1.0, text, next(filter(None, above[::-1]), None)) for text, above in texts]
        )
        if asked and not grades and (failure := grader.caller.last_failure):
            raise DeadpanError(
                f"The reader stopped after {len(done) + added} labels, which are kept. "
                f"{failure.reason} The same command goes on from there."
            )
        labels: samples.Labels = {asked[n]: grade >= SARCASTIC for n, grade in grades.items()}
        samples.add_labels(store, sample.number, {labeller: labels | dict.fromkeys(marked, True)})
        added += len(labels) + len(marked)
    account = (
        f"The reader has labelled {len(done) + added} of {len(sample.items)} posts, "
        f"with {grader.caller.calls} calls this time."
    )
    return account + " Run the same command again for the rest." * bool(waiting or grader.missed)
