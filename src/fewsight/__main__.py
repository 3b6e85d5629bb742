"""`python -m fewsight`."""

from fewsight.cli.main import run

run()
