import pytest

from deadpan.models.xphemisms.adoption import fit_to_examples
from deadpan.models.xphemisms.lexicon import Entry, Lexicon
from deadpan.models.xphemisms.tagger import Tagger

LEXICON = Lexicon.builtin()
BENCH = Entry("bench", "firing", "dismiss from a job", 4)
EXAMPLES = [
    "My manager benched me after the merger",
    "Well, they benched Sam on Tuesday",
    "Half of us got benched and the rest got pizza",
]


@pytest.mark.parametrize("contextual", [False, True])
def test_an_accepted_phrase_is_tagged_in_its_own_examples(contextual):
    fitted = fit_to_examples(BENCH, [*EXAMPLES, "> a quoted bench"], LEXICON)
    tagger = Tagger(Lexicon([*LEXICON.entries, fitted]), contextual=contextual)
    assert all("bench" in [tag.phrase for tag in tags] for tags in tagger.tag(EXAMPLES))
    assert not tagger.tag(["We ate our sandwiches on a wooden bench in the park"])[0]
    assert (fitted.meaning, fitted.tone) == (BENCH.meaning, BENCH.tone)


def test_an_entry_that_is_tagged_already_stays_as_it_is():
    coined = Entry("glorp", "firing", "dismiss from a job", 4)
    assert fit_to_examples(coined, ["They glorped him"], LEXICON) == coined
    assert fit_to_examples(BENCH, [], LEXICON) == BENCH
