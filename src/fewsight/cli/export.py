"""`fewsight export`."""

from pathlib import Path
from typing import Annotated

from fewsight.cli.options import BackboneFolder, ModelFolder, output


def export(
    model: ModelFolder,
    file: Annotated[Path, output("The .onnx file to write.")],
    backbone: BackboneFolder = None,
) -> None:
    """Write the encoder and the head as one ONNX graph."""
    from fewsight.classifier import Classifier

    difference = Classifier.load(model, backbone=backbone).export(file)
    print(f"Wrote {file}. Under onnxruntime its probabilities are within {difference:.1e} of ours.")
