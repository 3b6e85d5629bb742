"""One data set under a study's protocol."""

import random
from dataclasses import dataclass, replace
from functools import cached_property

from fewsight.errors import FewsightError
from fewsight.files import digest
from fewsight.items.draws import by_class, draw_shots
from fewsight.items.item import Item, Label
from fewsight.items.labels import Matcher
from fewsight.items.source import Source
from fewsight.jobs.journal import stamp
from fewsight.study.plan import Data, Protocol


@dataclass(frozen=True)
class Splits:
    classes: list[Label]
    pool: list[Item]
    set_aside: list[Item]
    test: list[Item]

    @cached_property
    def fingerprint(self) -> str:
        parts = (self.pool, self.set_aside, self.test)
        return digest([[(stamp(item), item.label) for item in part] for part in parts])

    def examples(self, shots: int, seed: int) -> list[Item]:
        return draw_shots(self.pool, shots, seed) if shots else []

    def validation(self, examples: list[Item]) -> list[Item]:
        """The validation split, or where there is none, what the draw left of the pool."""
        drawn = {id(item) for item in examples}
        return self.set_aside or [item for item in self.pool if id(item) not in drawn]


def read_splits(data: Data, protocol: Protocol) -> Splits:
    train = list(Source(data.train, data.layout, labelled=True))
    layout = replace(data.layout, image_root=data.test_image_root or data.layout.image_root)
    groups = by_class(train)
    if len(groups) < 2:
        raise FewsightError(f"{data.train} needs labelled items of at least two classes.")
    place = {id(item): row for row, item in enumerate(train)}
    classes = sorted(groups, key=lambda name: place[id(groups[name][0])])[: protocol.classes]
    pool, set_aside = [], []
    for name in classes:
        members = groups[name][: protocol.train_pool]
        rng = random.Random(f"{protocol.validation_seed} {name}")
        aside = set(rng.sample(range(len(members)), round(protocol.validation * len(members))))
        set_aside += [item for row, item in enumerate(members) if row in aside]
        pool += [item for row, item in enumerate(members) if row not in aside]
    known = Matcher(classes)
    test = [
        item
        for name, members in by_class(
            list(Source(data.test, layout, labelled=True)), classes
        ).items()
        if not protocol.classes or known.claims(name)
        for item in members[: protocol.test_pool]
    ]
    if not test:
        raise FewsightError(f"{data.test} has no labelled items of these classes.")
    return Splits(classes, pool, set_aside, test)
