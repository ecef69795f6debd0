"""How well x-phemisms are tagged: `python benchmarks/xphemism_tags.py COMMAND DATA`."""

import csv
import json
import subprocess
import sys
import tempfile
import time
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import msgspec
import numpy as np
from sklearn.metrics import f1_score

from deadpan.models.text.tokens import Tokens
from deadpan.models.training.xphemisms import sense
from deadpan.models.training.xphemisms.data import read_corpus, read_rows
from deadpan.models.training.xphemisms.examples import Example, read_marked
from deadpan.models.xphemisms.lexicon import Entry, Lexicon
from deadpan.models.xphemisms.matcher import Matcher
from deadpan.models.xphemisms.sense import SenseModel
from deadpan.models.xphemisms.tagger import Tagger
from deadpan.records import Post, Verdict, Xphemism
from deadpan.streams.replay.ordering import read_ordered

JUDGED_FILE = Path(__file__).with_name("xphemism_tags_judged.csv")
THREADS = (
    "reddit_2021_college",
    "reddit_2006q1",
    "reddit_2011_5subs",
    "twitter_rumoureval2017/time_order.jsonl.gz",
)
TAGS_PER_SOURCE = 50
FOLDS = 5

with_data = click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))


@click.group()
def main() -> None:
    """Measure the tagger on the public sets in the folder DATA."""


def says_yes(example: Example, tags: Sequence[Xphemism]) -> bool:
    """A euphemism or neutral tag on the marked term."""
    return any(
        tag.kind != "dysphemism" and tag.start < example.end and example.start < tag.end
        for tag in tags
    )


def report(name: str, examples: Sequence[Example], tags: Sequence[Sequence[Xphemism]]) -> None:
    """Macro-F1 with a 95% bootstrap interval."""
    labels = np.array([example.label for example in examples])
    answers = np.array(list(map(says_yes, examples, tags)))
    draws = np.random.default_rng(0).integers(len(labels), size=(300, len(labels)))
    scores = [f1_score(labels[draw], answers[draw], average="macro") for draw in draws]
    low, high = np.percentile(scores, [2.5, 97.5])
    click.echo(
        f"{name}: macro-F1 {f1_score(labels, answers, average='macro'):.3f} "
        f"({low:.2f} to {high:.2f}), precision {labels[answers].mean():.2f}, "
        f"recall {answers[labels].mean():.2f}, {len(labels)} rows"
    )


def replay(examples: Sequence[Example]) -> list[list[Xphemism]]:
    """Each example's tags, as `deadpan replay` gives them."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "posts.jsonl"
        rows = ({"id": str(row), "text": one.text} for row, one in enumerate(examples))
        path.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
        command = [sys.executable, "-m", "deadpan", "replay", "--model", "fast", str(path)]
        output = subprocess.run(command, check=True, capture_output=True).stdout
    verdicts = {one.id: one for one in msgspec.json.Decoder(Verdict).decode_lines(output)}
    return [_realigned(one, verdicts[str(row)]) for row, one in enumerate(examples)]


def _realigned(example: Example, verdict: Verdict) -> list[Xphemism]:
    """Offsets are into the verdict's text, from which decoding may have taken characters."""
    term = example.text[example.start : example.end]
    places = [at for at in range(len(verdict.text)) if verdict.text.startswith(term, at)]
    shift = min((example.start - at for at in places), key=abs, default=0)
    return [
        msgspec.structs.replace(tag, start=tag.start + shift, end=tag.end + shift)
        for tag in verdict.xphemisms
    ]


def marked(data: Path, name: str) -> list[Example]:
    return list(read_marked(data / "euphemism" / f"{name}.jsonl.gz"))


@main.command()
@with_data
def public(data: Path) -> None:
    """FigLang 2022's test split and JointEDI, through `deadpan replay`."""
    figlang, joint = marked(data, "figlang2022.test"), marked(data, "jointedi_extra")
    tags = replay(figlang + joint)
    report("FigLang 2022 test", figlang, tags[: len(figlang)])
    report("JointEDI", joint, tags[len(figlang) :])
    rows = read_rows(data / "euphemism" / "jointedi_extra.jsonl.gz")
    weapons = {row["pet"].lower() for row in rows if row["category"] == "weapon"}
    rest = [
        pair
        for pair in zip(joint, tags[len(figlang) :], strict=True)
        if pair[0].term not in weapons
    ]
    report("JointEDI without its weapon terms", *zip(*rest, strict=True))


