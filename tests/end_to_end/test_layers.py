"""Adding layers to a dataset, and removing them."""

import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import webdataset
from PIL import Image

import primprep as api
from primprep.writing import layer_samples
from primschema import Dataset, DatasetError

OUT = "shards/compcoco"
RELEASED = Path(__file__).parents[1] / "training/format1"


@pytest.fixture
def add(primprep, scheduler, world):
    def run(kind, *flags, dataset=OUT, source=world, fails=False):
        usual = ["--scheduler", scheduler, *(["--source", source] if source else [])]
        result = primprep("add", kind, dataset, *usual, *flags, fails=fails)
        assert primprep("verify", dataset)["ok"]
        return result

    return run


@pytest.fixture
def own_world(world, tmp_path):
    return shutil.copytree(world, tmp_path / "world")


def contents(folder=OUT):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def with_layer(name, split="train", folder=OUT):
    dataset = Dataset(folder)
    layer, items = dataset.layer(name), dataset.items(split)
    return zip(
        items.to_pylist(), layer.read_rows(layer.rows_for(split, items).to_pylist()), strict=True
    )


def first_file(source):
    return next(source.rglob(Dataset(OUT).media("train")["file"][0].as_py()))


def test_layers_change_no_old_file_and_leave_no_trace_when_removed(build, add, primprep, regions):
    build("--shard-size", "25")
    before = contents()
    add("images")
    add("features", "--regions", regions, "--name", "again")
    added = add("features", "--regions", regions, "--name", "again")
    assert list(added["layers"]) == ["images", "again"]
    assert not any(stage["computed_partitions"] for stage in added["stages"])
    after = contents()
    assert {name for name in before if after[name] != before[name]} == {
        "manifest.json",
        "README.md",
    }
    assert "| again | features |" in after["README.md"].decode()
    for item, layer in with_layer("again"):
        assert np.array_equal(layer["again"], Dataset(OUT).features(item))

    assert "Did you mean images?" in primprep("remove", "image", OUT, fails=True)
    shutil.rmtree(f"{OUT}/layers/images/train")  # Removing is also how to mend a damaged layer.
    primprep("remove", "images", OUT)
    primprep("remove", "again", OUT)
    assert contents() == before
    assert not Path(OUT, "layers").exists()


def test_plain_webdataset_zips_a_layer_with_its_shards(build, add, world):
    build("--regions", "none", "--shard-size", "25")
    add("images")
    files = {row["media_id"]: row["file"] for row in Dataset(OUT).media("train").to_pylist()}
    shards, layer = (
        webdataset.WebDataset(sorted(map(str, Path(OUT, folder).glob("*.tar"))), shardshuffle=False)
        for folder in ("train", "layers/images/train")
    )
    for sample, picture in zip(shards, layer, strict=True):
        assert sample["__key__"] == picture["__key__"]
        name = files.pop(json.loads(sample["json"])["media_id"])
        assert picture["jpg"] == next(world.rglob(name)).read_bytes()
    assert not files


def test_shrunk_pictures_keep_their_boxes_on_their_objects(build, add):
    build("--regions", "none")
    add("images")
    add("images", "--image-size", "32", "--name", "small")
    for (item, whole), (_, small) in zip(with_layer("images"), with_layer("small"), strict=True):
        assert min(small["image"].size) == 32 < min(whole["image"].size)
        assert np.array_equal(whole["image_boxes"], Dataset(OUT).boxes(item))
        shares = [each["image_boxes"] / np.tile(each["image"].size, 2) for each in (whole, small)]
        assert np.allclose(*shares, atol=1e-6)


def test_a_picture_is_stored_as_its_boxes_see_it(build, add, own_world):
    build("--regions", "none")
    file = first_file(own_world)
    upright, exif = Image.open(file).convert("RGB"), Image.Exif()
    exif[0x0112] = 3
    upright.rotate(180).save(file, "PNG", exif=exif)
    add("images", source=own_world)
    _, stored = next(with_layer("images"))
    assert np.array_equal(stored["image"], upright)
    assert not stored["image"].getexif()
    assert "EXIF" in Dataset(OUT).layer("images").table("train")["repaired"][0].as_py()


@pytest.mark.parametrize(
    ("harm", "flags", "reason"),
    [
        (Path.unlink, ["--skip-missing"], "not found"),
        (lambda file: file.write_bytes(file.read_bytes()[:200]), [], "image"),
    ],
)
def test_a_missing_or_damaged_picture_is_recorded(build, add, own_world, harm, flags, reason):
    build("--regions", "none")
    harm(file := first_file(own_world))
    if flags:
        before = contents()
        assert file.name in add("images", source=own_world, fails=True)
        assert contents() == before
    assert add("images", *flags, source=own_world)["layers"]["images"]["missing"] == 1
    dataset = Dataset(OUT)
    with pytest.raises(DatasetError, match=f"lacks .*{reason}"):
        dataset.layer("images").read("train", dataset.item("train", 0))


