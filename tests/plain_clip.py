"""open_clip as its README uses it, to check our zero-shot scores by."""

import open_clip
import torch
from PIL import Image


def plain_cosines(name, pretrained=None):
    """A function from an image's file and some texts to their cosines."""
    model, _, preprocess = open_clip.create_model_and_transforms(name, pretrained)
    tokenizer, model = open_clip.get_tokenizer(name), model.eval()

    @torch.no_grad()
    def cosines(file, texts):
        image = model.encode_image(preprocess(Image.open(file))[None], normalize=True)
        return (model.encode_text(tokenizer(texts), normalize=True) @ image[0]).tolist()

    return cosines
