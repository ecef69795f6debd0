"""The HTTP API's description in OpenAPI 3.1, made from the shapes that it really uses."""

from functools import cache
from typing import Any, get_args

import msgspec

from deadpan.records import SENTIMENTS, Kind
from deadpan.web import api_shapes as shapes
from deadpan.web.selection import MOST_SEARCHED, RANGES, SHOWS

Schema = dict[str, Any]


def _text(description: str, **more: Any) -> Schema:
    return {"description": description, "schema": {"type": "string", **more}}


_TIME = "ISO 8601, in UTC unless it says otherwise, or epoch milliseconds."
_TIMES = "^([0-9]{4}-[0-9]{2}-[0-9]{2}([T ].+)?|[0-9]{11,})$"
RATES_PARAMETERS = {
    "range": _text("The latest stretch of time. `from` and `to` override it.", enum=list(RANGES)),
    "from": _text(_TIME, pattern=_TIMES, examples=["2024-03-01"]),
    "to": _text(f"Excluded. {_TIME}", pattern=_TIMES, examples=["2024-03-08T12:00Z"]),
    "track": _text("A track's name."),
    "source": _text("Such as `bluesky`."),
    "community": _text("Such as a subreddit."),
    "topic": _text("Only posts with a tag of this topic."),
    "kind": _text("Only posts with a tag of this kind.", enum=list(get_args(Kind))),
    "phrase": _text("Only posts that are tagged with this phrase."),
}
VERDICTS_PARAMETERS = {
    "after": _text("The last answer's `cursor`.", pattern="^([0-9]{1,18}(-[0-9]{1,18})?)?$"),
    "limit": {
        "description": "The most verdicts to give.",
        "schema": {
            "type": "integer",
            "minimum": 1,
            "maximum": shapes.MOST_VERDICTS,
            "default": shapes.DEFAULT_VERDICTS,
        },
    },
    **RATES_PARAMETERS,
    "show": _text("`notable` is flagged, or with an x-phemism.", enum=list(SHOWS), default="all"),
    "sentiment": _text("The sign of `polarity.intended`.", enum=list(SENTIMENTS)),
    "q": _text("A search, in the language of tracks.", maxLength=MOST_SEARCHED),
}
_ERRORS = {
    400: "The request cannot be read, or asks for too much.",
    401: "The token is missing or wrong.",
    403: "Another site's page sent it, or it names another host and no token is set.",
    501: "This process does not have the role that is needed.",
    503: "Try again shortly.",
}
_SCORING_ERRORS = {
    413: f"The body has more than {shapes.MOST_BYTES:,} bytes.",
    415: "The body is not application/json.",
    429: "Too many requests are waiting. Try again after `Retry-After` seconds.",
}


@cache
def document() -> Schema:
    """The whole of it."""
    kinds = (shapes.ScoreRequest, shapes.Scores, shapes.Verdicts, shapes.Rates, shapes.Problem)
    (request, scores, verdicts, rates, problem), components = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )

    def content(schema: Schema) -> Schema:
        return {"content": {"application/json": {"schema": schema}}}

    def operation(
        name: str, summary: str, answer: Schema, query: Schema, errors: dict[int, str]
    ) -> Schema:
        failures = {str(n): {"description": why, **content(problem)} for n, why in errors.items()}
        return {
            "operationId": name,
            "summary": summary,
            "parameters": [{"name": key, "in": "query", **rest} for key, rest in query.items()],
            "responses": {"200": {"description": summary, **content(answer)}, **failures},
        }

    score = operation("score", "Verdicts for texts.", scores, {}, _ERRORS | _SCORING_ERRORS)
    score["requestBody"] = {"required": True, **content(request)}
    stored = "Stored verdicts, oldest first. One that is edited, erased or graded comes again."
    return {
        "openapi": "3.1.0",
        "info": {"title": "Deadpan", "version": "1"},
        "paths": {
            "/api/v1/score": {"post": score},
            "/api/v1/verdicts": {
                "get": operation("verdicts", stored, verdicts, VERDICTS_PARAMETERS, _ERRORS)
            },
            "/api/v1/rates": {
                "get": operation("rates", "The page's figures.", rates, RATES_PARAMETERS, _ERRORS)
            },
        },
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        # A daemon on loopback needs no token unless it was given one.
        "security": [{"token": []}, {}],
    }
