"""The few classes of words that slots and frames are written in."""

from deadpan.models.text.inflection import noun_forms, verb_forms


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


POSSESSIVES = _words("my your his her its our their ur one's someone's")
# "It's" is left out, since it is so often written for "its".
_CONTRACTIONS = _words("he's she's that's there's here's what's who's let's")
REFLEXIVES = _words(
    "myself yourself himself herself itself ourselves yourselves themselves themself oneself "
    "urself yoself theirselves"
)
DETERMINERS = _words(
    "a an the this that these those some any all every each another many several both no half "
    "two three four five six seven eight nine ten twenty thirty forty fifty hundreds thousands"
)
OBJECTS = _words(
    "me you u him her us them em ya someone somebody anyone anybody everyone everybody people"
)
THINGS = _words("it this that something anything everything things stuff them")
PARTICLES = _words("off out up down away over in on go around back")
PREPOSITIONS = _words("of to for from with by at in on into about as over through after before")
CONJUNCTIONS = _words("and or but because so if when while then than since until")
BE = frozenset(verb_forms("be") + verb_forms("get")) | _words("im hes shes youre theyre")
#: What may stand between a phrase and the word that a frame asks for on its left.
ADVERBS = _words(
    "just really very so too also all both not never ever recently finally already still actually "
    "pretty quite totally completely super a bit little kinda almost immediately eventually then "
    "basically literally probably now always simply sadly unfortunately suddenly fucking extremely"
)
_PEOPLE = """
    person man woman guy girl boy kid child baby lady dude folk friend buddy mom mum mother dad
    father parent brother sister son daughter wife husband spouse partner boyfriend girlfriend bf
    gf ex fiance grandma grandpa grandmother grandfather grandparent granny nana aunt uncle cousin
    niece nephew neighbor neighbour roommate relative family employee worker coworker colleague
    staff boss manager supervisor ceo coach teacher professor student officer cop soldier veteran
    patient victim customer citizen resident american adult teen teenager youth individual member
    civilian president senator driver player population
"""
PEOPLE = (
    frozenset(form for word in _PEOPLE.split() for form in noun_forms(word))
    | OBJECTS
    | _words("i he she we they who i'm he's she's we're they're you're i've i'd i'll")
)

#: The names that frames may use, besides END, NAME and NUMBER.
CLASSES = {
    "BE": BE,
    "MY": POSSESSIVES,
    "PERSON": PEOPLE,
    "PREPOSITION": PREPOSITIONS,
    "SELF": REFLEXIVES,
    "THE": DETERMINERS,
}


def is_possessive(word: str) -> bool:
    """Whether a word can fill the slot "one's"."""
    return word in POSSESSIVES or (word.endswith("'s") and word not in _CONTRACTIONS)