@main.command("held-out")
@with_data
def held_out(data: Path) -> None:
    """FigLang's test split, each phrase tagged by a model that saw no labelled use of it."""
    lexicon, examples = Lexicon.builtin(), marked(data, "figlang2022.test")
    cases = list(sense.gather_cases(sense.read_training_examples(data), lexicon))

    def fold_of(name: str) -> int:
        return zlib.crc32(name.encode()) % FOLDS

    tags: list[list[Xphemism]] = [[] for _ in examples]
    for fold in range(FOLDS):
        seen = [case for case in cases if fold_of(case.evidence.owners[-1]) != fold]
        tagger = Tagger(lexicon, SenseModel(sense.fit(seen)))
        unseen = {(e.phrase, e.topic) for e in lexicon.entries if fold_of("|".join(e.key)) == fold}
        for kept, found in zip(tags, tagger.tag([one.text for one in examples]), strict=True):
            kept += [tag for tag in found if (tag.phrase, tag.topic) in unseen]
    report("Phrases held out of training", examples, tags)
    bare = Lexicon(Entry(e.phrase, e.topic, e.meaning, e.tone) for e in lexicon.entries)
    report("Every entry bare", examples, Tagger(bare).tag([one.text for one in examples]))


@main.command()
@with_data
def coverage(data: Path) -> None:
    """How much of other people's lists the lexicon has, and how much of it the corpus has."""
    lexicon, folder = Lexicon.builtin(), data / "euphemism"
    matcher = Matcher(lexicon.entries)
    click.echo(f"{len(lexicon)} entries in {len(lexicon.topics)} topics")
    click.echo(dict(Counter(entry.kind for entry in lexicon.entries)))
    for name, group, term in (
        ("gavidia2022_pet_list", "type", "euphemism"),
        ("felt_riloff_2020_examples", "phrase", "phrase"),
    ):
        rows = list(read_rows(folder / f"{name}.jsonl.gz"))
        covered = {row[group] for row in rows if matcher.find(Tokens(row[term]))}
        click.echo(f"{name}: {len(covered)} of {len({row[group] for row in rows})}")
    used = {m.entry.key for _, text in read_corpus(data) for m in matcher.find(Tokens(text))}
    click.echo(f"Entries with a match in the corpus: {len(used)}")


def judged_half(path: Path) -> list[Post]:
    """The posts with an odd checksum. Only the others were read while the tagger was tuned."""
    posts = (post for post in read_ordered([path]) if isinstance(post, Post) and not post.status)
    return [post for post in posts if zlib.crc32(post.id.encode()) % 2]


def draw_tags(data: Path) -> Iterator[tuple[Post, Xphemism]]:
    tagger = Tagger(Lexicon.builtin())
    for name in THREADS:
        posts = judged_half(data / "threads" / name)
        started = time.process_time()
        tags = tagger.tag([post.text for post in posts])
        cost = (time.process_time() - started) / len(posts) * 1000
        click.echo(f"{name}: {cost:.3f} ms and {sum(map(len, tags)) / len(posts):.2f} tags a post")
        found = [(post, tag) for post, own in zip(posts, tags, strict=True) for tag in own]
        # By checksum, so that a change to the lexicon keeps most of the sample.
        found.sort(key=lambda pair: zlib.crc32(f"{pair[0].id} {pair[1].start}".encode()))
        yield from found[:TAGS_PER_SOURCE]


@main.command()
@with_data
def threads(data: Path) -> None:
    """The share of right tags in a sample from real threads. Prints those not yet judged."""
    with JUDGED_FILE.open(encoding="utf-8", newline="") as file:
        judged = {
            (row["post"], int(row["start"]), row["phrase"]): row["right"] == "1"
            for row in csv.DictReader(file)
        }
    marks = []
    for post, tag in draw_tags(data):
        if (key := (post.id, tag.start, tag.phrase)) in judged:
            marks.append(judged[key])
        else:
            before, after = post.text[: tag.start][-70:], post.text[tag.end :][:50]
            click.echo(f"{json.dumps(key)} {tag.meaning}: {f'{before}[{tag.text}]{after}'!r}")
    click.echo(f"{sum(marks)} of {len(marks)} judged tags are right (model-labelled)")


if __name__ == "__main__":
    main()