def test_a_picture_that_has_changed_since_the_build_is_refused(build, add, own_world):
    build()
    file = first_file(own_world)
    Image.open(file).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(file)
    assert f"{file.name}. Restore them" in add("images", source=own_world, fails=True)
    [warning] = add("images", "--accept-changed", source=own_world)["layers"]["images"]["warnings"]
    assert "1 of its files differ" in warning


def test_a_folder_of_pictures_serves_as_the_source(build, add, world, tmp_path):
    build("--regions", "none")
    assert "--source" in add("images", source=None, fails=True)
    (tmp_path / "flat").mkdir()
    for file in world.rglob("*.jpg"):
        shutil.copy(file, tmp_path / "flat")
    assert add("images", source=tmp_path / "flat")["layers"]["images"]["missing"] == 0


def test_a_recorded_name_counts_for_more_than_an_id(add, scheduler):
    def read(source):
        for n in range(21):
            record = {"id": n, "image": f"all/{n + 1}.png", "split": "train" if n else "test"}
            yield record | {"caption": f"A {['red', 'green'][n % 2]} {['car', 'ball'][n // 11]}."}

    Path("corpus/all").mkdir(parents=True)
    Path("corpus/own.txt").touch()
    for n in range(21):
        Image.new("RGB", (8, 8), (n, 0, 0)).save(f"corpus/all/{n + 1}.png")
    options = {"reader": read, "regions": "none", "out": OUT, "scheduler": scheduler}
    api.build_compositions("custom", source="corpus/own.txt", **options)

    for source in ("corpus/own.txt", "corpus", "corpus/all"):
        add("images", source=source)
        for item, layer in with_layer("images"):
            assert layer["image"].getpixel((0, 0))[0] == int(item["media_id"])
    Path("corpus/all/4.png").unlink()
    assert "missing, such as all/4.png" in add("images", source="corpus", fails=True)


def test_a_layer_of_another_dataset_is_refused(build, add, primprep):
    build("--regions", "none", "--holdout", "1", "--out", "other")
    add("images", dataset="other")
    build("--regions", "none")
    shutil.copytree("other/layers", f"{OUT}/layers")
    assert "layers/images is not in the manifest" in str(api.verify_dataset(OUT).problems)

    ours, theirs = (json.loads(Path(each, "manifest.json").read_text()) for each in (OUT, "other"))
    ours |= {"layers": theirs["layers"], "files": theirs["files"] | ours["files"]}
    Path(OUT, "manifest.json").write_text(json.dumps(ours))
    assert "made for another dataset" in str(api.verify_dataset(OUT).problems)
    with pytest.raises(DatasetError, match="made for another dataset"):
        Dataset(OUT).layer("images")


def test_a_folder_that_cannot_be_replaced_is_refused_with_a_remedy(primprep, monkeypatch):
    shutil.copytree(RELEASED / "dataset", "old")
    Path("old/notes.txt").touch()
    messages = [primprep("remove", "images", "old", fails=True)]
    monkeypatch.chdir("old")
    messages.append(primprep("remove", "images", ".", fails=True))
    for message, remedy in zip(messages, ("Move them.", "the folder above"), strict=True):
        assert remedy in " ".join(message.split())
        assert "--out" not in message


def test_an_altered_layer_is_never_served(build, add):
    build("--regions", "none")
    add("images")
    tar = Path(OUT, "layers/images/train/shard-00000.tar")
    data = bytearray(tar.read_bytes())
    data[700] ^= 1
    tar.write_bytes(data)
    assert "is altered" in api.verify_dataset(OUT).problems[0]
    with pytest.raises(DatasetError, match="is altered"):
        list(with_layer("images"))


