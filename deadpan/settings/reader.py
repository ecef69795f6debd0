"""Settings of the second reader."""

from dataclasses import dataclass, fields

from deadpan.errors import DeadpanError
from deadpan.settings.declare import setting


@dataclass(frozen=True)
class SecondReader:
    """A language model that grades the posts which score highest. It is off without `reader`."""

    reader: str | None = setting(
        None,
        "An OpenAI-compatible endpoint, such as http://localhost:8080/v1. The posts that score "
        "highest are sent to it, and its grade decides their flag. Discovery sends it the "
        "examples of likely new phrases.",
        metavar="URL",
    )
    reader_model: str | None = setting(
        None, "The reader's model, where its endpoint serves several.", metavar="NAME"
    )
    reader_key: str | None = setting(None, "The reader's API key.", secret=True)
    reader_budget: int = setting(
        1000,
        "The most calls to the reader: in any 24 hours for `run`, and otherwise in all.",
        metavar="CALLS",
        minimum=0,
    )
    reader_above: float = setting(
        0.5, "The lowest score that is worth a call to the reader.", minimum=0, maximum=1
    )
    reader_parallel: int = setting(
        4, "The most calls to the reader at one time.", minimum=1, maximum=64
    )
    reader_timeout_seconds: float = setting(
        60.0, "How long the reader may take over one answer.", minimum=0.1, maximum=3600
    )
    reader_max_tokens: int = setting(
        1024, "The most tokens in one answer, with any reasoning before it.", minimum=16
    )

    def __post_init__(self) -> None:
        """Python's callers pass through no command line that would check the ranges."""
        for declared in fields(self):
            least, most = declared.metadata["minimum"], declared.metadata["maximum"]
            value = getattr(self, declared.name)
            if least is not None and not least <= value <= (value if most is None else most):
                allowed = f"at least {least}" if most is None else f"from {least} to {most}"
                raise DeadpanError(f"{declared.name} should be {allowed}, not {value}.")
