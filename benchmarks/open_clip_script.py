"""The peer: what a careful person writes with open_clip.

usage: open_clip_script.py BACKBONE_FOLDER DATA OUT.csv

DATA is a folder of images, one image, or a text file with one text a line. The linear head has
random weights, which cost what fitted ones would.
"""

import csv
import sys
from pathlib import Path

import open_clip
import torch
from PIL import Image


class Photos(torch.utils.data.Dataset):
    def __init__(self, paths, transform):
        self.paths, self.transform = paths, transform

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.transform(Image.open(self.paths[index]).convert("RGB"))


def main(backbone, data, output):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    halved = device == "cuda" or torch.cpu._is_avx512_bf16_supported()
    model, _, transform = open_clip.create_model_and_transforms(
        f"local-dir:{backbone}", require_pretrained=True, device=device
    )
    model.eval()
    if data.suffix == ".txt":
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(f"{backbone}/tokenizer.json")
        tokenizer.enable_padding(length=model.context_length)
        tokenizer.enable_truncation(model.context_length)
        names = data.read_text(encoding="utf-8").splitlines()[1:]
        tokens = torch.tensor([e.ids for e in tokenizer.encode_batch([n.lower() for n in names])])
        batches, encode = tokens.split(32), model.encode_text
    else:
        names = sorted(data.iterdir()) if data.is_dir() else [data]
        workers = torch.get_num_threads() if len(names) > 1 else 0
        batches = torch.utils.data.DataLoader(Photos(names, transform), 16, num_workers=workers)
        encode = model.encode_image
    with torch.inference_mode(), torch.autocast(device, torch.bfloat16, enabled=halved):
        features = torch.cat([encode(b.to(device), normalize=True).float().cpu() for b in batches])
    confidence, predicted = (features @ torch.randn(features.shape[1], 10)).softmax(1).max(1)
    with open(output, "w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows(
            zip(names, predicted.tolist(), confidence.tolist(), strict=True)
        )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
