"""Find an item's image or video in the source, and make thumbnails of it."""

import base64
import io
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup
from PIL import Image, ImageOps

from primschema._shared.console import warn
from primschema._shared.text import printable
from primschema.errors import PrimError
from primschema.tables import Item
from primschema.tasks import Medium

_SUFFIXES = {
    "image": {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"},
    "video": {".mp4", ".mkv", ".webm", ".avi", ".mov", ".m4v", ".mpg", ".mpeg", ".flv", ".ogv"},
}
# A playlist under a video's name would make FFmpeg open whatever it lists.
_FFMPEG_LIMITS = {
    "format_whitelist": "mp4,mov,matroska,webm,avi,flv,mpeg,mpegts,ogg,asf",
    "protocol_whitelist": "file",
}
_COCO_NAME = re.compile(r"(?:COCO_[a-z]+\d{4}_)?(\d{12})")

IMAGE_SIDE, FRAME_SIDE = 560, 220
FRAMES = 8
# Re-encoding moves a video's end a little. One that differs by more is a different cut.
_SLACK_SECONDS, _SLACK_SHARE = 1.0, 0.05


class PictureFault(Exception):
    """A file cannot be decoded, or is not the image or video that the dataset describes."""


@dataclass(frozen=True)
class Pictures:
    """The files of a dataset's images or videos, by media id.

    primprep subclasses this to decode exactly as its builds do.
    """

    files: Mapping[str, Path]
    medium: Medium

    @classmethod
    def below(cls, folder: Path, medium: Medium) -> "Pictures":
        """The files below a folder that are named after their media ids."""
        if not folder.is_dir():
            raise PrimError(f"{folder} is not a folder. Name the one that holds the {medium}s.")
        return cls(files_by_id(folder, medium), medium)

    def thumbnails(self, item: Item, stretched: bool = False) -> list[Markup]:
        """Data URLs of the item's image, or of evenly spaced frames of its video.

        The list is empty if there is no file, and also, with a warning, if the file is unusable.
        With `stretched`, an image of another size is taken for a copy, and given the item's shape.
        """
        if (file := self.files.get(item["media_id"])) is None:
            return []
        try:
            if self.medium == "video":
                return [data_url(frame, FRAME_SIDE) for frame in self._frames(item, file)]
            return [data_url(self._image(item, file, stretched), IMAGE_SIDE)]
        except (PictureFault, OSError, Image.DecompressionBombError) as fault:
            warn(printable(f"{file} is not shown: {fault}."))
            return []

    def read_image(self, file: Path) -> Sequence[Image.Image]:
        """The image in RGB: first turned upright by its EXIF data, then as stored."""
        with Image.open(file) as image:
            return [(ImageOps.exif_transpose(image) or image).convert("RGB"), image.convert("RGB")]

    def read_video(self, file: Path, shares: Sequence[float]) -> tuple[float, list[Image.Image]]:
        """The video's length in seconds, and its frames at these shares of that length."""
        try:
            import av  # Slow to import, and the primtrain distribution does without it.
        except ImportError:
            raise PrimError(
                "Showing a video file needs PyAV. Run `pip install av`, or add the frames to the "
                "dataset with `primprep add images`."
            ) from None

        frames: list[Image.Image] = []
        try:
            with av.open(f"file:{file}", "r", container_options=_FFMPEG_LIMITS) as video:
                if not (video.duration and video.streams.video):
                    raise PictureFault("it has no video stream of known length")
                start, length = (
                    (video.start_time or 0) / av.time_base,
                    video.duration / av.time_base,
                )
                for time in (start + share * length for share in shares):
                    video.seek(round(time * av.time_base))
                    for frame in video.decode(video=0):
                        if frame.time + float(frame.duration * (frame.time_base or 0)) > time:
                            frames.append(frame.to_image().rotate(frame.rotation, expand=True))
                            break
        except av.FFmpegError as error:
            raise PictureFault(f"it cannot be decoded ({error.strerror})") from error
        return length, frames

    def _image(self, item: Item, file: Path, stretched: bool) -> Image.Image:
        # A build turns an image upright, unless only the stored pixels have the annotated size.
        width, height = item.get("width"), item.get("height")
        images = self.read_image(file)
        for image in images:
            if not (width and height) or image.size == (width, height):
                return image
        if stretched:
            return images[0].resize((item["width"], item["height"]))
        raise PictureFault(
            f"it is {image.width}x{image.height}, and the dataset's is {width}x{height}"
        )

    def _frames(self, item: Item, file: Path) -> list[Image.Image]:
        actual, frames = self.read_video(file, [(n + 0.5) / FRAMES for n in range(FRAMES)])
        expected = item.get("duration")
        if expected and abs(expected - actual) > max(_SLACK_SECONDS, _SLACK_SHARE * expected):
            raise PictureFault(f"it lasts {actual:.1f} s, and the dataset's lasts {expected:.1f} s")
        return frames


def files_by_id(folder: Path, medium: Medium) -> dict[str, Path]:
    """The files below a folder, by the media ids that their names could stand for.

    An id that fits several files is left out.
    """
    found = defaultdict(set)
    for parent, _, names in os.walk(folder, followlinks=True):
        for path in (Path(parent, name) for name in names):
            if path.suffix.lower() in _SUFFIXES[medium] and path.is_file():
                for media_id in possible_ids(path):
                    found[media_id].add(path)
    return {media_id: paths.pop() for media_id, paths in found.items() if len(paths) == 1}


def possible_ids(path: Path) -> Iterator[str]:
    yield from (path.name, path.stem, path.stem.removeprefix("v_"), f"v_{path.stem}")
    if coco := _COCO_NAME.fullmatch(path.stem):
        yield str(int(coco[1]))


def data_url(image: Image.Image, side: int) -> Markup:
    image.thumbnail((side, side))
    jpeg = io.BytesIO()
    # Pillow would otherwise copy the source file's comment.
    image.save(jpeg, "JPEG", quality=80, comment=b"")
    return Markup("data:image/jpeg;base64,") + base64.b64encode(jpeg.getvalue()).decode()
