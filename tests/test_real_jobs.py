"""The how-to pages, run as written on generated data."""

import datetime
import re
import shlex
import shutil
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import openpyxl
import pytest
from helpers import COLOURS, encoded, read_csv, swatch

from fewsight import Classifier, FewsightError, Item, read_items
from fewsight.encoders import backbones
from fewsight.items import downloads
from fewsight.jobs.sorting import Sorter, Sorting, folder_names

HOW_TO = Path(__file__).parents[1] / "docs" / "how-to"


@pytest.fixture
def follow(cli, tiny, monkeypatch):
    """Runs a page's commands, with the tiny backbone standing in for the default one."""
    monkeypatch.setattr(backbones, "_from_hub", lambda *_: tiny / backbones.WEIGHTS[0])

    def run(page, code=0):
        blocks = re.findall(r"```sh\n(.*?)```", (HOW_TO / page).read_text(encoding="utf-8"), re.S)
        lines = "".join(blocks).replace("\\\n", " ").splitlines()
        return [cli(*shlex.split(line)[1:], code=code) for line in lines]

    return run


@pytest.fixture
def site():
    """A local server of pictures, such as /red/3. Gives its address and its count of requests."""
    requests = Counter()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests[self.path] += 1
            _, colour, seed = self.path.split("/")
            busy = colour == "down" or (seed == "1" and requests[self.path] == 1)
            self.send_response(503 if busy else 200 if colour in COLOURS else 404)
            self.end_headers()
            if colour in COLOURS and not busy:
                self.wfile.write(encoded(swatch(colour, int(seed))))

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def save_pictures(folder, colour, seeds):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        swatch(colour, seed).save(f"{folder}/IMG_{seed % 100}.png")


def test_the_shop(follow, cli, site):
    address, requests = site
    book, day = openpyxl.Workbook(), datetime.date(2026, 3, 1)
    book.active.append(
        ["SKU", "Image", "Title", "Description", "Category", "Family", "Added", "Price"]
    )
    for colour in COLOURS:
        swatch(colour, 99).save(f"{colour}.png")
        for i in range(10):
            image = {0: f"{colour}.png", 7: f"{address}/gone/7", 9: f"{address}/gone/9"}.get(
                i, f"{address}/{colour}/{i}"
            )
            category = colour if i < 8 else None
            book.active.append(
                [
                    f"00{i}",
                    image,
                    colour,
                    f"{colour} {colour} {i}",
                    category,
                    f"{colour}{i // 2}",
                    day,
                    9.5,
                ]
            )
    book.save("products.xlsx")
    refused = cli("predict", "products.xlsx", "--classes", "a,b", "--text-column", "Title", code=2)
    assert ("--download" in refused.err, requests) == (True, {})

    evaluated, _ = follow("shop.md", code=3)
    assert re.search(r"items +24\naccuracy +100.0%", evaluated.out)
    header, *rows = openpyxl.load_workbook("filled.xlsx").active.values
    rows = [dict(zip(header, row, strict=True)) for row in rows]
    assert [row["prediction"] for row in rows] == [colour for colour in COLOURS for _ in range(2)]
    assert (rows[0]["SKU"], rows[0]["Added"].date(), rows[0]["Price"]) == ("008", day, 9.5)
    assert rows[1]["error"] == "cannot download the image: HTTP 404; answered from the text alone"
    assert (requests["/red/1"], requests["/red/2"]) == (2, 1)


def test_downloads_give_up(site, tmp_path, monkeypatch):
    address, requests = site
    monkeypatch.setattr(downloads, "MAX_BYTES", 50)
    (tmp_path / "t.csv").write_text(f"image\n{address}/down/0\n{address}/red/50\n")
    down, large = read_items(tmp_path / "t.csv", download=True)
    assert (down.error, requests["/down/0"]) == ("cannot download the image: HTTP 503", 4)
    assert large.error == "cannot download the image: over 50 bytes"


def test_groups_and_copies_never_straddle_folds(tiny, monkeypatch):
    items = [
        Item(encoded(swatch(c, i % 7)), label=c, fields={"g": f"{c}{i // 2}"})
        for c in COLOURS
        for i in range(8)
    ]
    trained, fit = [], Classifier.fit
    monkeypatch.setattr(Classifier, "fit", lambda self, x: trained.append(x) or fit(self, x))
    metrics = Classifier(backbone=tiny).cross_validate(items, folds=3, group_column="g").metrics
    assert (metrics["n"], metrics["also_examples"], len(trained)) == (24, 0, 3)
    assert all(set(Counter(i.fields["g"] for i in fold).values()) == {2} for fold in trained)


def test_the_photographer(follow):
    for colour in COLOURS:
        save_pictures(f"examples/{colour}", colour, range(10))
    save_pictures("Pictures/2025/may", "red", [0])
    save_pictures("Pictures/2026", "red", [100, 1])
    save_pictures("Pictures/snow", (250, 250, 250), [0])
    originals = {path: path.read_bytes() for path in Path("Pictures").rglob("*.png")}

    def sorted_pictures():
        return {path.read_bytes(): path.parent.name for path in Path("Sorted").rglob("*.png")}

    follow("photos.md")
    assert sorted_pictures().keys() == set(originals.values())
    assert sorted_pictures()[originals[Path("Pictures/snow/IMG_0.png")]] == "_unsure"
    assert sorted_pictures()[originals[Path("Pictures/2026/IMG_1.png")]] == "red"

    save_pictures("examples/snow", (250, 250, 250), range(10))
    follow("photos.md")
    assert sorted_pictures()[originals[Path("Pictures/snow/IMG_0.png")]] == "snow"
    assert len(list(Path("Sorted").rglob("*.png"))) == 4
    assert {path: path.read_bytes() for path in Path("Pictures").rglob("*.png")} == originals


def test_a_label_cannot_name_a_path(tmp_path):
    labels = ["../up", "/etc", "..", "a\\b", "a/b", "A_B", "CON", "_unsure", "c:"]
    names = list(folder_names(labels).values())
    assert len({name.casefold() for name in [*names, "_unsure"]}) == len(labels) + 1
    assert all((tmp_path / name).resolve().parent == tmp_path.resolve() for name in names)
    with pytest.raises(FewsightError, match="inside the folder"):
        Sorter(Sorting(tmp_path / "sorted"), labels, [tmp_path])


def test_the_factory(follow, cli):
    defects = {
        "a": "red",
        "b": "blue",
        "c": (200, 200, 0),
        "d": (200, 0, 200),
        "e": (240, 240, 240),
    }
    save_pictures("parts/good", "green", range(100))
    for name, colour in defects.items():
        save_pictures(f"parts/{name}", colour, range(8))
    save_pictures("today/1", "green", range(100, 120))
    save_pictures("today/2", "red", range(100, 103))

    _, evaluated, _, _ = follow("factory.md")
    assert "0 of 40 (95% interval 0.0% to 8.8%)" in evaluated.out
    flags = [row["review"] for row in read_csv("today.csv")]
    assert (flags[:20].count("true") <= 3, flags[20:]) == (True, ["true"] * 3)

    predict = ["predict", "today/2", "--model", "inspector", "--probabilities"]
    even, weighted = (
        float(cli(*predict, *p).rows[0]["p:good"]) for p in ([], ["--priors", "good=0.5"])
    )
    assert weighted / (1 - weighted) == pytest.approx(5 * even / (1 - even), rel=0.01)
    assert "takes 99" in cli(*predict, "--background", "good", "--recall", 0.99, code=2).err
    shutil.rmtree("siglip2")
    assert cli(*predict).rows[0]["prediction"] == "a"
