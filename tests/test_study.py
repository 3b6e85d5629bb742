import json
import shutil
from pathlib import Path

import pytest
from helpers import read_csv, swatch

from fewsight.study import runs
from fewsight.study.plan import Data, Protocol, read_plan
from fewsight.study.splits import read_splits

STUDY = """
seeds = [0, 1]
[data.colours]
train = "train"
test = "test.csv"
[protocol]
validation = 0.34
[[experiment]]
name = "prototype"
method = "prototype"
shots = [1, 4]
grid = { text_weight = [1, 0] }
[[experiment]]
name = "chosen"
method = "prototype"
shots = [2]
grid = { text_weight = [1, 0] }
choose = true
"""


@pytest.fixture
def study(cli, colours, tiny):
    shutil.copytree(colours, ".", dirs_exist_ok=True)
    Path("s.toml").write_text(STUDY)
    return ["study", "s.toml", "-o", "out", "--backbone", tiny]


def test_a_study_resumes_and_chooses_without_the_test_set(cli, study, monkeypatch):
    fits, scored, fit, score = [], [], runs.Classifier.fit, runs.Classifier.score

    def counted_fit(self, *arguments, **options):
        fits.append(self.method)
        if len(fits) == 4:
            raise KeyboardInterrupt
        return fit(self, *arguments, **options)

    monkeypatch.setattr(runs.Classifier, "fit", counted_fit)
    monkeypatch.setattr(
        runs.Classifier, "score", lambda self, x: scored.extend(x) or score(self, x)
    )
    cli(*study, code=130)
    cli(*study)
    assert len(fits) == 8 + 2 * 3 + 1
    rows = read_csv("out/results.csv")
    assert [row["experiment"] for row in rows] == ["prototype"] * 8 + ["chosen"] * 2
    assert [json.loads(row["settings"])["text_weight"] for row in rows[8:]] == [0, 0]
    assert {item.image.parts[-3] for item in scored} == {"train"}
    assert "100.0 ± 0.0" in Path("out/report.html").read_text(encoding="utf-8")

    swatch("blue").save("test/red/100.png")
    cli(*study)
    assert float(read_csv("out/results.csv")[-1]["accuracy"]) == pytest.approx(11 / 12)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("seeds", "seed", "seed: Extra inputs"),
        (
            "text_weight = [1, 0] }\nchoose",
            "text_wieght = [1] }\nchoose",
            "no setting 'text_wieght'",
        ),
        ('method = "prototype"', 'method = "prototipe"', "got 'prototipe'"),
        ("[protocol]", "[protocol", "line 6"),
        ('"test.csv"', '"tset.csv"', "does not exist"),
        ('"test.csv"', '"test.csv"\nlayout = { text_colum = "a" }', "text_colum"),
        ("shots = [2]", "shots = [5]", "Cannot draw 5"),
    ],
)
def test_a_typo_stops_the_study_before_any_work(cli, study, right, wrong, message):
    Path("s.toml").write_text(STUDY.replace(right, wrong))
    assert message in cli(*study, code=2).err
    assert not Path("out").exists()


def test_the_protocol_pools_then_splits_each_class(colours):
    data = Data(train=colours / "train.csv", test=colours / "test.csv")
    splits = read_splits(data, Protocol(classes=2, train_pool=4, test_pool=1, validation=0.25))
    assert splits.classes == ["red", "green"]
    assert [[i.label for i in part] for part in (splits.set_aside, splits.test)] == [
        ["red", "green"],
        ["green", "red"],
    ]
    assert {item.image.stem for item in splits.pool + splits.set_aside} == {"0", "1", "2", "3"}


def test_the_coca_study_runs_whole(cli, page, colours, tiny):
    quick = ["--shots", 3, "--set", "epochs=2", "--set", "blocks=1"]
    cli("study", "coca", "-o", "out", "--data", colours, "--backbone", tiny, *quick)
    experiments = {row["experiment"] for row in read_csv("out/results.csv")}
    assert experiments == {experiment.name for experiment in read_plan("coca").experiment}
    page.goto(Path("out/report.html").resolve().as_uri())
    assert page.inner_text("main").count(": silhouette") == 3
    assert page.evaluate("[...document.images].every(i => i.naturalWidth > 0)")


def test_the_image_text_study_reads_upmc_in_its_own_layout(cli, tiny):
    for split, count in (("train", 12), ("test", 2)):
        lines = []
        for label, colour in {"hot_dog": "red", "pho": "green", "apple_pie": "blue"}.items():
            Path(f"upmc-food101/images/{split}/{label}").mkdir(parents=True)
            for i in range(count):
                swatch(colour, i + count).save(
                    f"upmc-food101/images/{split}/{label}/{label}_{i}.jpg"
                )
                lines.append(f'{label}_{i}.jpg,"Recipe, number {i}",{label}')
        Path("upmc-food101/texts").mkdir(exist_ok=True)
        Path(f"upmc-food101/texts/{split}_titles.csv").write_text("\n".join(lines))
    cli("study", "image-text", "-o", "out", "--backbone", tiny, "--set", "epochs=2")
    rows = read_csv("out/results.csv")
    assert (len(rows), {row["n"] for row in rows}, rows[-1]["accuracy"]) == (11, {"4"}, "1.0")
