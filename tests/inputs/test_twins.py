"""A corpus full of oddities gives the dataset of its clean twin, and a record of the rest."""

import json
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pytest
from PIL import Image

from corpora import write_jsonl
from pipeline.vision.videos import write_video
from primschema import Dataset

IDS = ["7", "8", "a.b.c", "in/folder", "café", "猫", "with space", "0012", "9", "10", "11", "12"]
SPLITS = dict(zip(IDS, ["train"] * 8 + ["val"] * 2 + ["test"] * 2, strict=True))
CAPTIONS = ["An old bus.", "A green café\u2028sign,\tand a tall man.\n"]
BOXES = [[4, 2, 30, 20], [0, 8, 48, 32]]


def picture(media_id):
    """Grey, so that every mode can hold it exactly."""
    random = np.random.default_rng(IDS.index(media_id))
    return Image.fromarray(random.integers(0, 256, (32, 48), np.uint8))


def save_turned(image, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(path, "PNG", exif=exif)


ODD_WAYS_TO_SAVE = [
    lambda image, path: image.save(path, "PNG"),
    lambda image, path: image.convert("CMYK").save(path, "TIFF"),
    lambda image, path: image.convert("RGBA").save(path, "PNG"),
    lambda image, path: Image.fromarray(np.uint16(image) * 257).save(path, "PNG"),
    lambda image, path: image.convert("P").save(path, "BMP"),
    save_turned,
]


def write_odd_lines(folder, records, junk=()):
    """A file for each split, each saved another way, with ids and numbers spelt other ways."""
    folder.mkdir(parents=True, exist_ok=True)
    ways = {"train": ("utf-8-sig", "\r\n\r\n"), "val": ("utf-16", "\r\n"), "test": ("utf-8", "\r")}
    numeric = {"7": 7, "8": 8.0, "9": " 9 "}
    for split, (encoding, end) in ways.items():
        lines = [
            json.dumps(
                record | {"media_id": numeric.get(record["media_id"], record["media_id"])},
                ensure_ascii=False,
            )
            for record in reversed(records)
            if record["split"] == split
        ]
        if split == "train":
            lines += [
                json.dumps(line | {"split": split}) if isinstance(line, dict) else line
                for line in junk
            ]
        (folder / f"{split}.JSONL").write_bytes(end.join(["", *lines]).encode(encoding))
    return folder


def assert_twins(clean="clean out", odd="odd out ü"):
    """Returns what the odd one recorded, as {record: (action, reason)}."""
    clean, odd = Dataset(clean), Dataset(odd)
    assert len(clean.rejects()) == 0
    assert clean.manifest.splits == odd.manifest.splits
    assert len(clean.items("train")) > 0
    for name, file in clean.manifest.files.items():
        # The tables of media hold the files' own names and digests.
        if not name.startswith(("README.md", "rejects.parquet", "media/")):
            assert odd.manifest.files[name] == file
    for split in clean.splits:
        assert clean.media(split)["texts"] == odd.media(split)["texts"]
    return {row["record_id"]: (row["action"], row["reason"]) for row in odd.rejects().to_pylist()}


def assert_recorded(rejects, expected):
    faults = {name: found for name, found in rejects.items() if "was dropped" not in found[1]}
    assert len(faults) == len(expected), faults
    for action, reason in expected:
        assert any(found == action and reason in why for found, why in faults.values()), reason


def described(media_id, **more):
    record = {"media_id": media_id, "split": SPLITS.get(media_id, "train"), "boxes": BOXES}
    return record | {"width": 48, "height": 32} | more


@pytest.fixture
def build_both(primprep, scheduler):
    def run(*command, odd_flags=(), clean_flags=()):
        usual = [*command, "--scheduler", scheduler, "--drop-budget", "1"]
        primprep(*usual, "--source", "clean", "--out", "clean out", *clean_flags)
        primprep(*usual, "--source", "my corpus é", "--out", "odd out ü", *odd_flags)
        assert primprep("verify", "odd out ü")["ok"]
        return assert_twins()

    return run


def test_captioned_images(build_both, regions):
    clean, odd = Path("clean"), Path("my corpus é")
    records = [
        described(media_id, image=f"{number}.png", captions=CAPTIONS)
        for number, media_id in enumerate(IDS)
    ]
    write_jsonl(clean / "all.jsonl", records)
    (odd / "my photos").mkdir(parents=True)
    odd_records = []
    for number, record in enumerate(records):
        image = picture(record["media_id"])
        image.convert("RGB").save(clean / record["image"])
        name = f"é {number}.jpg"
        ODD_WAYS_TO_SAVE[number % 6](image, odd / "my photos" / normalize("NFD", name))
        odd_records.append(record | {"image": f"my photos\\{name}", "width": "48"})
    odd_records[0] |= {"width": 96, "height": 64, "boxes": (np.array(BOXES) * 2).tolist()}
    odd_records[1] |= {"boxes": [[4, 2, 30, 20], [-9, 8, 99, 32], [5, 5, 5, 9], [1, 2, "x", 4]]}
    odd_records[2] |= {"captions": ["", *CAPTIONS, "A red bus. " * 500, None]}

    (odd / "cut.png").write_bytes((clean / "0.png").read_bytes()[:200])
    (odd / "page.jpg").write_text("<html>Not found</html>")
    Image.new("RGB", (32, 48)).save(odd / "other.png")
    junk = [
        described(name, image=name, captions=CAPTIONS)
        for name in ("cut.png", "page.jpg", "other.png", "../clean/0.png")
    ]
    junk += ['{"media_id": "cut short', {"media_id": None, "captions": CAPTIONS}]
    write_odd_lines(odd, odd_records, junk)

    assert_recorded(
        build_both("build", "custom", "--regions", regions),
        [
            *[("repaired", "turned upright")] * 2,
            ("repaired", "boxes rescaled"),
            ("repaired", "clipped"),
            ("dropped", "enclose nothing"),
            ("dropped", "not four finite numbers"),
            *[("dropped", "is empty, or is not text")] * 2,
            ("dropped", "over the limit of 5,000"),
            ("dropped", "corrupt image"),
            ("dropped", "not an image"),
            ("dropped", "it is 32x48, but annotated as 48x32"),
            ("dropped", "outside the folder"),
            ("dropped", "not valid JSON"),
            ("dropped", 'it needs an "id"'),
        ],
    )


def test_questions_with_imported_features(build_both):
    asked = [
        described(media_id, id=number, question=question, answer="yes")
        for media_id in IDS
        for number, question in enumerate(["Is the bus red?", "?", "\x01"])
    ]
    write_jsonl(Path("clean/all.jsonl"), asked)
    rows = {media_id: np.full((2, 4), number + 1.0) for number, media_id in enumerate(IDS)}
    np.savez("clean.npz", **rows)

    respelt = [record | {"id": str(record["id"]), "answer": True} for record in asked]
    junk = [
        described("7", id=0, question="Is this id taken?", answer="yes"),
        described("7", id=5, question=" ", answer="yes"),
        described("7", id=6, question="Why? " * 1001, answer="yes"),
        described("7", id=7, question="Is there an answer?"),
        *(described(name, question="Is it?", answer="no") for name in ("nan", "huge", "short")),
    ]
    write_odd_lines(Path("my corpus é"), respelt, junk)
    rows |= {"nan": np.full((2, 4), np.nan), "huge": np.full((2, 4), 1e9), "short": np.ones((1, 4))}
    for media_id, matrix in rows.items():
        path = Path("my features", normalize("NFD", f"{media_id}.npy"))
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, np.asfortranarray(matrix.astype(">f4"))[None])

    rejects = build_both(
        *("effects", "--task", "vqa", "--scorer", "random", "--mask-epochs", "1"),
        clean_flags=["--features", "clean.npz"],
        odd_flags=["--features", "my features"],
    )
    reasons = ["a second text", "is empty", "over the limit", "no answer", "NaN", "past float16"]
    assert_recorded(rejects, [("dropped", why) for why in [*reasons, "1 feature rows"]])


