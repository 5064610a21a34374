"""What each kind of part is given, and what it returns. No part needs to inherit from these."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from PIL.Image import Image

    from primprep.language.tokens import Token

AnyStage = TypeVar("AnyStage")


class Filter(Protocol):
    """`filter=`: says whether to keep a caption, question or query.

    It sees every split, before any file is opened. What it removes is counted as excluded, and so
    is an image or video that has no text left. Entry point group: `primprep.filters`.

    The record has "text", "text_id", "media_id", "split" (as the source names it), "width",
    "height", "duration", "boxes", and any extra keys that the source has for that text. A question
    also has "answers" and "family", and a query has "start", "end" and "true_moments".

    Example:
        ```python
        def keep(record):
            return len(record["text"].split()) >= 5
        ```
    """

    def __call__(self, record: dict[str, Any], /) -> bool: ...


class Stage(Protocol):
    """`stages=[...]`: computes more columns for the items of one text.

    It gets the record that a filter gets, and returns a dict of columns. A value may be a number, a
    string, a boolean, None, an array, or a list or dict of those. Arrays are stored as nested
    lists. See `per_media` for a stage on images or videos. Entry point group: `primprep.stages`.

    Example:
        ```python
        def length(record):
            return {"characters": len(record["text"])}
        ```
    """

    def __call__(self, record: dict[str, Any], /) -> Mapping[str, Any]: ...


def per_media(stage: AnyStage) -> AnyStage:
    """Mark a stage to run once for each image or video. All its items get the stage's columns.

    The record has "media_id", "width", "height", "duration", "boxes" and the file's "path". An
    image's record also has "image", as an upright RGB picture. Results are cached by the file's
    content, and not by its path.

    Example:
        ```python
        @primprep.per_media
        def brightness(record):
            return {"brightness": np.mean(record["image"])}
        ```
    """
    marked: Any = stage
    marked.per_media = True
    return stage


class FeatureModel(Protocol):
    """`regions=`: turns RGB pictures into an array or tensor of shape [pictures, width].

    The pictures are crops of boxes, whole images, or frames of a video, up to 64 at a time. A row
    must not depend on the other pictures. It is stored in float16. Entry point group:
    `primprep.feature_models`.

    Example:
        ```python
        def thumbnails(pictures):
            return [np.ravel(picture.resize((4, 4))) / 255 for picture in pictures]
        ```
    """

    def __call__(self, pictures: "list[Image]", /) -> "ArrayLike": ...


class Scorer(Protocol):
    """`scorer=`: says how well each picture fits each text, as [pictures, texts].

    It gets the crops of one image and its questions' key words, or the frames of one video and its
    queries. A higher score is a better match. Entry point group: `primprep.scorers`.
    """

    def __call__(self, pictures: "list[Image]", texts: list[str], /) -> "ArrayLike": ...


class Parser(Protocol):
    """`parser=` or `tagger=`: turns each text into a list of tokens.

    A token is a `Token`, or a dict with its fields. A dict may leave out "start" and "end", which
    are then found by searching the text. A tagger may also leave out "head" and "deprel". Entry
    point group: `primprep.parsers`.
    """

    def __call__(self, texts: list[str], /) -> "Iterable[Sequence[Token | Mapping[str, Any]]]": ...


class SourceReader(Protocol):
    """`reader=`: reads a corpus in a layout of your own, from the path given as `source=`.

    It yields dicts with the keys of a JSON Lines source. File names are relative to the source's
    folder. A bad record is dropped and listed, as a bad line would be. A reader runs in the calling
    process, in every build. Entry point group: `primprep.readers`.

    Example:
        ```python
        def read_table(source):
            with source.open(newline="") as file:
                for row in csv.DictReader(file):
                    yield {"image": row["file"], "caption": row["sentence"], "split": row["set"]}
        ```
    """

    def __call__(self, source: Path, /) -> Iterable[Mapping[str, Any]]: ...
