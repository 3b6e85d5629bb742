import json
import shutil
from pathlib import Path

import openpyxl
import pyarrow.parquet as pq
import pytest
from helpers import python, read_csv, swatch

from fewsight import read_items

FIELDS = ["prediction", "confidence", "unfamiliar", "error"]
SHARED = Path(__file__).parents[2] / "shared" / "data"


def test_help_imports_nothing_heavy():
    code = "import sys, fewsight.cli.main; print({'numpy', 'torch', 'pydantic'} & set(sys.modules))"
    assert python(code) == "set()\n"


def test_fit_says_what_to_expect_and_predict_keeps_the_rows(cli, tiny, colours):
    said = cli("fit", colours / "train", "--backbone", tiny, "-o", "m").out
    assert "Expect about 100% right (95% interval 82% to 100%)" in said
    rows = cli(
        "predict", colours / "test.csv", "--model", "m", "--probabilities", "--coverage", 0.9
    ).rows
    assert list(rows[0]) == [
        "image",
        "text",
        "label",
        *FIELDS,
        "p:blue",
        "p:green",
        "p:red",
        "candidates",
    ]
    assert [row["image"] for row in rows] == [
        row["image"] for row in read_csv(colours / "test.csv")
    ]
    assert all(
        json.loads(row["candidates"]) == [row["prediction"]] == [row["label"]] for row in rows
    )
    assert {row["unfamiliar"] for row in rows} <= {"true", "false"}


def test_fitting_on_the_spot_with_settings(cli, tiny, colours):
    options = ["--method", "prototype", "--set", "text_weight=0", "--shots", 1, "--coverage", 0.9]
    result = cli(
        "predict", colours / "test", "--examples", colours / "train", "--backbone", tiny, *options
    )
    assert "label" not in result.rows[0]
    assert all(row["prediction"] == Path(row["image"]).parent.name for row in result.rows)
    assert result.err.count("Too few examples to promise") == 1


def test_every_output_format_keeps_text_as_text(cli, model):
    texts = ["=1+1", "-5", "<script>", "a\rb", "'@x"]
    lines = [
        json.dumps({"text": text, "prediction": i, "input_prediction": "x"})
        for i, text in enumerate(texts)
    ]
    Path("in.jsonl").write_text("\n".join(lines))
    for suffix in ("csv", "jsonl", "parquet", "xlsx"):
        cli("predict", "in.jsonl", "--model", model, "-o", f"out.{suffix}")
        items = read_items(f"out.{suffix}")
        assert [item.text for item in items] == texts
        assert list(items[0].fields) == [
            "text",
            "input_input_prediction",
            "input_prediction",
            *FIELDS,
        ]
    assert [row["text"] for row in read_csv("out.csv")][:2] == ["'=1+1", "-5"]
    assert openpyxl.load_workbook("out.xlsx").active["A2"].data_type == "s"
    assert sorted(path.name for path in Path().iterdir() if "partial" in path.name) == []


def test_bad_rows_carry_an_error_and_exit_3(cli, model):
    swatch("red").save("good.png")
    Path("empty.jpg").touch()
    Path("t.csv").write_text("image,text\nempty.jpg,\ngood.png,\ngone.jpg,blue blue blue 7\n")
    empty, good, gone = cli("predict", "t.csv", "--model", model, code=3).rows
    assert (empty["prediction"], empty["error"]) == ("", "the image file is empty")
    assert (good["prediction"], good["error"]) == ("red", "")
    assert gone["prediction"] == "blue"
    assert gone["error"].endswith("answered from the text alone")


def test_bad_examples_are_refused_unless_skipped(cli, tiny, colours):
    shutil.copytree(colours / "train", "train")
    Path("train/red/broken.jpg").write_text("<html>")
    message = cli("fit", "train", "--backbone", tiny, "-o", "m", code=2).err
    assert "broken.jpg" in message
    assert "--skip-bad" in message
    assert "18 examples" in cli("fit", "train", "--backbone", tiny, "-o", "m", "--skip-bad").out


