"""Pictures for the report and for notebooks, decoded exactly as a build decodes them."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from primprep.sources.files.media import CAPTIONED_IMAGES, file_size, read_media
from primprep.vision.images import ImageFault, decode_rgb, probe_image
from primschema.display.pictures import PictureFault, Pictures


class SourcePictures(Pictures):
    def read_image(self, file: Path) -> Sequence[Image.Image]:
        if (file_size(file) or 0) > CAPTIONED_IMAGES.max_bytes:
            raise PictureFault("the file is too large")
        data = read_media(file)
        try:
            orientations = dict.fromkeys([probe_image(data).orientation, 1])
            return [decode_rgb(data, orientation) for orientation in orientations]
        except ImageFault as fault:
            raise PictureFault(fault) from fault

    def read_video(self, file: Path, shares: Sequence[float]) -> tuple[float, list[Image.Image]]:
        from primprep.vision.video import VideoFault, decode_frames, probe_video  # PyAV is slow.

        try:
            length = probe_video(file).duration
            return length, list(decode_frames(file, [share * length for share in shares]))
        except VideoFault as fault:
            raise PictureFault(fault) from fault
