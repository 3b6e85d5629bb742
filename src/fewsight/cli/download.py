"""`fewsight download`."""

from pathlib import Path
from typing import Annotated

import typer

from fewsight.cli.options import output


def download(
    backbone: Annotated[str, typer.Argument(help="A backbone's name, or hf-hub:OWNER/MODEL.")],
    folder: Annotated[Path, output("The folder to write.")],
) -> None:
    """Copy a backbone into a folder, for a machine with no network."""
    from fewsight.encoders.backbones import download_backbone

    download_backbone(backbone, folder)
    print(f"Copy {folder} to the other machine, and add --backbone {folder.name} there.")
