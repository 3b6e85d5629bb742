import shutil
from pathlib import Path

import pytest
from helpers import swatch

from fewsight import Classifier, FewsightError
from fewsight.reports.evaluation import write_evaluation

HOSTILE = "<script>alert(1)</script> $\\frac$ 寿司"


def opened(page, file):
    page.goto(Path(file).resolve().as_uri())
    assert page.evaluate("[...document.images].every(i => i.complete && i.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.locator("script").count() == 0
    return page.inner_text("main")


@pytest.fixture
def messy(cli, colours):
    """A table with a hostile label, a missing file, a missing text, and a copy of an example."""
    shutil.copytree(colours, ".", dirs_exist_ok=True)
    with open("test.csv", "a", encoding="utf-8") as table:
        table.write(f"train/red/0.png,{HOSTILE},{HOSTILE}\ngone.png,,red\n")
    return "test.csv"


def test_the_evaluation_report_leads_with_the_answer(cli, page, messy, tiny):
    options = ["--examples", "train.csv", "--backbone", tiny, "--method", "linear"]
    cli("evaluate", messy, *options, "--report", "r.html", code=3)
    text = opened(page, "r.html")
    assert page.inner_text("h1") == "92.3% of 13 items are labelled right"
    for part in (HOSTILE, "The most confident mistakes", "also examples", "Training"):
        assert part in text
    assert str(Path.cwd()) not in Path("r.html").read_text(encoding="utf-8")


def test_the_prediction_report_shows_classes_and_strangers(cli, page, messy, model):
    swatch((250, 250, 250)).save("white.png")
    cli("predict", messy, "white.png", "--model", model, "--report", "r.html", code=3)
    text = opened(page, "r.html")
    assert "white.png" in page.inner_text("section:has(h2:text('Unfamiliar'))")
    assert "gone.png: the image file does not exist" in text
    assert page.locator("h3").count() == 3


def test_inspect_finds_what_is_wrong(cli, page, messy):
    said = cli("inspect", "train.csv", messy, "--report", "r.html").out
    assert said.startswith(
        "32 items in 4 classes\n  train.csv: 18 items, 0 to 6 a class, texts of 4.0"
    )
    text = opened(page, "r.html")
    for finding in (
        "Unreadable items: 1",
        "any test score: 1",
        "different labels: 1",
        "no text in test.csv: 1",
    ):
        assert finding in said
        assert finding in text


def test_a_report_of_a_hundred_classes_fits_the_page(page, tiny, tmp_path):
    shades = [
        (r, g, b)
        for r in range(20, 256, 50)
        for g in range(20, 256, 50)
        for b in range(20, 220, 50)
    ]
    names = [f"a long name for the shade {shade}" for shade in shades]
    train, test = ([swatch(shade, seed) for shade in shades] for seed in (0, 1))
    write_evaluation(
        tmp_path / "r.html", Classifier(backbone=tiny).fit(train, names).evaluate(test, names)
    )
    assert all(name in opened(page, tmp_path / "r.html") for name in names[::50])


def test_a_report_never_replaces_the_data(fitted, colours, tmp_path):
    table = tmp_path / "texts.csv"
    table.write_text("text\nred\n")
    with pytest.raises(FewsightError, match=r"must end in \.html"):
        fitted.predict_to(table, tmp_path / "out.csv", report=table)
    with pytest.raises(FewsightError, match=r"must end in \.html"):
        write_evaluation(table, fitted.evaluate(colours / "test.csv"))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["text\nred\n"]
