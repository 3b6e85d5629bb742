"""The peer: the published LoRA recipe as a plain open_clip + peft loop under bfloat16 autocast.

usage: peft_script.py CLIP_FOLDER EXAMPLES TEST SEED. Prints the seconds to fit, and the accuracy.
"""

import time

STARTED = time.perf_counter()

import math
import sys

import numpy as np
import open_clip
import peft
import torch
from PIL import Image
from torch import nn
from torch.nn import functional as F
from torchvision import transforms as T
from torchvision.datasets import ImageFolder

from fewsight.tuning.losses import supcon
from fewsight.tuning.samplers import stratified_batches

EPOCHS, RANK, BLOCKS = 20, 4, 4


def main(backbone, examples, test, seed):
    torch.manual_seed(seed)
    model, _, plain = open_clip.create_model_and_transforms(f"local-dir:{backbone}")
    crop = T.RandomResizedCrop(224, (0.5, 1), interpolation=Image.BICUBIC)
    trivial = T.TrivialAugmentWide(interpolation=T.InterpolationMode.BILINEAR)
    data = ImageFolder(examples, T.Compose([crop, T.RandomHorizontalFlip(), trivial, plain]))
    last = range(12 - BLOCKS, 12)
    targets = [f"resblocks.{i}.mlp.{name}" for i in last for name in ("c_fc", "c_proj")]
    config = peft.LoraConfig(r=RANK, lora_alpha=2 * RANK, lora_dropout=0.1, target_modules=targets)
    tower, width = peft.get_peft_model(model.visual, config).train(), model.visual.output_dim
    classifier = nn.Linear(width, len(data.classes))
    nn.init.zeros_(classifier.weight)
    projection = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 128))
    trained = [
        p for p in nn.ModuleList([tower, classifier, projection]).parameters() if p.requires_grad
    ]
    optimiser = torch.optim.AdamW(trained, 1e-3, weight_decay=0.05)

    def features(images):
        with torch.autocast("cpu", torch.bfloat16):
            return F.normalize(tower(images).float())

    rng = np.random.default_rng(seed)
    for epoch in range(EPOCHS):
        batches = stratified_batches(np.array(data.targets), 24, 3, rng)
        weight = 0.05 + 0.25 * epoch / (EPOCHS - 1)
        tau = 0.07 + 0.13 * (1 + math.cos(math.pi * epoch / (EPOCHS - 1))) / 2
        for i, (images, labels) in enumerate(
            torch.utils.data.DataLoader(data, batch_sampler=batches)
        ):
            done = (epoch + (i + 0.5) / len(batches)) / EPOCHS
            rate = done / 0.1 if done < 0.1 else (1 + math.cos(math.pi * (done - 0.1) / 0.9)) / 2
            optimiser.param_groups[0]["lr"] = 1e-3 * rate
            z = features(images)
            loss = F.cross_entropy(classifier(30 * z), labels, label_smoothing=0.1)
            optimiser.zero_grad()
            (loss + weight * supcon(projection(z), labels, tau)).backward()
            optimiser.step()
    seconds = time.perf_counter() - STARTED

    tower = tower.merge_and_unload().eval()
    with torch.no_grad():
        loader = torch.utils.data.DataLoader(ImageFolder(test, plain), 16)
        right = torch.cat([classifier(30 * features(x)).argmax(1) == y for x, y in loader])
    print(seconds, right.float().mean().item())


if __name__ == "__main__":
    main(*sys.argv[1:4], int(sys.argv[4]))
