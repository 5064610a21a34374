"""Look for an image or video that is in two splits, under the same id or under another."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from primprep.audit.contents import Contents, tuples
from primprep.audit.findings import Check, Finding, Status
from primprep.audit.whole_images import matching_whole_images
from primprep.sources.files.media import digest_files, file_size
from primschema._shared.text import counted
from primschema.display.stored_pictures import picture_layers
from primschema.layers import Layer
from primschema.layers.members import IMAGE_BOXES
from primschema.tasks import VAL_COMPOSITION, VALIDATION_SPLITS

_SHARED = Check("shared_media", "Media in two splits")
_DUPLICATES = Check("twins", "Identical media under two ids")

_Place = tuple[str, str]
"""A split and a media id."""


class _Compared(NamedTuple):
    """How many images or videos there are, and for how many each kind of evidence was found."""

    media: int
    files: int
    digests: int
    pictures: int


def check_shared_media(contents: Contents) -> Finding:
    media, medium = contents.media, contents.medium

    def shared_with(split: str, others: Iterable[str]) -> dict[str, str]:
        return {
            media_id: f"{media_id} is in {split} and {other}"
            for other in others
            for media_id in sorted(media.get(split, {}).keys() & media[other].keys())
        }

    trained = shared_with("train", (split for split in media if split != "train"))
    chosen = shared_with(VAL_COMPOSITION, contents.tests) | shared_with("val", contents.tests)
    figures = {"with_train": len(trained), "with_val": len(chosen)}
    if contents.manifest.shared_images:
        return _shared_by_design(contents, figures)
    if trained:
        message = f"Train shares {counted(len(trained), medium)} with another split."
        return _SHARED.finding("fail", message, trained.values(), **figures)
    if chosen:
        message = (
            f"Train shares nothing, but val, which chooses checkpoints, shares "
            f"{counted(len(chosen), medium)} with a test split."
        )
        return _SHARED.finding("warn", message, chosen.values(), **figures)
    message = f"None of the {counted(len(media['train']), medium)} of train is in another split."
    return _SHARED.finding("pass", message, (), **figures)


def _shared_by_design(contents: Contents, figures: dict[str, int]) -> Finding:
    """The images may be shared, but a question that is asked of one in training is no test."""
    keys = ["media_id", "text"]
    trained = set(tuples(contents.splits["train"], *keys))
    repeats = [
        f"{media_id} has {text!r} in train and {split}"
        for split, items in contents.splits.items()
        if split != "train"
        for media_id, text in tuples(items, *keys)
        if (media_id, text) in trained
    ]
    message = (
        f"Train shares {counted(figures['with_train'], contents.medium)} with another split, "
        "which the manifest says is by design."
    )
    if repeats:
        message += f" It also has {counted(len(repeats), 'question')} of those splits."
    status: Status = "warn" if repeats else "note"
    return _SHARED.finding(status, message, repeats, **figures, repeated_texts=len(repeats))


def check_duplicates(contents: Contents, files: Mapping[str, Path]) -> Finding:
    medium, places = contents.medium, defaultdict(list)
    for split, media in contents.media.items():
        for media_id in media:
            places[media_id].append((split, media_id))

    def placed(groups: Iterable[list[str]]) -> list[list[_Place]]:
        return [[place for media_id in ids for place in places[media_id]] for ids in groups]

    recorded = _recorded_digests(contents)
    layers = list(map(_picture_checksums, picture_layers(contents.dataset)))
    compared = _Compared(len(places), len(files), len(recorded), max(map(len, layers), default=0))
    methods: dict[str, Iterable[list[_Place]]] = {
        "files": placed([*_same_files(files), *_with_equal_values(recorded)]),
        "stored pictures": placed(ids for layer in layers for ids in _with_equal_values(layer)),
    }
    if contents.manifest.feature_dim:
        methods["features"] = _same_features(contents)
        if contents.dataset.task.whole_image_first:
            methods["whole-image features"] = matching_whole_images(contents)
    methods["file name"] = placed(_same_names(contents, [files, recorded]))
    copies: dict[_Place, str] = {}
    for method, groups in methods.items():
        for original, copy in (pair for group in groups for pair in _across_splits(group)):
            copies.setdefault(copy, f"{' '.join(copy)} has the {method} of {' '.join(original)}")

    figures = {
        "twins": len(copies),
        "files_compared": max(compared.files, compared.digests),
        "stored_pictures_compared": compared.pictures,
        "media": compared.media,
    }
    conclusive, how = _what_was_compared(contents, compared)
    leaks = [
        f"{' '.join(copy)} is the same file as {' '.join(original)}"
        for group in placed(_with_equal_values(files))
        for original, copy in _across_splits(group)
        if original[0] == "train"
    ]
    if leaks and not contents.manifest.shared_images:
        message = f"{counted(len(leaks), 'file')} of train had another id in another split."
        return _DUPLICATES.finding("fail", f"{message} Build it again.", leaks, **figures)
    if copies:
        message = (
            f"Train or val has a duplicate of {counted(len(copies), medium)} of another split."
        )
        return _DUPLICATES.finding("warn", f"{message} {how}", copies.values(), **figures)
    if conclusive:
        return _DUPLICATES.finding(
            "pass", f"No {medium} has a duplicate across splits. {how}", (), **figures
        )
    return _DUPLICATES.finding("unchecked", f"Duplicates cannot be ruled out. {how}", (), **figures)


def _what_was_compared(contents: Contents, compared: _Compared) -> tuple[bool, str]:
    """Whether every duplicate would have been found, and a sentence on what was compared."""
    media, files, digests, pictures = compared
    if files == media:
        return True, f"All {media:,} files were compared."
    if digests == media:
        return True, f"All {media:,} files were compared, by the digests that the build recorded."
    if pictures == media:
        return True, f"The stored pictures of all {media:,} were compared."
    partly = f"Only {files:,} of {media:,} files were found" if files else "No file was compared"
    if pictures > files:
        partly = f"Only {pictures:,} of {media:,} have a stored picture"
    remedy = f"{partly}: `source=` or `{contents.medium}s=` says where they are."
    if not contents.manifest.feature_dim:
        return False, f"The dataset has no features. {remedy}"
    # Imported region features may have no row for the whole image.
    imported = isinstance(contents.manifest.settings.get("features"), dict)
    if contents.medium == "image" and (imported or not contents.dataset.task.whole_image_first):
        return False, f"Region features reveal a duplicate only if its boxes are the same. {remedy}"
    return True, f"The stored features of all {media:,} were compared."


def _across_splits(group: list[_Place]) -> Iterator[tuple[_Place, _Place]]:
    """Pair each copy with an original in train or val. Test splits may share with each other."""
    for earlier in ("train", *VALIDATION_SPLITS):
        originals = [place for place in group if place[0] == earlier][:2]
        peers = ("train",) if earlier == "train" else ("train", *VALIDATION_SPLITS)
        for copy in (place for place in group if place[0] not in peers):
            yield from ((original, copy) for original in originals if original[1] != copy[1])


def _same_files(files: Mapping[str, Path]) -> Iterator[list[str]]:
    """Groups of media ids with identical files. A file whose size is unique is not read."""
    by_size = defaultdict(list)
    for media_id, path in files.items():
        by_size[file_size(path)].append(media_id)
    candidates = [media_id for ids in by_size.values() if len(ids) > 1 for media_id in ids]
    digests = [file.digest for file in digest_files([files[id_] for id_ in candidates])]
    return _with_equal_values(dict(zip(candidates, digests, strict=True)))


def _same_names(contents: Contents, evidence: list[Mapping[str, object]]) -> Iterator[list[str]]:
    """Groups of media ids with one file name, whose files could not be compared."""
    columns = "media_id", "file"
    names = {
        media_id: name
        for split in contents.splits
        for media_id, name in tuples(contents.media_table(split, *columns), *columns)
        if name
    }
    groups = _with_equal_values(names)
    return (ids for ids in groups if not any(known.keys() >= {*ids} for known in evidence))


def _recorded_digests(contents: Contents) -> dict[str, str]:
    """The digest of each file that the build opened, by media id."""
    columns = "media_id", "file_xxh3"
    return {
        media_id: digest
        for split in contents.splits
        for media_id, digest in tuples(contents.media_table(split, *columns), *columns)
        if digest
    }


def _picture_checksums(layer: Layer) -> dict[str, tuple[str, ...]]:
    """The checksums of each stored image, or of a video's frames. Only the indexes are read."""
    return {
        media_id: tuple(member["xxh3"] for member in members if member["name"] != IMAGE_BOXES)
        for split in layer.dataset.splits
        for media_id, members, missing in tuples(
            layer.table(split), "media_id", "members", "missing"
        )
        if not missing
    }


def _with_equal_values(values: Mapping[str, Hashable]) -> Iterator[list[str]]:
    groups = defaultdict(list)
    for media_id, value in values.items():
        groups[value].append(media_id)
    return (ids for ids in groups.values() if len(ids) > 1)


def _same_features(contents: Contents) -> Iterator[list[_Place]]:
    groups = defaultdict(list)
    for split, media in contents.media.items():
        for media_id, item in media.items():
            if item["row_count"]:
                groups[item["features_xxh3"]].append((split, media_id))
    return (group for group in groups.values() if len(group) > 1)
