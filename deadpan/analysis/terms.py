"""Finds the names, hashtags and terms that posts mention."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

#: Handles are left out: they say who is spoken to, and would name private people.
_NOT_SUBJECTS = re.compile(r"https?://\S+|www\.\S+|@[\w.@]+|\bu/[\w-]+|&\w+;|^>.*", re.MULTILINE)
_NEEDS_CLEANING = ("/", "@", "&", ">", "www.")
_WORD = re.compile(r"\w+")
#: A word, with a hash before it or what ends the sentence before it.
_IN_PLACE = re.compile(r"([.!?:\n\"“(*-]\W{0,8}?)?(#?)(\w+)")
_RUN = re.compile(r"(?<![#\w])[A-Z][a-z]+(?: [A-Z][a-z]+)+")
#: Words that say nothing of a subject: the halves of contractions, chatter, and markers.
_CHATTER = """ain aren couldn didn doesn don hadn hasn haven isn shouldn wasn weren won wouldn dont
    didnt doesnt isnt thats youre theyre ive yeah yes yep nah wow lol lmao haha omg okay just like
    really actually obviously clearly totally sure right good great nice thanks thank got going
    gonna did does doing know think thing things way make said say says guess mean want need let
    sarcasm sarcastic irony ironic amp user url hey hello yay woah ugh oops congrats edit breaking
    update definitely absolutely certainly exactly literally apparently makes"""
_STOP = ENGLISH_STOP_WORDS | set(_CHATTER.split())
_MOST_TERMS = 12_000
_FEWEST_USES = 5
#: A word is a name if it has a capital this often, in the middle of a sentence.
_CAPITALS = 0.7
#: And it must stand there this often, unlike a greeting.
_AMID = 0.25


class Term(NamedTuple):
    """`kind` is name, hashtag or term."""

    text: str
    kind: str


class Vocabulary:
    """`Charlie Hebdo` and `#CharlieHebdo` are one term, as are `Ferguson` and `#ferguson`."""

    def __init__(self, texts: Iterable[str], without: Iterable[str] = ()) -> None:
        """Learn from a sample of posts. It is blind to their scores, so that tests stay fair."""
        uses, hashed, amid = (Counter[str]() for _ in range(3))
        runs = Counter[tuple[str, str]]()
        spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
        stop = _STOP.union(without)
        sample = list(map(_cleaned, texts))
        for text in sample:
            seen = set()
            for opens, hash_sign, word in _IN_PLACE.findall(f".{text}"):
                if len(word) > 2 and (key := word.lower()) not in stop and word[0].isalpha():
                    seen.add(key)
                    if hash_sign:
                        hashed[word] += 1
                    elif not opens:
                        amid[key] += 1
                        spellings[key][word] += 1
            uses.update(seen)
            runs.update(set(_pairs(text)))
        hashtags: dict[str, tuple[str, int]] = {}
        for word, count in hashed.most_common():
            spelling, so_far = hashtags.get(word.lower(), (word, 0))
            hashtags[word.lower()] = spelling, so_far + count
        terms = {}
        for key, count in uses.most_common(_MOST_TERMS):
            capitals = sum(n for word, n in spellings[key].items() if word[0].isupper())
            tag, tagged = hashtags.get(key, ("", 0))
            if count < _FEWEST_USES:
                break
            if capitals >= max(_CAPITALS * amid[key], _AMID * (count - tagged), 3):
                terms[key] = Term(spellings[key].most_common(1)[0][0], "name")
            else:
                terms[key] = Term(f"#{tag}", "hashtag") if tagged > amid[key] else Term(key, "term")
        pairs = [
            pair for pair, count in runs.most_common(_MOST_TERMS // 6) if count >= _FEWEST_USES
        ]
        terms |= {"".join(pair).lower(): Term(" ".join(pair), "name") for pair in pairs}
        self.terms = list(terms.values())
        self._places = {key: place for place, key in enumerate(terms)}
        self._pairs: defaultdict[str, dict[str, int]] = defaultdict(dict)
        places = {pair: self._places["".join(pair).lower()] for pair in pairs}
        for pair, place in places.items():
            self._pairs[pair[0].lower()][" ".join(pair).lower()] = place
        # Two words that mostly go without capitals, such as "high school", are no name.
        mentions = self.mentions(sample).sum(axis=0)
        for pair, place in places.items():
            tagged = hashtags.get("".join(pair).lower(), ("", 0))[1]
            if runs[pair] + tagged < mentions[place] / 2:
                self.terms[place] = Term(" ".join(pair).lower(), "term")

    def mentions(self, texts: Iterable[str]) -> sparse.csr_array:
        """A row for each text, and a column for each term."""
        places, pairs = self._places, self._pairs
        known, firsts = set(places), set(pairs)
        columns, ends = array("i"), array("i", [0])
        for text in texts:
            text = _cleaned(text).lower()
            words = set(_WORD.findall(text))
            found = set(map(places.__getitem__, words & known))
            for first in words & firsts:
                found.update(place for pair, place in pairs[first].items() if pair in text)
            columns.extend(found)
            ends.append(len(columns))
        matrix = np.ones(len(columns), bool), np.asarray(columns), np.asarray(ends)
        return sparse.csr_array(matrix, (len(ends) - 1, len(self.terms)))


def _cleaned(text: str) -> str:
    return _NOT_SUBJECTS.sub(" ", text) if any(map(text.__contains__, _NEEDS_CLEANING)) else text


def _pairs(text: str) -> Iterator[tuple[str, str]]:
    """Two capitalised words that stand together and alone, as in a name and not in a headline."""
    for run in _RUN.findall(text):
        words = [word for word in run.split() if word.lower() not in _STOP]
        if len(words) == 2 and " ".join(words) in run:
            yield words[0], words[1]
