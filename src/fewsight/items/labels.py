"""Telling which spellings of a label are one class."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from fewsight.errors import FewsightError, listing
from fewsight.items.item import Item, Label


def label_key(label: Label) -> str:
    """What `Cat`, `cat ` and `cat` share."""
    return _tidy(label).casefold()


def _tidy(label: Label) -> str:
    text = re.sub("[\u200b\ufeff]", "", str(label))
    return " ".join(unicodedata.normalize("NFC", text).split())


def find_classes(items: Iterable[Item], named: Sequence[Label] = ()) -> list[Label]:
    """Every class among the named ones and the items' labels, sorted as scikit-learn does."""
    labelled = [(item.label, item.label_is_folder) for item in items if item.label is not None]
    classes = {str(label): label for label in named}
    known = Matcher(named)
    classes |= {str(lb): lb for lb, is_folder in labelled if is_folder and not known.claims(lb)}
    # Two folders that differ only in case are two classes, even where one of them is named.
    folders: dict[str, set[Label]] = defaultdict(set)
    for label in {label for label, is_folder in labelled if is_folder}:
        folders[label_key(label)].add(label)
    classes |= {str(lb): lb for alike in folders.values() if len(alike) > 1 for lb in alike}

    known = Matcher(list(classes.values()))
    spellings: dict[str, Counter[Label]] = defaultdict(Counter)
    for label, _ in labelled:
        if not known.claims(label):
            spellings[label_key(label)][_tidy(label) if isinstance(label, str) else label] += 1
    usual = [min(seen, key=lambda s: (-seen[s], str(s))) for seen in spellings.values()]
    found = [*classes.values(), *usual]
    return sorted(map(str, found) if any(isinstance(c, str) for c in found) else found)


class Matcher:
    """Finds a label's class: by its exact spelling first, then ignoring case and spacing."""

    def __init__(self, classes: Sequence[Label]) -> None:
        self._classes = classes
        self._exact = {_tidy(name): i for i, name in enumerate(classes)}
        self._exact |= {str(name): i for i, name in enumerate(classes)}
        self._alike: dict[str, list[int]] = defaultdict(list)
        for i, name in enumerate(classes):
            self._alike[label_key(name)].append(i)

    def claims(self, label: Label) -> bool:
        return label_key(label) in self._alike

    def index(self, label: Label) -> int | None:
        for spelling in (str(label), _tidy(label)):
            if spelling in self._exact:
                return self._exact[spelling]
        alike = self._alike.get(label_key(label), [])
        if len(alike) > 1:
            options = listing(self._classes[i] for i in alike)
            raise FewsightError(f"The label {label!r} could be any of {options}. Spell it as one.")
        return alike[0] if alike else None

    def require(self, label: Label) -> int:
        index = self.index(label)
        if index is None:
            raise FewsightError(f"{label!r} is not among the classes {listing(self._classes)}.")
        return index
