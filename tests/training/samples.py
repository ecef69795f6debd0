import itertools

from click.testing import CliRunner

from deadpan.cli import cli
from deadpan.models.sarcasm import load_model
from deadpan.records import Exchange

THINGS = ["bus", "printer", "meeting", "lift", "kettle", "website", "ferry", "boiler", "queue"]
TIMES = ["today", "tonight", "again", "on monday", "at noon", "this week", "now", "as usual"]
OPENINGS = {"oh great": True, "just wonderful": True, "i think": False, "it seems": False}
ROWS = [
    {
        "response": f"{opening} the {thing} is late {time}",
        "context": [f"any news of the {thing} {time} {opening[-1]}? #{thing}"],
        "source": "twitter" if thing < "m" else "reddit",
        "label": "SARCASM" if sarcastic else "NOT_SARCASM",
    }
    for (opening, sarcastic), thing, time in itertools.product(OPENINGS.items(), THINGS, TIMES)
]
UNSEEN = [Exchange("oh great the tram is late"), Exchange("i think the tram is late")]


def train(*arguments):
    return CliRunner().invoke(cli, ["train", *map(str, arguments)], catch_exceptions=False)


def assert_learned(folder):
    (sarcastic, _), (sincere, _) = load_model(str(folder)).judge(UNSEEN, every_member=True)
    assert sincere.score < 0.5 < sarcastic.score
    return {name for name, score in sarcastic.members.items() if score > sincere.members[name]}
