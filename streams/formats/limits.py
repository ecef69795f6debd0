"""What a record may not exceed, and the error for one that cannot be read."""

#: A twarc2 page of 500 tweets is about 3 MiB. An array at the top of a file is not one record.
MAX_RECORD_BYTES = 64 * 2**20
#: Reddit's nested threads take five levels for each reply.
MAX_NESTING = 500
#: Parsed, `[]` takes thirty times its bytes. Real records reach the limit on bytes first.
MAX_CONTAINERS = 1_000_000
MAX_VALUES = 4_000_000
#: Posts and notices in one page, thread or document.
MAX_ITEMS = 500_000
#: Reddit allows 40,000 characters and X 25,000.
MAX_TEXT_CHARACTERS = 200_000
#: For ids, authors, communities and sources.
MAX_NAME_CHARACTERS = 512
#: How much of a rejected record is kept as evidence.
KEPT_BYTES = 2**20

TOO_LARGE = f"the record is larger than {MAX_RECORD_BYTES // 2**20} MiB"
TOO_DEEP = f"the record is nested more than {MAX_NESTING} levels deep"
TOO_MANY = f"the record holds more than {MAX_ITEMS:,} items"
TOO_INTRICATE = (
    f"the record holds more than {MAX_CONTAINERS:,} arrays and objects, or {MAX_VALUES:,} values"
)
NOT_JSON = "not valid JSON"
AMBIGUOUS_DATE = (
    "a date may have its day or its month first: "
    "pass --date-order day-first or --date-order month-first"
)
AMBIGUOUS_ZONE = (
    "a time names a zone that is unknown or has several meanings, as CST and IST have: "
    "say which with --time-zone, as in --time-zone Asia/Shanghai"
)
NOT_UTF8 = "not UTF-8: save the file as UTF-8, or name its encoding, as in --encoding cp1252"
#: The reasons that lie in how a whole file was saved, and that a flag puts right.
NEEDS_FLAG = (NOT_UTF8, AMBIGUOUS_DATE, AMBIGUOUS_ZONE)


class UnreadableError(ValueError):
    """A record must be rejected. The message is the reason, and quotes no text of a post."""

    #: The record's source, id and author, if they were read before the fault was met.
    about: tuple[str, str | None, str | None] | None = None
