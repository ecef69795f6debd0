"""Polarity contrast, after "Polarity Contrast for the Detection of Verbal Irony"."""

from deadpan.models.polarity.contrast import Contrast, Cue, read_contrast
from deadpan.models.polarity.lexicon import Valences, shipped_lexicon

__all__ = ["Contrast", "Cue", "Valences", "read_contrast", "shipped_lexicon"]