def test_a_full_disk_leaves_the_dataset_as_it_was(build, add, monkeypatch):
    build("--regions", "none")
    add("images")
    before = contents()

    def no_room(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(layer_samples, "npy_bytes", no_room)
    assert "space" in add("images", "--image-size", "32", fails=True)
    assert contents() == before


def test_imported_features_keep_their_own_rows(build, add, scheduler, capsys):
    build("--regions", "none")
    dataset = Dataset(OUT)
    ids = [id_ for split in dataset.splits for id_ in dataset.media(split)["media_id"].to_pylist()]
    np.savez("Whole-Images.npz", **{id_: np.full((1, 3), n + 1.0) for n, id_ in enumerate(ids)})
    api.add_layer(OUT, "features", features="Whole-Images.npz", scheduler=scheduler)
    assert "cannot take the place of the stored" in " ".join(capsys.readouterr().err.split())
    record = Dataset(OUT).manifest.layers["whole_images"]
    assert (record.feature_dim, record.same_rows) == (3, False)
    for item, layer in with_layer("whole_images", "test"):
        assert layer["whole_images"].tolist() == [[ids.index(item["media_id"]) + 1] * 3]

    imported = ["features", "--features", "Whole-Images.npz", "--name"]
    for taken in ("noun", "epoch_masks"):
        assert f"already have a key '{taken}'" in add(*imported, taken, fails=True)
    assert "--name is '../up'" in add(*imported, "../up", fails=True)
    assert "already has a layer" in add("images", "--name", "whole_images", fails=True)


def test_a_stage_gives_the_same_columns_as_a_layer_and_in_a_build(build, add, world, scheduler):
    Path("my_layer.py").write_text(
        "import numpy, primprep\n"
        "class Length:\n"
        "    def __call__(self, record):\n"
        "        return {'length': len(record['text']), 'objects': len(record['boxes'])}\n"
        "@primprep.per_media\n"
        "def light(record):\n"
        "    return {'light': numpy.mean(record['image'])}\n"
        "def clash(record):\n"
        "    return {'noun': 1}\n"
    )
    build(
        "--regions",
        "none",
        "--out",
        "in-build",
        "--stages",
        "my_layer:Length",
        "--stages",
        "my_layer:light",
    )
    build("--regions", "none")
    add("my_layer:Length", source=None)
    add("my_layer:light")
    for name, columns in {"length": ["length", "objects"], "light": ["light"]}.items():
        expected = Dataset("in-build").items("test", ["item_id", *columns])
        assert Dataset(OUT).layer(name).table("test").to_pylist() == expected.to_pylist()
    assert not add("my_layer:Length", source=None)["stages"][0]["computed_partitions"]
    assert "already have a column 'noun'" in add("my_layer:clash", fails=True)
    assert "already have a column 'light'" in add("my_layer:light", dataset="in-build", fails=True)


def test_a_build_can_ask_for_layers_at_once(build, add, regions, capsys, world, scheduler):
    layers = ["--layers", "images:32", "--layers", f"features:{regions}"]
    build("--regions", "none", "--out", "at-once", *layers)
    build("--regions", "none")
    add("images", "--image-size", "32")
    add("features", "--regions", regions)
    assert contents("at-once") == contents()

    api.build_compositions("compcoco", source=world, regions="none", scheduler=scheduler)
    assert "removes its layers images" in capsys.readouterr().err


def test_a_video_gets_a_frame_and_a_feature_row_for_each_clip(effects, add, sample, regions):
    effects("tvg", "--scorer", "random", "--regions", regions)
    add("images", "--image-size", "24", dataset="out", source=sample)
    add("features", "--regions", regions, "--name", "again", dataset="out", source=sample)
    dataset = Dataset("out")
    assert dataset.media("train")["file"][0].as_py().endswith(".mp4")
    for split in dataset.splits:
        layers = (with_layer(name, split, "out") for name in ("images", "again"))
        for (item, pictures), (_, features) in zip(*layers, strict=True):
            assert len(pictures["frames"]) == len(item["clip_starts"])
            assert min(pictures["frames"][0].size) == 24
            assert np.array_equal(features["again"], dataset.features(item))


@pytest.mark.parametrize("name", ["dataset", "vqa", "tvg"])
def test_a_released_dataset_gains_a_layer(primprep, scheduler, name):
    shutil.copytree(RELEASED / name, "old")
    api.add_layer(
        "old", lambda record: {"size": len(record["text"])}, name="size", scheduler=scheduler
    )
    assert primprep("verify", "old")["ok"]
    assert all(row["size"] == len(item["text"]) for item, row in with_layer("size", folder="old"))
    assert Dataset("old").media("train")["file"].null_count


def test_every_caption_is_kept_unless_it_was_left_out_on_purpose(primprep, scheduler):
    captions = ["A red car.", "Nothing else.", "Too long to be kept."]
    lines = [
        {"id": n, "image": f"/absolute/{n}.jpg", "captions": captions, "split": split}
        for n, split in enumerate(["train"] * 40 + ["test"])
    ]
    lines[0]["captions"] = [*captions, "A red bus."]
    Path("own.jsonl").write_text("\n".join(map(json.dumps, lines)))
    dataset = api.build_compositions(
        "custom",
        source="own.jsonl",
        regions="none",
        filter=lambda record: "long" not in record["text"],
        scheduler=scheduler,
    )
    media = dataset.media("train").to_pylist()
    assert "0" not in {row["media_id"] for row in media}
    for row in media:
        assert row["file"] == f"{row['media_id']}.jpg"
        assert {text["text"] for text in row["texts"]} == set(captions[:2])
