"""How well x-phemisms are tagged: `python benchmarks/xphemism_tags.py COMMAND DATA`."""

import csv
import json
import subprocess
import sys
import tempfile
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import msgspec
import numpy as np
from sklearn.metrics import f1_score

from deadpan.models.text.spans import Span
from deadpan.models.text.tokens import Tokens
from deadpan.models.training.xphemisms import sense
from deadpan.models.training.xphemisms.data import is_judged, read_corpus, read_rows, read_texts
from deadpan.models.training.xphemisms.examples import LabelledUse, read_marked
from deadpan.models.training.xphemisms.uses import bare, find_uses, read_labelled
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.models.xphemisms.matcher import Matcher
from deadpan.models.xphemisms.reading import CloseReader
from deadpan.models.xphemisms.sense import SenseModel
from deadpan.models.xphemisms.tagger import Tagger
from deadpan.records import Post, Verdict, Xphemism
from deadpan.streams.replay.ordering import read_ordered

JUDGED_FILE = Path(__file__).with_name("xphemism_tags_judged.csv")
READ_FILE = JUDGED_FILE.with_name("xphemism_tags_read.csv")
THREADS = (
    "reddit_2021_college",
    "reddit_2006q1",
    "reddit_2011_5subs",
    "twitter_rumoureval2017/time_order.jsonl.gz",
)
TAGS_PER_TOPIC = 40
LEAST_TAGS = 25
POSTS_PER_SOURCE = 500
#: The first posts of each source were read while the lexicon was written, so recall skips them.
POSTS_SEEN = 1000
LONGEST_POST = 400

with_data = click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
with_threads = click.argument(
    "threads", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)


@click.group()
def main() -> None:
    """Measure the tagger on the public sets in the folder DATA."""


def overlaps(tag: Xphemism, term: LabelledUse | Span) -> bool:
    return tag.start < term.end and term.start < tag.end


def report(name: str, examples: Sequence[LabelledUse], tags: Sequence[Sequence[Xphemism]]) -> None:
    """A euphemism or neutral tag on the marked term counts as yes."""
    answers = [
        any(tag.kind != "dysphemism" and overlaps(tag, example) for tag in own)
        for example, own in zip(examples, tags, strict=True)
    ]
    report_answers(name, examples, answers)


def report_answers(name: str, examples: Sequence[LabelledUse], given: Sequence[bool]) -> None:
    """Macro-F1 with a 95% bootstrap interval."""
    labels, answers = np.array([bool(example.label) for example in examples]), np.array(given)
    draws = np.random.default_rng(0).integers(len(labels), size=(300, len(labels)))
    scores = [f1_score(labels[draw], answers[draw], average="macro") for draw in draws]
    low, high = np.percentile(scores, [2.5, 97.5])
    click.echo(
        f"{name}: macro-F1 {f1_score(labels, answers, average='macro'):.3f} "
        f"({low:.2f} to {high:.2f}), precision {labels[answers].mean():.2f}, "
        f"recall {answers[labels].mean():.2f}, {len(labels)} rows"
    )


def replay(examples: Sequence[LabelledUse]) -> list[list[Xphemism]]:
    """Each example's tags, as `deadpan replay` gives them."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "posts.jsonl"
        rows = ({"id": str(row), "text": one.text} for row, one in enumerate(examples))
        path.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
        command = [sys.executable, "-m", "deadpan", "replay", str(path)]
        output = subprocess.run(command, check=True, capture_output=True).stdout
    verdicts = {one.id: one for one in msgspec.json.Decoder(Verdict).decode_lines(output)}
    return [_realigned(one, verdicts[str(row)]) for row, one in enumerate(examples)]


def _realigned(example: LabelledUse, verdict: Verdict) -> list[Xphemism]:
    """Offsets are into the verdict's text, from which decoding may have taken characters."""
    term = example.text[example.start : example.end]
    places = [at for at in range(len(verdict.text)) if verdict.text.startswith(term, at)]
    shift = min((example.start - at for at in places), key=abs, default=0)
    return [
        msgspec.structs.replace(tag, start=tag.start + shift, end=tag.end + shift)
        for tag in verdict.xphemisms
    ]


def marked(data: Path, name: str) -> list[LabelledUse]:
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


@main.command()
@with_data
def figlang(data: Path) -> None:
    """FigLang's test split with and without the encoder, and with and without entries' rules."""
    examples = marked(data, "figlang2022.test")
    for name, tagger in taggers(Lexicon.builtin()):
        report(name, examples, tagger.tag([one.text for one in examples]))


def taggers(full: Lexicon) -> Iterator[tuple[str, Tagger]]:
    for name, lexicon in (("Full", full), ("Bare", Lexicon(map(bare, full.entries)))):
        yield f"{name} entries", Tagger(lexicon)
        yield f"{name} entries, fast", Tagger(lexicon, contextual=False)


