import logging
import os
import re
import shutil
import subprocess
import sys

import pytest
from helpers import COLOURS, FEWSIGHT, Result, swatch, write_backbone
from hypothesis import HealthCheck, settings

from fewsight import Classifier
from fewsight.cli.main import run

settings.register_profile(
    "quick",
    max_examples=15,
    deadline=None,
    derandomize=True,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["FEWSIGHT_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A small backbone with random weights. It tells colours apart, and knows no words."""
    return write_backbone(tmp_path_factory.mktemp("tiny"), "clip")


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    """`train` and `test`, each as a folder per class and as a table with texts."""
    root = tmp_path_factory.mktemp("colours")
    for split, seeds in (("train", range(6)), ("test", range(100, 104))):
        lines = ["image,text,label"]
        for name in COLOURS:
            (root / split / name).mkdir(parents=True)
            for seed in seeds:
                swatch(name, seed).save(root / split / name / f"{seed}.png")
                lines.append(f"{split}/{name}/{seed}.png,{name} {name} {name} {seed},{name}")
        (root / f"{split}.csv").write_text("\n".join(lines) + "\n")
    return root


@pytest.fixture(scope="session")
def fitted(tiny, colours):
    return Classifier(backbone=tiny, precision="float32").fit(colours / "train.csv")


@pytest.fixture(scope="session")
def model(fitted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model") / "model"
    fitted.save(folder)
    return folder


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    log = logging.getLogger("fewsight")
    for name in ("handlers", "propagate"):
        monkeypatch.setattr(log, name, getattr(log, name))

    def call(*arguments, code=0):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["fewsight", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            run()
        result = Result(*capsys.readouterr())
        assert stop.value.code == code, result.err
        return result

    return call


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if not (program := os.environ.get("CHROMIUM") or next(found, None)):
        pytest.skip("needs Chromium on PATH, or CHROMIUM set to it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A browser tab that fails the test on a script error, a dialog or an outside request."""
    tab, faults = browser.new_page(viewport={"width": 1280, "height": 800}), []
    local = ("file:", "data:", "blob:", "http://127.0.0.1:")
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    tab.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    yield tab
    tab.close()
    assert faults == []


@pytest.fixture
def server(tmp_path):
    """Starts `fewsight` with some arguments on a free port, and gives its process and address."""
    processes = []

    def start(*arguments):
        command = [*FEWSIGHT, *map(str, arguments), "--port", "0"]
        processes.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True))
        for line in processes[-1].stderr:
            if found := re.search(r"Open (http://[\d.:]+)/", line):
                return processes[-1], found[1]
        raise AssertionError("the server did not start")

    yield start
    for process in processes:
        process.kill()
        process.communicate()
