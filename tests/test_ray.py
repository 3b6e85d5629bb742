"""A real local Ray."""

import subprocess
import time
from contextlib import suppress

import psutil
import pyarrow.parquet as pq
import pytest
from helpers import COLOURS, FEWSIGHT, swatch

from fewsight import Classifier, FewsightError, Sorting, read_items

ROWS = 3000


@pytest.fixture
def table(tmp_path):
    for i in range(9):
        swatch(list(COLOURS)[i % 3], i).save(tmp_path / f"{i}.png")
    lines = [f"{i % 10}.png,title {i}" for i in range(ROWS)]
    (tmp_path / "t.csv").write_text("image,text\n" + "\n".join(lines))
    return tmp_path / "t.csv"


def kill_the_worker(driver):
    for process in psutil.Process(driver.pid).children(recursive=True):
        with suppress(psutil.Error):
            if "MapWorker" in " ".join(process.cmdline()):
                process.kill()
                return True
    return False


def test_a_killed_worker_loses_nothing_and_a_rerun_keeps_what_is_done(table, model, tmp_path):
    out = tmp_path / "out"
    command = [*FEWSIGHT, "predict", table, "--model", model, "--ray", "--no-cache", "-o", out]
    driver, deadline = subprocess.Popen(command), time.monotonic() + 180
    while not any(out.glob("part-*")):
        assert driver.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert kill_the_worker(driver)
    assert driver.wait(180) == 3

    Classifier.load(model).predict_to(table, tmp_path / "local.parquet")
    shards = pq.read_table(out).sort_by("row")
    assert shards["row"].to_pylist() == list(range(ROWS))
    assert shards.drop_columns("row").equals(pq.read_table(tmp_path / "local.parquet"))

    first, *others = sorted(out.glob("part-*"))
    first.rename(out / "part-0000000-stale.parquet")
    times = [path.stat().st_mtime_ns for path in others]
    assert subprocess.run(command).returncode == 3
    assert [path.stat().st_mtime_ns for path in others] == times
    assert pq.read_table(out).sort_by("row").equals(shards)


def test_embed_reads_and_writes_fsspec_addresses(colours, tiny, tmp_path):
    data, out = (colours / "test.csv").as_uri(), (tmp_path / "out").as_uri()
    subprocess.run([*FEWSIGHT, "embed", data, "--backbone", tiny, "-o", out, "--ray"], check=True)
    expected = Classifier(backbone=tiny).transform(colours / "test.csv")[:, :32]
    assert pq.read_table(tmp_path / "out")["image_embedding"].to_pylist() == expected.tolist()
    assert {item.label for item in read_items((colours / "test").as_uri())} == set(COLOURS)


def test_sorting_on_ray_is_refused_before_any_work(fitted, colours, tmp_path):
    with pytest.raises(FewsightError, match="neither --report nor --sort-into"):
        fitted.predict_to(colours, tmp_path / "a", sorting=Sorting(tmp_path / "b"), ray="local")
    assert not any(tmp_path.iterdir())