@main.command()
@with_data
@with_threads
def development(data: Path, threads: Path) -> None:
    """Macro-F1 on the labelled uses that are kept aside from training, to choose settings by."""
    full = Lexicon.builtin()
    _, aside = read_labelled(data, read_texts(data, threads), full)
    for source, uses in aside._asdict().items():
        examples = [LabelledUse(*use.span, use.label, use.match.entry.phrase) for use in uses]
        for name, tagger in taggers(full):
            found = zip(uses, tagger.tag([one.text for one in examples]), strict=True)
            answers = [
                any(tag.topic == use.match.entry.topic and overlaps(tag, use.span) for tag in tags)
                for use, tags in found
            ]
            report_answers(f"{name}, {source} labels", examples, answers)


@main.command("held-out")
@with_data
@with_threads
def held_out(data: Path, threads: Path) -> None:
    """FigLang's test split, each phrase a bare entry that the models have seen no use of.

    Trains both models afresh without any of FigLang's phrases, which needs the `train` extra.
    """
    full, examples = Lexicon.builtin(), marked(data, "figlang2022.test")
    public = marked(data, "figlang2022.train")
    hidden = {use.match.entry.phrase for use in find_uses(public + examples, full)}
    rest = Lexicon(entry for entry in full.entries if entry.phrase not in hidden)
    arrays, patch = sense.train(data, threads, rest)
    tagger = Tagger(Lexicon(map(bare, full.entries)), SenseModel(arrays), CloseReader(patch))
    report("Bare entries, held out of training", examples, tagger.tag([e.text for e in examples]))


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


def read_posts(data: Path, name: str) -> list[Post]:
    posts = read_ordered([data / "threads" / name])
    return [post for post in posts if isinstance(post, Post) and not post.status]


def judged_half(data: Path, name: str) -> list[Post]:
    """The posts that are never labelled for training, or tuned on."""
    return [post for post in read_posts(data, name) if is_judged(post.id)]


def soft_and_harsh(posts: Sequence[Post]) -> list[tuple[Post, Xphemism]]:
    tags = Tagger(Lexicon.builtin()).tag([post.text for post in posts])
    found = ((post, tag) for post, own in zip(posts, tags, strict=True) for tag in own)
    return [(post, tag) for post, tag in found if tag.kind != "neutral"]


def read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@main.command()
@with_data
def precision(data: Path) -> None:
    """The share of right soft and harsh tags on the college threads, by topic.

    Prints the drawn tags that are not judged yet.
    """
    judged = {
        (row["post"], int(row["start"]), row["phrase"], row["topic"]): row["right"] == "1"
        for row in read_csv(JUDGED_FILE)
    }
    found = soft_and_harsh(judged_half(data, THREADS[0]))
    # By checksum, so that a change to the tagger keeps most of the sample.
    found.sort(key=lambda pair: zlib.crc32(f"sample {pair[0].id} {pair[1].start}".encode()))
    by_topic = defaultdict(list)
    for post, tag in found:
        by_topic[tag.topic].append((post, tag))
    for topic, pairs in sorted(by_topic.items()):
        if len(pairs) < LEAST_TAGS:
            continue
        marks = []
        for post, tag in pairs[:TAGS_PER_TOPIC]:
            if (key := (post.id, tag.start, tag.phrase, topic)) in judged:
                marks.append(judged[key])
            else:
                before, after = post.text[: tag.start][-80:], post.text[tag.end :][:50]
                click.echo(f"{json.dumps(key)} {f'{before}[{tag.text}]{after}'!r}")
        click.echo(f"{topic}: {sum(marks)} of {len(marks)} judged are right; {len(pairs)} tags")


@main.command()
@with_data
def recall(data: Path) -> None:
    """The share of the soft and harsh phrases in 2,000 posts that get a soft or harsh tag."""
    posts = []
    for name in THREADS:
        short = [post for post in judged_half(data, name) if len(post.text) <= LONGEST_POST]
        short.sort(key=lambda post: zlib.crc32(f"recall {post.id}".encode()))
        posts += short[POSTS_SEEN : POSTS_SEEN + POSTS_PER_SOURCE]
    phrases, found = read_csv(READ_FILE), soft_and_harsh(posts)
    hits = sum(
        any(
            post.id == row["post"] and tag.start < int(row["end"]) and int(row["start"]) < tag.end
            for post, tag in found
        )
        for row in phrases
    )
    click.echo(
        f"{hits} of {len(phrases)} phrases in {len(posts)} posts, which have {len(found)} tags"
    )


@main.command()
@with_data
def cost(data: Path) -> None:
    """CPU milliseconds a post, once the entries that the posts use are compiled."""
    for name in THREADS:
        texts = [post.text for post in judged_half(data, name)[:5000]]
        for contextual in (False, True):
            tagger = Tagger(Lexicon.builtin(), contextual=contextual)
            tagger.tag(texts)
            started = time.process_time()
            for start in range(0, len(texts), 256):
                tagger.tag(texts[start : start + 256])
            spent = (time.process_time() - started) / len(texts) * 1000
            click.echo(f"{name}, {'default' if contextual else 'fast'}: {spent:.3f} ms")


if __name__ == "__main__":
    main()
