"""Running a job on Ray Data, into a folder of Parquet shards."""

import io
import logging
import pickle
import uuid
from collections.abc import Iterator
from typing import Any

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

from fewsight.errors import FewsightError
from fewsight.extras import require
from fewsight.files import digest
from fewsight.items.source import Source
from fewsight.jobs.columns import Columns
from fewsight.jobs.job import Job, Tally
from fewsight.jobs.journal import answered, stamp
from fewsight.progress import progress_bar
from fewsight.threads import batched

SHARD_ROWS = 512
#: The shards handed to Ray at a time, which bounds what the driver holds.
WAVE = 256
RETRIES = 3
MARKER, FINISHED = "_fewsight", "_SUCCESS"


class _Worker:
    def __init__(self, job: Job, columns: Columns) -> None:
        self._job, self._columns = job, columns

    def __call__(self, batch: pa.Table) -> pa.Table:
        (shard,) = batch.to_pylist()
        pairs = enumerate(answered(self._job, pickle.loads(shard["items"])), shard["first"])
        rows = [
            self._columns.row(item.fields, {"row": row, **answer}) for row, (item, answer) in pairs
        ]
        pq.write_table(self._columns.to_arrow(rows), content := io.BytesIO())
        return pa.table({"name": [shard["name"]], "content": [content.getvalue()]})


def run_on_ray(job: Job, source: Source, output: str, address: str = "local") -> Tally:
    """Shards are named by all that they rest on, so a second run keeps those that still hold."""
    require("ray")
    system, folder = fsspec.url_to_fs(output)
    if system.isfile(folder) or (
        system.exists(folder) and system.ls(folder) and not system.exists(f"{folder}/{MARKER}")
    ):
        raise FewsightError(f"{output} exists and fewsight did not write it. Choose a new folder.")
    system.makedirs(folder, exist_ok=True)
    system.pipe_file(f"{folder}/{MARKER}", b"")
    earlier = {path.rpartition("/")[2] for path in system.ls(folder, detail=False)} - {MARKER}
    if FINISHED in earlier:
        system.rm_file(f"{folder}/{FINISHED}")
    columns = Columns(source.columns, source.types, {"row": int, **job.fields})
    fingerprint, wanted = job.fingerprint, []

    def missing() -> Iterator[dict[str, Any]]:
        for index, items in enumerate(batched(source, SHARD_ROWS)):
            key = digest(fingerprint, [(stamp(item), item.fields) for item in items])
            wanted.append(name := f"part-{index:07}-{key[:12]}.parquet")
            if name not in earlier:
                yield {"name": name, "first": index * SHARD_ROWS, "items": pickle.dumps(items)}

    with progress_bar("Working", None, "shard") as bar:
        for wave in batched(missing(), WAVE):
            for shard in _compute(wave, job, columns, address):
                draft = f"{folder}/.{uuid.uuid4().hex}.tmp"
                system.pipe_file(draft, shard["content"])
                system.mv(draft, f"{folder}/{shard['name']}")
                bar.update()
    for name in earlier - set(wanted):
        if name.startswith("part-") or name.endswith(".tmp"):
            system.rm_file(f"{folder}/{name}")
    errors = [
        pq.read_table(f"{folder}/{name}", columns=["error"], filesystem=system)[0]
        for name in wanted
    ]
    system.pipe_file(f"{folder}/{FINISHED}", b"")
    return Tally(sum(map(len, errors)), sum(len(column) - column.null_count for column in errors))


def _compute(
    shards: list[dict[str, Any]], job: Job, columns: Columns, address: str
) -> Iterator[Any]:
    import ray

    try:
        if not ray.is_initialized():
            local = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
            ray.init(address, logging_level=logging.ERROR, **local if address == "local" else {})
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        ray.data.DataContext.get_current().enable_progress_bars = False
        # One worker per GPU, or else per machine: a runtime uses all the cores that it finds.
        cores = [
            n["Resources"]["CPU"] for n in ray.nodes() if n["Alive"] and n["Resources"].get("CPU")
        ]
        gpus = int(ray.cluster_resources().get("GPU", 0))
        yield from (
            ray.data.from_arrow([pa.Table.from_pylist([shard]) for shard in shards])
            .map_batches(
                _Worker,
                fn_constructor_args=(job, columns),
                batch_size=1,
                batch_format="pyarrow",
                compute=ray.data.ActorPoolStrategy(min_size=1, max_size=gpus or len(cores) or 1),
                max_restarts=RETRIES,
                max_task_retries=RETRIES,
                **{"num_gpus": 1} if gpus else {"num_cpus": min(cores, default=1)},
            )
            .iter_rows()
        )
    except (ConnectionError, ray.exceptions.RayError) as error:
        raise FewsightError(
            f"Ray failed: {str(error).strip().splitlines()[-1]}\nFinished shards are kept: run "
            "the same command again to carry on."
        ) from error
