"""Holds the shipped weights to stored verdicts. Run this file to store new ones."""

import json
from pathlib import Path

import numpy as np
import pytest

from deadpan.models.sarcasm import load_model
from deadpan.records import Exchange
from deadpan.settings.scoring import SHIPPED_NAMES

BASELINE = Path(__file__).with_name("baseline.json")
POSTS = [
    Exchange("Oh lovely, the lift is broken again."),
    Exchange("Oh lovely, the roses are out again."),
    Exchange("What a surprise.", "The minister has denied everything."),
    Exchange("What a surprise!", "We flew your sister over for your birthday."),
    Exchange("Yes, because landlords are famously generous people", "Rents will fall on their own"),
    Exchange("Rents won't fall unless we build more homes.", "Rents will fall on their own"),
    Exchange("Thank you, that's helpful!", "Try turning off the proxy.", "My build fails"),
    Exchange("Yeah", "Is the shop still open?"),
    Exchange("So sorry for your loss 💔"),
    Exchange("love that for us 🙃", "They moved the deadline up to Friday"),
    Exchange("You are an idiot and you have not read the report."),
    Exchange("The 14 bus stops outside the museum."),
    Exchange("GREAT JOB EVERYONE, the site has been down for SIX hours"),
    Exchange("I compared the three plans last night. " * 12 + "Truly a golden age for customers."),
]


def verdicts(name):
    return [
        [sarcasm.score, polarity.intended] for sarcasm, polarity in load_model(name).judge(POSTS)
    ]


@pytest.mark.parametrize("name", SHIPPED_NAMES)
def test_the_shipped_weights_give_the_stored_verdicts(name):
    stored = np.array(json.loads(BASELINE.read_text())[name])
    # Processors round differently, and eight-bit activations magnify that.
    assert np.array(verdicts(name)) == pytest.approx(stored, abs=0.03)


if __name__ == "__main__":
    BASELINE.write_text(json.dumps({name: verdicts(name) for name in SHIPPED_NAMES}) + "\n")
