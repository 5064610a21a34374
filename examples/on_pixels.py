"""The effect losses on pixels, with a pretrained ResNet. The dataset needs `primprep add images`.

python on_pixels.py VQA_DATASET [TIMM_MODEL] [EPOCHS]
"""

import sys

import timm
import torch
from own_model import MASK, Answerer
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader
from torchvision import transforms

from primtrain import (
    EffectsObjective,
    ShardDataset,
    ShardSampler,
    collate,
    regions_to_pixels,
    transform_boxes,
)

SIZE = (128, 192)  # The height and the width.


class PixelAnswerer(Answerer):
    """It reads the cells of a feature map in place of stored regions."""

    def __init__(self, location: str, backbone: str) -> None:
        super().__init__(location)
        self.backbone = timm.create_model(backbone, pretrained=True, num_classes=0)
        self.region = nn.Linear(self.backbone.num_features, 64)

    def forward(self, words: Tensor, pixels: Tensor) -> Tensor:
        cells = self.backbone.forward_features(pixels).flatten(2).mT
        return self.answer((self.region(cells) * self.question(words)[:, None]).relu().mean(1))


def main(location, backbone="resnet18.a1_in1k", epochs=5):
    torch.manual_seed(0)  # For the first weights. ShardSampler has its own seed.
    model = PixelAnswerer(location, backbone)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.003)
    objective = EffectsObjective(model, cross_entropy, task="vqa", mask_token=MASK)

    # Masked pixels become 0, which is the mean colour once they are normalised.
    colours = model.backbone.pretrained_cfg
    normalise = transforms.Normalize(colours["mean"], colours["std"])
    transform = transforms.Compose([transforms.Resize(SIZE), transforms.ToTensor(), normalise])
    train = ShardDataset(location, "train", layers=["images"], transform=transform)
    loader = DataLoader(train, batch_sampler=ShardSampler(train, batch_size=16), collate_fn=collate)

    for epoch in range(int(epochs)):
        total = 0.0
        for batch in loader:
            words, labels = model.encode(batch["words"], batch["answers"])
            boxes = transform_boxes(batch["image_boxes"], batch["image_size"], resize=SIZE)
            masks = regions_to_pixels(batch["epoch_masks"], boxes, SIZE)
            loss = objective(words, batch["image"], labels=labels, masks=masks)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item() * len(words)
        print(f"epoch {epoch}: loss {total / len(train):.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
