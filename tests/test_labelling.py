from contextlib import closing
from pathlib import Path

import pytest
from helpers import COLOURS, encoded, read_csv, swatch
from playwright.sync_api import expect

from fewsight import Classifier, FewsightError, Item, read_items
from fewsight.labelling.desk import Desk


@pytest.fixture
def desk(tiny, tmp_path):
    def open_desk(items):
        made = Desk(
            items,
            tmp_path / "labels.csv",
            dict.fromkeys(COLOURS),
            Classifier(backbone=tiny).encoder,
        )
        made.pool.wait()
        return made

    return open_desk


def colour_of(desk, card):
    return desk.pool.items[card["id"]].image.parent.name


def test_the_first_picks_cover_the_classes_and_teach_the_model(desk, colours):
    opened = desk(read_items(colours / "train", labelled=False))
    first = opened.view()["items"][:3]
    assert {colour_of(opened, card) for card in first} == set(COLOURS)
    opened.answer({card["id"]: colour_of(opened, card) for card in first})
    assert all(card["guess"] == colour_of(opened, card) for card in opened.view()["items"])


def test_a_wrong_label_is_pointed_out(desk, colours):
    opened = desk(read_items(colours / "train", labelled=False))
    labels = {row: item.image.parent.name for row, item in enumerate(opened.pool.items)}
    opened.answer(labels | {0: next(name for name in COLOURS if name != labels[0])})
    assert [(card["id"], card["guess"]) for card in opened.view()["suspects"]] == [(0, labels[0])]


def test_an_existing_file_keeps_its_rows_and_columns(desk, colours, tmp_path):
    first, second = (colours / f"train/red/{i}.png" for i in (0, 1))
    content = f"File;Category;note\n{first};Red;né\ngone.png;blue;\n{second};;later\n"
    (tmp_path / "labels.csv").write_bytes(content.encode("cp1252"))
    opened = desk([Item(first), Item(second), Item(encoded(swatch("blue")), "=1+1")])
    rows = [card["id"] for card in opened.view()["items"]]
    assert len(rows) == 2
    opened.answer(dict.fromkeys(rows, "green"))
    saved = read_items(tmp_path / "labels.csv")
    assert [(i.label, i.fields["note"], i.text) for i in saved] == [
        ("Red", "né", None),
        ("blue", "", None),
        ("green", "later", None),
        ("green", "", "=1+1"),
    ]
    assert saved[-1].image.read_bytes() == encoded(swatch("blue"))
    opened.undo()
    assert [item.label for item in read_items(tmp_path / "labels.csv")] == ["Red", "blue", None]


def test_an_answer_that_cannot_be_saved_does_not_count(desk, colours, tmp_path):
    with closing(desk(read_items(colours / "train", labelled=False))) as opened:
        (tmp_path / "labels.csv").write_text("image,label\nsomeone.png,else\n")
        with pytest.raises(FewsightError, match="Something else changed"):
            opened.answer({0: "red"})
        assert opened.view()["labelled"] == 0


def test_labelling_by_keyboard_survives_a_kill(server, page, tiny, colours, tmp_path):
    command = ["label", colours / "train.csv", "-o", "labels.csv", "--backbone", tiny]
    process, address = server(*command)
    page.goto(address)
    expect(page.locator(".card")).to_have_count(12)
    page.keyboard.press("/")
    for count, name in enumerate([*COLOURS, "<img src=x onerror=alert(1)>"], 1):
        page.keyboard.type(name + "\n")
        expect(page.locator("#classes > div")).to_have_count(count)
    page.click("#classes > div:last-child button:text('×')")
    expect(page.locator("#classes > div")).to_have_count(3)

    for count in range(1, 7):
        colour = page.inner_text(".card.current p").split()[0]
        page.keyboard.press(str(list(COLOURS).index(colour) + 1))
        expect(page.locator(".labelled")).to_have_count(count)
    for key, labelled in [("Enter", 7), ("u", 6), ("s", 6), ("a", 11)]:
        page.keyboard.press(key)
        expect(page.locator("#progress")).to_contain_text(f"{labelled} of 18")
    expect(page.locator(".card")).to_have_count(6)
    process.kill()

    rows = read_csv(tmp_path / "labels.csv")
    assert [row["label"] for row in rows] == [Path(row["image"]).parent.name for row in rows]
    assert len(rows) == 11
    page.goto(server(*command)[1])
    expect(page.locator(".card")).to_have_count(7)
    page.keyboard.press("m")
    expect(page.locator("#message")).to_contain_text("Saved the model", timeout=30_000)
    assert Classifier.load(tmp_path / "labels-model").score(colours / "test.csv") == 1


def test_the_saved_model_also_learns_from_the_unlabelled_items(desk, colours, tiny, tmp_path):
    opened = desk(read_items(colours / "train", labelled=False))
    opened.save(tmp_path / "names-alone")
    *first, skipped = opened.view()["items"][:7]
    opened.answer({card["id"]: colour_of(opened, card) for card in first} | {skipped["id"]: None})
    opened.save(tmp_path / "model")
    shown = {card["id"] for card in [*first, skipped]}
    rest = [item for row, item in enumerate(opened.pool.items) if row not in shown]
    saved = Classifier.load(tmp_path / "model").predict_proba(colours / "test")

    def fitted(unlabelled):
        classifier = Classifier(backbone=tiny).fit(tmp_path / "labels.csv", unlabelled=unlabelled)
        return classifier.predict_proba(colours / "test")

    assert saved == pytest.approx(fitted(rest), abs=1e-4)
    assert saved != pytest.approx(fitted(None), abs=1e-4)
