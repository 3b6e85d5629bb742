"""Real processes, really killed."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from helpers import COLOURS, FEWSIGHT, encoded, python, read_csv, swatch
from test_images import png_header

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
ROWS = 6000


@pytest.fixture(scope="module")
def long_table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    for i in range(30):
        swatch(list(COLOURS)[i % 3], i).save(folder / f"{i}.png")
    for rows in (2000, ROWS, 20_000):
        lines = [f"{i % 30}.png,title {i}" for i in range(rows)]
        (folder / f"{rows}.csv").write_text("image,text\n" + "\n".join(lines))
    return folder / f"{ROWS}.csv"


@pytest.fixture(scope="module")
def command(long_table, model):
    options = ["--model", str(model), "--precision", "float32", "--no-cache"]
    return [*FEWSIGHT, "predict", str(long_table), *options, "-o"]


@pytest.fixture(scope="module")
def unbroken(command, tmp_path_factory):
    output = tmp_path_factory.mktemp("unbroken") / "out.csv"
    subprocess.run([*command, output], check=True)
    assert len(read_csv(output)) == ROWS
    return output.read_bytes()


def start_and_wait_for_a_chunk(command, output, seconds=60):
    # A background test run ignores Ctrl-C, and its children would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen([*command, output], stderr=subprocess.PIPE, text=True)
    signal.signal(signal.SIGINT, before)
    deadline = time.monotonic() + seconds
    while len(list(Path(f"{output}.partial").glob("*.chunk"))) < 2:
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return process


def finish(command, output):
    return subprocess.run([*command, output], capture_output=True, text=True, check=True).stderr


@posix
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_a_killed_job_carries_on(command, unbroken, tmp_path, how):
    output = tmp_path / "out.csv"
    process = start_and_wait_for_a_chunk(command, output)
    process.send_signal(getattr(signal, how))
    assert "Traceback" not in process.communicate()[1]
    assert not output.exists()
    assert "Carrying on" in finish(command, output)
    assert output.read_bytes() == unbroken
    assert list(tmp_path.iterdir()) == [output]


@posix
def test_a_full_disk_stops_the_job_and_loses_nothing(command, unbroken, tmp_path):
    import resource

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    output = tmp_path / "out.csv"
    output.write_text("the last run's")
    done = subprocess.run([*command, output], preexec_fn=small_disk, capture_output=True, text=True)
    assert (done.returncode, output.read_text()) == (2, "the last run's")
    assert "Carrying on" in finish(command, output)
    assert output.read_bytes() == unbroken


@pytest.mark.parametrize("change", ["options", "image", "chunk"])
def test_chunks_that_no_longer_fit_are_discarded(command, unbroken, long_table, tmp_path, change):
    output = tmp_path / "out.csv"
    first = [*command[:-1], "--priors", "red=0.9", "-o"] if change == "options" else command
    process = start_and_wait_for_a_chunk(first, output)
    process.kill()
    process.communicate()
    if change == "image":
        picture = long_table.with_name("0.png")
        picture.write_bytes(picture.read_bytes())
    if change == "chunk":
        chunk = min(tmp_path.glob("*/*.chunk"))
        chunk.write_text(chunk.read_text().replace("red", "tan"))
    assert "Carrying on" not in finish(command, output)
    assert output.read_bytes() == unbroken


@posix
def test_two_runs_cannot_write_one_output(command, tmp_path):
    process = start_and_wait_for_a_chunk(command, tmp_path / "out.csv")
    process.send_signal(signal.SIGSTOP)
    second = subprocess.run([*command, tmp_path / "out.csv"], capture_output=True, text=True)
    process.kill()
    process.communicate()
    assert (second.returncode, "Another run" in second.stderr) == (2, True)


def test_two_processes_share_an_empty_cache(command, unbroken, tmp_path):
    env = os.environ | {"FEWSIGHT_CACHE_DIR": str(tmp_path / "cache")}
    cached = [word for word in command if word != "--no-cache"]
    runs = [subprocess.Popen([*cached, tmp_path / f"{i}.csv"], env=env) for i in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert (tmp_path / "0.csv").read_bytes() == (tmp_path / "1.csv").read_bytes() == unbroken


def peak_memory(arguments):
    process, peak = psutil.Popen([*FEWSIGHT, *map(str, arguments)]), 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    assert process.returncode == 0
    return peak


@pytest.mark.parametrize("job", ["predict", "embed"])
def test_memory_does_not_grow_with_the_job(long_table, model, tiny, tmp_path, job):
    which = ["--model", model] if job == "predict" else ["--backbone", tiny]
    options = [*which, "--precision", "float32", "-o", tmp_path / "out.parquet"]
    small, large = (
        peak_memory([job, long_table.with_name(f"{n}.csv"), *options]) for n in (2000, 20_000)
    )
    assert large < 1.2 * small


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA")
def test_input_past_the_limits_is_refused_under_a_memory_cap(model, tmp_path):
    (tmp_path / "huge.png").write_bytes(png_header(40_000, 25_000))
    (tmp_path / "good.png").write_bytes(encoded(swatch("red")))
    with (tmp_path / "long.jpg").open("wb") as sparse:
        sparse.truncate(3_000_000_000)
    (tmp_path / "t.csv").write_text(
        f"image,text\nhuge.png,\nlong.jpg,\n,{'x ' * 10**6}\ngood.png,\n"
    )
    code = (
        "import resource, sys; resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))\n"
        "from fewsight import Classifier\n"
        "for row in Classifier.load(sys.argv[1], precision='float32').predict_rows(sys.argv[2]):\n"
        "    print(row['error'] or row['prediction'])"
    )
    *refusals, answer = python(code, model, tmp_path / "t.csv").splitlines()
    assert (["limit" in refusal for refusal in refusals], answer) == ([True] * 3, "red")
