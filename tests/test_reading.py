import json
import unicodedata

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import encoded, swatch
from hypothesis import given
from hypothesis import strategies as st

from fewsight import FewsightError, Item, read_items
from fewsight.items.cells import escape, unescape
from fewsight.items.class_lists import read_classes
from fewsight.items.draws import draw_shots
from fewsight.items.labels import Matcher, find_classes
from fewsight.items.python_input import labelled_items

ROWS = [
    ("pics/a.jpg", "Café crème, 2 × 250 g; “fresh”", "café"),
    ("pics/007", "two\nlines", "NA"),
    ("pics/c.jpg", None, "01"),
    ("pics/d.jpg", 'a 12" pizza', None),
]


def table(delimiter=",", header="image,text,label", newline="\n", above="", slash="/"):
    def quoted(cell):
        return '"' + (cell or "").replace('"', '""').replace("/", slash) + '"'

    lines = [header.replace(",", delimiter), *(delimiter.join(map(quoted, row)) for row in ROWS)]
    return above + newline.join(lines) + newline


def summary(path, **layout):
    items = read_items(path, **layout)
    return [(i.image.relative_to(path.parent).as_posix(), i.text, i.label) for i in items]


@pytest.mark.parametrize(
    "content",
    [
        table().encode(),
        table(";").encode("cp1252"),
        table("\t", newline="\r\n").encode("utf-16"),
        table(newline="\r").encode("utf-8-sig"),
        table(header=" Image,TEXT ,Label").encode(),
        table(header="File Name,caption,category").encode(),
        table(header="path,title,class", slash="\\").encode(),
        table(";", above="Stock list, by category\n;;\n").encode(),
        table(";", above="sep=;\n").encode(),
        table(newline="\n\n,,\n").encode(),
        table(header="image,text,label,,").encode(),
    ],
    ids=range(11),
)
def test_csv_as_people_save_it(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content)
    assert summary(tmp_path / "t.csv") == ROWS


def test_an_accent_far_down_a_windows_file(tmp_path):
    (tmp_path / "t.csv").write_bytes(
        ("text,label\n" + "plain,a\n" * 99_999 + "né,b").encode("cp1252")
    )
    assert read_items(tmp_path / "t.csv")[-1].text == "né"