def test_evaluate_matches_labels_by_name_and_counts_the_rest(cli, model, colours):
    rows = [
        ("test/red/100.png", "Red "),
        ("train/red/0.png", "red"),
        ("test/blue/100.png", "navy"),
        ("test/blue/101.png", ""),
    ]
    Path("t.csv").write_text("image,label\n" + "\n".join(map(",".join, rows)))
    result = cli(
        "evaluate", "t.csv", "--image-root", colours, "--model", model, "--json", "--coverage", 0.9
    )
    metrics = result.json
    assert (metrics["n"], metrics["unlabelled"], metrics["also_examples"]) == (3, 1, 1)
    assert metrics["accuracy"] == metrics["recall"] == metrics["coverage"] == pytest.approx(2 / 3)
    assert (metrics["balanced_accuracy"], metrics["mean_candidates"]) == (0.5, 1)
    assert metrics["per_class"]["navy"] == {"n": 1, "precision": 0, "recall": 0, "f1": 0}
    assert "no class 'navy'" in result.err
    assert "66.7%" in cli("evaluate", "t.csv", "--image-root", colours, "--model", model).out


def test_embed_writes_a_vector_for_each_part(cli, tiny, colours):
    cli(
        "embed",
        colours / "test.csv",
        colours / "test/red/100.png",
        "--backbone",
        tiny,
        "-o",
        "e.parquet",
    )
    rows = pq.read_table("e.parquet").to_pylist()
    assert len(rows) == 13
    assert len(rows[0]["text_embedding"]) == 32
    assert (rows[12]["image_embedding"], rows[12]["text_embedding"]) == (
        rows[0]["image_embedding"],
        None,
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict t.csv", "Give a classifier"),
        ("predict t.csv --model m --classes a,b", "already fitted"),
        ("predict t.csv --classes a,b -o t.csv", "also an input"),
        ("predict a.png --examples t.csv -o t.csv", "also an input"),
        ("predict t.csv --classes a,b -o out.doc", "must end in"),
        ("predict t.csv --classes a,b --coverage 90", "between 0 and 1"),
        ("predict t.csv --classes a,b --set nonsense", "KEY=VALUE"),
        ("predict gone.csv --classes a,b", "does not exist"),
        ("predict empty --classes a,b", "no images in empty"),
        ("fit t.csv -o .", "did not write"),
        ("fit t.csv -o m --shots 2", "x has 1"),
        ("fit a.png -o m", "has a label"),
        ("demo -o .", "did not write"),
    ],
)
def test_bad_usage_exits_2_with_one_message(cli, arguments, message):
    Path("t.csv").write_text("text,label\na,x\nb,y\n")
    Path("a.png").touch()
    Path("empty").mkdir()
    result = cli(*arguments.split(), code=2)
    assert message in result.err
    assert (result.out, result.err.count("\n")) == ("", 1)
    assert Path("t.csv").read_text() == "text,label\na,x\nb,y\n"


@pytest.mark.weights
def test_the_demo_shows_that_examples_help(cli):
    lines = cli("demo").out.splitlines()
    by_name, with_examples = (int(line.split("%")[0].split()[-1]) for line in lines[1:3])
    assert with_examples >= max(75, by_name + 10)
    assert len(read_csv("fewsight-demo/predictions.csv")) == 200


@pytest.mark.weights
@pytest.mark.skipif(not SHARED.exists(), reason="needs the benchmark data")
def test_the_main_job_on_real_products(cli):
    data = SHARED / "flipkart"
    cli("predict", data / "test.csv", "--examples", data / "train.csv", "-o", "out.csv")
    rows = read_csv("out.csv")
    assert sum(row["prediction"] == row["label"] for row in rows) / len(rows) >= 0.91
