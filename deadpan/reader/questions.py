"""What is asked of the reader, and how its answer is read."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

T = TypeVar("T")

#: How chat templates' own tokens begin: `<|im_end|>`, `</s>`, `[INST]`. Servers honour them
#: wherever they stand, so a post could otherwise end its turn and speak as the system.
_TEMPLATE_TOKEN = re.compile(r"<(?![3 ])|\[(?=/?[A-Z_]+\])")
_REASONING_ENDS = "</think>"
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)


@dataclass(frozen=True)
class Question(Generic[T]):
    """Instructions are ours alone. Whatever other people wrote goes in `data`."""

    instructions: str
    data: Mapping[str, object]
    #: The answer's JSON Schema: each field's own, by its name.
    fields: Mapping[str, Mapping[str, object]]
    #: Takes what is wanted from the answer, or gives None if it is not there.
    parse: Callable[[str], T | None]

    def messages(self) -> list[dict[str, str]]:
        """The chat, with the data as one JSON object that no text in it can end."""
        data = json.dumps(self.data, ensure_ascii=False)
        data = _TEMPLATE_TOKEN.sub(lambda found: f"\\u{ord(found[0]):04x}", data)
        return [
            {"role": "system", "content": self.instructions},
            {"role": "user", "content": data},
        ]

    def digest(self) -> str:
        """The same for two questions that would be put in the same words."""
        words = json.dumps([self.instructions, self.data])
        return hashlib.blake2b(words.encode(), digest_size=16).hexdigest()

    def response_format(self) -> dict[str, Any]:
        """Holds a server that supports it to an answer of the right shape."""
        schema = {
            "type": "object",
            "properties": self.fields,
            "required": list(self.fields),
            "additionalProperties": False,
        }
        named = {"name": "answer", "strict": True, "schema": schema}
        return {"type": "json_schema", "json_schema": named}

    def read(self, answer: str) -> T | None:
        """Parse an answer, less any reasoning before it and any code fence around it."""
        answer = answer.rpartition(_REASONING_ENDS)[2].strip()
        fenced = _FENCED.fullmatch(answer)
        return self.parse(fenced[1].strip() if fenced else answer)