def test_other_formats(tmp_path):
    frame = pd.DataFrame(ROWS, columns=["image", "text", "label"])
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in [["Stock"], [], list(frame), *ROWS, ["pics/e.jpg", None, 10]]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert summary(tmp_path / "t.parquet") == summary(tmp_path / "t.jsonl") == ROWS
    assert summary(tmp_path / "t.xlsx") == [*ROWS, ("pics/e.jpg", None, "10")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("path,filename,label\na,b,c", "'path', 'filename' could each be the image"),
        ("id,size\n1,2", "no image or text column, only 'id', 'size'"),
        ("id,kind\n1,hat\n2,photo\n3,cap", "only 'id', 'kind'"),
        ('text,label\n"open,a\nb,c', "line 2"),
        ("", "is empty"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, content, message):
    (tmp_path / "t.csv").write_text(content)
    with pytest.raises(FewsightError, match=message):
        read_items(tmp_path / "t.csv")


def test_an_unquoted_comma_is_that_rows_error_unless_there_is_one_column(tmp_path):
    (tmp_path / "two.csv").write_text("text,label\nred, large,hat\nblue,cap\n")
    (tmp_path / "one.csv").write_text("text\nred, large\nblue\n")
    bad, good = read_items(tmp_path / "two.csv")
    assert ("3 cells" in bad.error, bad.text, good.error) == (True, None, None)
    assert [item.text for item in read_items(tmp_path / "one.csv")] == ["red, large", "blue"]


def test_upmc_layout(tmp_path):
    (tmp_path / "t.csv").write_text('a.jpg,Title,hot_dog\nb.jpg,"Pie, warm",pie\nc.jpg,Pho,pho\n')
    layout = {"columns": ["image", "text", "label"], "only_labels": ["hot_dog", "pho"]}
    assert summary(tmp_path / "t.csv", image_root=tmp_path / "images/{label}", **layout) == [
        ("images/hot_dog/a.jpg", "Title", "hot_dog"),
        ("images/pho/c.jpg", "Pho", "pho"),
    ]


def test_hugging_face_shards(tmp_path):
    content = encoded(swatch("red"))
    info = {"info": {"features": {"label": {"names": ["cat", "dog"], "_type": "ClassLabel"}}}}
    for shard, labels in enumerate([[1, 0], [-1]]):
        rows = pa.table(
            {"image": [{"bytes": content, "path": None}] * len(labels), "label": labels}
        )
        rows = rows.replace_schema_metadata({"huggingface": json.dumps(info)})
        pq.write_table(rows, tmp_path / f"train-{shard}.parquet")
    assert [(i.image, i.label) for i in read_items(tmp_path)] == [
        (content, label) for label in ("dog", "cat", None)
    ]


def test_folders_skip_litter_and_read_each_picture_once(tmp_path):
    wanted = ["cat/a.JPG", "cat/kittens/b.png", "dog/c.heic"]
    litter = [
        ".DS_Store",
        "cat/._a.jpg",
        "cat/Thumbs.db",
        "__MACOSX/a.jpg",
        ".ipynb_checkpoints/a.jpg",
    ]
    for name in wanted + litter:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    for name, target in [
        ("loop", tmp_path),
        ("above", tmp_path.parent),
        ("dogs", tmp_path / "dog"),
    ]:
        (tmp_path / "cat" / name).symlink_to(target, target_is_directory=True)
    found = [(i.image.relative_to(tmp_path).as_posix(), i.label) for i in read_items(tmp_path)]
    assert found == [(name, name[:3]) for name in wanted]
    assert {item.label for item in read_items(tmp_path, labelled=False)} == {None}


def test_spellings_of_a_label_are_one_class():
    decomposed = unicodedata.normalize("NFD", "café")
    labels = ["Cat", "cat ", "cat", decomposed, "café", "1", "01", "None"]
    classes = find_classes([Item(label=label) for label in labels])
    assert classes == ["01", "1", "None", "café", "cat"]
    assert [Matcher(classes).index(label) for label in labels] == [4, 4, 4, 3, 3, 1, 0, 2]


def test_folders_and_named_classes_stay_apart():
    assert find_classes([Item(label=name, label_is_folder=True) for name in "Aa"]) == ["A", "a"]
    assert find_classes([Item(label=name) for name in "Aa"], ["A", "a"]) == ["A", "a"]
    assert find_classes([Item(label="cat", label_is_folder=True)], ["Cat", "Dog"]) == ["Cat", "Dog"]


def test_a_frame_keeps_integers_and_drops_blanks():
    frame = pd.DataFrame({"title": ["a", None, "c"], "label": [10, None, 2]})
    assert [(i.text, i.label) for i in labelled_items(frame)] == [("a", 10), (None, None), ("c", 2)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.txt", "café, large\r\n\r\nNA \r\n".encode("utf-16")),
        (
            "c.csv",
            "café, large\nNA\n".encode("cp1252").replace(b"caf\xe9, large", b'"caf\xe9, large"'),
        ),
        ("c.csv", "Label;Description\ncafé, large;\nNA;\n".encode("utf-8-sig")),
    ],
)
def test_class_lists(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_classes(tmp_path / name) == {"café, large": None, "NA": None}


def test_class_descriptions_and_typed_names(tmp_path):
    (tmp_path / "c.csv").write_text("label,description\nSKU-1,a red hat\n")
    assert read_classes(tmp_path / "c.csv") == {"SKU-1": "a red hat"}
    assert list(read_classes("cat, dog")) == ["cat", "dog"]
    with pytest.raises(FewsightError, match="does not exist"):
        read_classes("clases.txt")


def test_draws_are_exact_and_follow_the_seed():
    items = [Item(text=str(i), label=i % 3) for i in range(30)]
    drawn = draw_shots(items, 4, seed=1)
    assert [item.label for item in drawn] == [0] * 4 + [1] * 4 + [2] * 4
    assert drawn == draw_shots(items, 4, seed=1) != draw_shots(items, 4, seed=2)
    with pytest.raises(FewsightError, match="0 has 10"):
        draw_shots(items, 11)


@given(st.text("'=+-@15a.", max_size=5))
def test_escaping_can_be_undone(text):
    assert unescape(escape(text)) == text
