"""The report of `inspect`."""

from pathlib import Path

from fewsight.analysis.inspection import Inspection
from fewsight.reports import plots
from fewsight.reports.page import write_page


def write_inspection(path: str | Path, inspection: Inspection) -> None:
    words = [count for split in inspection.splits for count in split.words]
    lengths = plots.histogram(words, "words in the text") if words else None
    write_page(
        path, "inspection.html", inspection=inspection, splits=inspection.splits, lengths=lengths
    )
