"""`fewsight inspect`."""

from fewsight.cli.options import Data, Reading, Report
from fewsight.files import check_report


def inspect(data: Data, reading: Reading, report: Report = None) -> None:
    """Count classes and texts, and find unreadable files and duplicates. Each DATA is a split."""
    from fewsight.analysis import inspection
    from fewsight.reports.inspection import write_inspection

    check_report(report, data)
    short = len({path.resolve().name for path in data}) == len(data)
    names = [path.resolve().name if short else str(path) for path in data]
    sources = [reading.source(path, labelled=True) for path in data]
    found = inspection.inspect(dict(zip(names, sources, strict=True)))
    print(found.headline)
    for split in found.splits:
        counts = [split.counts[name] for name in found.classes]
        classes = f", {min(counts):,} to {max(counts):,} a class" if any(counts) else ""
        words = (
            ", texts of {mean:.1f} words (median {median:g})".format(**split.lengths)
            if split.words
            else ""
        )
        print(f"  {split.name}: {split.size:,} items{classes}{words}")
    print("\n".join(found.findings) or "Nothing looks wrong.")
    for item, error in found.unreadable[:5]:
        print(f"  {item.name}: {error}")
    if report:
        write_inspection(report, found)
