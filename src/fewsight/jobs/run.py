"""Running a job over a source, into a file or onto stdout."""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from fewsight.errors import FewsightError
from fewsight.files import atomic, check_output_file
from fewsight.items.item import Item
from fewsight.items.remote import as_address
from fewsight.items.source import Source
from fewsight.jobs.columns import Columns
from fewsight.jobs.job import Job, Tally
from fewsight.jobs.journal import Answered, answered, resume, workspace
from fewsight.jobs.writers import write_csv, writer_for
from fewsight.model.answers import Answer
from fewsight.progress import progress_bar

#: Sees every row, also those replayed from an earlier run.
Watcher = Callable[[Item, Answer], None]


def check_destination(
    output: str | Path | None, inputs: Sequence[str | Path | None], ray: str | None, watched: bool
) -> None:
    """Refuse a job before any work is done. It is `watched` if it reports or sorts."""
    if ray and (not output or watched):
        raise FewsightError("--ray needs -o, and takes neither --report nor --sort-into.")
    if output is not None and not ray:
        if as_address(output):
            raise FewsightError("Only --ray writes to an address. Give a local file.")
        writer_for(Path(output))
        check_output_file(Path(output), inputs)


def run_job(
    job: Job,
    source: Source,
    destination: str | Path | None,
    watchers: Sequence[Watcher] = (),
    ray: str | None = None,
) -> Tally:
    """Write one row per item. With no destination, write CSV to stdout.

    The destination has passed `check_destination`.
    """
    if ray and destination:
        from fewsight.jobs.cluster import run_on_ray

        return run_on_ray(job, source, as_address(destination) or str(destination), ray)
    columns = Columns(source.columns, source.types, job.fields)
    tally = Tally()

    def rows(pairs: Answered) -> Iterator[dict[str, Any]]:
        with progress_bar("Working", source.expected_length) as bar:
            for item, answer in pairs:
                for watch in watchers:
                    watch(item, answer)
                tally.rows += 1
                tally.errors += answer["error"] is not None
                bar.update()
                yield columns.row(item.fields, answer)

    if destination is None:
        write_csv(sys.stdout, columns, rows(answered(job, source)))
        return tally
    output = Path(destination)
    with workspace(output) as folder, atomic(output, staging=folder) as draft:
        writer_for(output)(draft, columns, rows(resume(job, source, folder)))
    return tally