@pytest.mark.slow
def test_queries_with_videos(build_both, regions):
    chosen = ["7", "a.b.c", "café", "9", "11"]
    queries = [
        {"media_id": media_id, "split": SPLITS[media_id], "id": 1, "duration": 3}
        | {"query": "A man runs.", "start": 1, "end": 3}
        for media_id in chosen
    ]
    write_jsonl(Path("clean/all.jsonl"), queries)
    videos = Path("my corpus é/my videos")
    videos.mkdir(parents=True)
    (videos / "loop").symlink_to(videos.resolve())
    (videos / "another loop").symlink_to(videos.resolve())
    for media_id in chosen:
        data = write_video(Path(f"clean/{media_id}.mp4")).read_bytes()
        (videos / normalize("NFD", f"{media_id}.AVI")).write_bytes(data)
    broken = {"cut": data[: len(data) // 2], "empty": b"", "other": data}
    for name, content in broken.items():
        (videos / f"{name}.mp4").write_bytes(content)

    respelt = [query | {"start": "1.0", "duration": "3"} for query in queries]
    respelt[0]["end"] = 3.5
    junk = [queries[0] | {"media_id": name, "duration": 60} for name in [*broken, "../../clean/7"]]
    junk += [queries[0] | {"id": 2, "end": 0.5}, queries[0] | {"id": 3, "end": float("nan")}]
    write_odd_lines(videos.parent, respelt, junk)

    rejects = build_both("effects", "--task", "tvg", "--scorer", "random", "--regions", regions)
    reasons = ["cut.mp4", "empty.mp4", "annotated as 60", "outside the folder", "reversed", "nan"]
    assert_recorded(rejects, [("repaired", "clipped"), *(("dropped", why) for why in reasons)])
