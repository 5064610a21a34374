"""Read a large JSON file a record at a time.

The json module parses each record, so a file means the same as when it is parsed whole. ijson would
garble halves of characters, keep the last of two equal keys, and fill the memory on deep nesting.
"""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from primschema._shared.decoding import unique_keys
from primschema.errors import PrimError

_DECODER = json.JSONDecoder(object_pairs_hook=unique_keys)
_NEXT_MARK = re.compile(r"[^ \t\r\n]")
_AFTER_A_VALUE = re.compile(r"[ \t\r\n,:\]}]")


class JsonStream:
    """A cursor in a document. Read each value by one of `value`, `elements` and `members`."""

    def __init__(self, chunks: Iterator[bytes], origin: str) -> None:
        first = next(chunks, b"")
        self._texts = codecs.iterdecode(chain([first], chunks), json.detect_encoding(first))
        self._origin = origin
        self._text, self._at = "", 0
        self._lines_before = self._characters_before = 0

    def peek(self) -> str:
        """The next character that is not white space. It is empty at the end of the file."""
        while not (mark := _NEXT_MARK.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = mark.start()
        return mark[0]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if not self._read_more():
                    raise self._invalid(error.msg, error.pos) from None
            except (ValueError, RecursionError) as error:
                raise self._invalid(str(error), self._at) from None
            else:
                # A number may go on in the next chunk.
                if _AFTER_A_VALUE.match(self._text, end) or not self._read_more():
                    self._at = end
                    return value

    def elements(self) -> Iterator[Any]:
        return (self.value() for _ in self._entries("[", "]"))

    def members(self) -> Iterator[str]:
        """An object's keys. Read each one's value before asking for the next."""
        seen = set()
        for _ in self._entries("{", "}"):
            if self.peek() != '"':
                raise self._invalid("Expecting a key in double quotes", self._at)
            if (key := self.value()) in seen:
                raise self._invalid(f"the key {key!r:.80} is given twice", self._at)
            seen.add(key)
            self._pass(":")
            yield key

    def require_end(self) -> None:
        if self.peek():
            raise self._invalid("Extra data", self._at)

    def _entries(self, opening: str, closing: str) -> Iterator[None]:
        self._pass(opening)
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self._at += 1
                yield
        self._pass(closing)

    def _pass(self, mark: str) -> None:
        if self.peek() != mark:
            raise self._invalid(f"Expecting {mark!r}", self._at)
        self._at += 1

    def _read_more(self) -> bool:
        """At least double the unread text, so that a long value is parsed only a few times."""
        more, wanted = [], len(self._text) - self._at
        try:
            while wanted >= 0 and (text := next(self._texts, "")):
                more.append(text)
                wanted -= len(text)
        except UnicodeDecodeError:
            raise PrimError(f"{self._origin} is not valid UTF-8. Save it as UTF-8.") from None
        if more:
            self._lines_before += self._text.count("\n", 0, self._at)
            self._characters_before += self._at
            self._text, self._at = "".join([self._text[self._at :], *more]), 0
        return bool(more)

    def _invalid(self, reason: str, at: int) -> PrimError:
        line = self._lines_before + self._text.count("\n", 0, at) + 1
        return PrimError(
            f"{self._origin} is not valid JSON ({reason}: line {line}, character "
            f"{self._characters_before + at + 1} of the file). Fix it, or fetch it again."
        )
