"""`fewsight embed`."""

from pathlib import Path
from typing import Annotated

from fewsight.cli.options import Data, Ray, Reading, Running, output
from fewsight.cli.predict import finish


def embed(
    data: Data,
    reading: Reading,
    running: Running,
    out: Annotated[Path, output("The .parquet or .jsonl file to write.")],
    ray: Ray = None,
) -> None:
    """Write each item's image and text embeddings."""
    from fewsight.classifier import Classifier

    finish(Classifier(**running.params).embed_to(reading.source(data), out, ray=ray), out)
