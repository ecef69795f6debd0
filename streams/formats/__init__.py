"""Turns JSON from any supported platform into posts, notices and rejects."""

from deadpan.settings.reading import Reading
from deadpan.streams.formats.columns import NO_FINDINGS, Findings
from deadpan.streams.formats.feed import Feed
from deadpan.streams.formats.framing import SERVER_SENT, Frame, JsonFrames
from deadpan.streams.formats.limits import NOT_JSON, NOT_UTF8, UnreadableError
from deadpan.streams.formats.parsing import parse_json
from deadpan.streams.formats.rejects import reject_of
from deadpan.streams.formats.shapes import Decoded, decode_value

__all__ = ["Decoded", "decode_frame", "decode_message"]

_DEFAULTS = Reading()


def decode_message(raw: bytes, origin: str) -> list[Decoded]:
    """Decode one Kafka message or one line. It never raises, and keeps no state.

    Authors are left as given: see `authors.pseudonymise`. A keep-alive gives nothing.
    """
    try:
        return decode_value(parse_json(raw), raw, origin, _DEFAULTS)
    except UnreadableError as error:
        reason = str(error)
    if reason in (NOT_JSON, NOT_UTF8):
        frames = list(JsonFrames(Feed.of(raw)))
        if any(frame.fault is None for frame in frames):
            return [each for frame in frames for each in decode_frame(frame, origin, _DEFAULTS)]
        if not frames and SERVER_SENT.match(raw.lstrip().partition(b"\n")[0]):
            return []
    return [reject_of(reason, origin, raw)] if raw.strip() else []


def decode_frame(
    frame: Frame, origin: str, reading: Reading, findings: Findings = NO_FINDINGS
) -> list[Decoded]:
    """Decode one object of a stream."""
    if frame.fault is not None:
        return [reject_of(frame.fault, origin, frame.raw)]
    return decode_value(frame.value, frame.raw, origin, reading, findings)
