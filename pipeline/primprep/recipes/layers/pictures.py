"""A layer of images, or of the middle frame of each of a video's clips."""

from primprep.recipes.layers.job import LayerJob
from primprep.recipes.layers.maker import LayerMaker
from primprep.sources.boxes import box_rows
from primprep.stages.pictures import prepare_frames, prepare_images
from primprep.writing.layer_samples import Content, StoredFrames, StoredImage
from primschema.manifest import LayerRecord


class Pictures(LayerMaker):
    kinds = ("images", "frames")
    usual_name = "images"

    def make(self, job: LayerJob) -> LayerRecord:
        media, size = job.open_files(), self.settings.image_size
        contents: dict[str, Content]
        if job.has_videos:
            frames = job.without_damaged(prepare_frames(job.clips(media), size, job.engine))
            contents = {media_id: StoredFrames(address) for media_id, address in frames.items()}
        else:
            images = job.files.images
            prepared = prepare_images(images, size, job.engine)
            contents = {
                m.id: StoredImage(images[m.id].file, prepared[m.id], box_rows(m)) for m in media
            }
        return job.write_tars(
            self.name,
            contents,
            kind="frames" if job.has_videos else "images",
            same_rows=True,
            settings={"image_size": size},
        )
