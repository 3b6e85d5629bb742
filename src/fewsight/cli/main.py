"""The `fewsight` program: its commands, its messages and its exit codes."""

import io
import logging
import os
import re
import sys

import typer

from fewsight.cli import (
    accelerate,
    demo,
    download,
    embed,
    evaluate,
    export,
    fit,
    inspect,
    label,
    predict,
    serve,
    study,
)
from fewsight.cli.groups import with_groups
from fewsight.errors import FewsightError

app = typer.Typer(
    help="Label images, or images with their text, from class names and a few examples.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    predict.predict,
    evaluate.evaluate,
    fit.fit,
    embed.embed,
    inspect.inspect,
    study.study,
    accelerate.accelerate,
    label.label,
    serve.serve,
    export.export,
    download.download,
):
    app.command()(with_groups(command))


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(record.getMessage(), file=sys.stderr)


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    log = logging.getLogger("fewsight")
    log.handlers, log.propagate = [_Messages()], False
    log.setLevel(logging.INFO)
    try:
        app(_with_ray_address(sys.argv[1:]), prog_name="fewsight")
    except FewsightError as error:
        _fail(str(error))
    except OSError as error:
        place = f" ({os.fsdecode(error.filename)})" if isinstance(error.filename, str) else ""
        _fail(f"{error.strerror or error}{place}. Mend that and run the same command again.")


def _with_ray_address(arguments: list[str]) -> list[str]:
    """Typer has no option whose value may be left out, so a bare `--ray` is given one here."""
    return [
        "--ray=local" if word == "--ray" and not re.fullmatch(r"auto|local|.+:\d+", after) else word
        for word, after in zip(arguments, [*arguments[1:], ""], strict=False)
    ]


def _fail(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)
