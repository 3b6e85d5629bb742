"""From examples and class names to a model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewsight.embeddings import Array
from fewsight.encoders.encoder import Encoder
from fewsight.encoders.tokenizer import tokenizer_for
from fewsight.errors import FewsightError, listing
from fewsight.heads.estimate import estimate, suspects
from fewsight.items.item import Item, Label
from fewsight.items.labels import Matcher, find_classes
from fewsight.limits import MAX_CLASSES
from fewsight.methods import Auto, Method, ZeroShot
from fewsight.methods.base import Task
from fewsight.model.model import Model, short_digests
from fewsight.progress import log


@dataclass(frozen=True)
class Suspect:
    """An example that looks mislabelled. These are never saved with a model."""

    item: Item
    looks_like: Label
    confidence: float


def fit_model(
    items: Sequence[Item],
    named: Mapping[Label, str | None],
    method: Method,
    encoder: Encoder,
    *,
    seed: int = 0,
    skip_bad: bool = False,
    validation: Sequence[Item] = (),
    unlabelled: Sequence[Item] = (),
) -> tuple[Model, list[Suspect]]:
    if unlabelled and not (isinstance(method, Auto) and items):
        raise FewsightError("--unlabelled needs the method auto, and some labelled examples.")
    classes = checked_classes(items, named)
    descriptions = [{str(k): v for k, v in named.items()}.get(str(name)) for name in classes]
    wordings = list(map(wording, classes, descriptions))
    task = replace(_task(items, classes, wordings, encoder, skip_bad), seed=seed)
    if validation:
        task = replace(task, validation=_task(validation, classes, wordings, encoder, skip_bad))
    if unlabelled:
        task = replace(task, unlabelled=encoder.embed(unlabelled)[0])
    counts = np.bincount(task.labels, minlength=len(classes))
    if method.needs_examples and not task.items:
        raise FewsightError(f"{method.name} needs examples. Give some, or use --method auto.")
    if task.items and not counts.all():
        bare = listing(name for name, n in zip(classes, counts, strict=True) if not n)
        if method.needs_every_class:
            raise FewsightError(
                f"{method.name} needs examples of {bare} too. Or use --method auto."
            )
        log.info("No examples of %s: judging by the name alone.", bare)
    _check_wordings(classes, wordings, counts * (not isinstance(method, ZeroShot)), encoder)

    method = method.for_shots(task.shots) if task.items else method
    fit = method.fit(task, encoder)
    tested = np.flatnonzero(~np.isnan(fit.assembly.held_out[:, 0]))
    held_out, labels = fit.assembly.held_out[tested], task.labels[tested]
    model = Model(
        classes=classes,
        descriptions=descriptions,
        encoder=fit.encoder,
        head=fit.assembly.head,
        method=method.name,
        settings=method.model_dump(mode="json"),
        counts=counts.tolist(),
        seen=np.unique(short_digests(task.embeddings)),
        estimate=estimate(held_out, labels, classes) if len(tested) else None,
        history=fit.history,
    )
    return model, [
        Suspect(task.items[tested[i]], classes[held_out[i].argmax()], float(held_out[i].max()))
        for i in suspects(held_out, labels)
    ]


def wording(label: Label, description: str | None) -> str:
    """What the text encoder reads for a class."""
    return description or str(label).replace("_", " ")


def checked_classes(items: Sequence[Item], named: Mapping[Label, str | None]) -> list[Label]:
    if items and all(item.label is None for item in items):
        raise FewsightError(
            f"None of the {len(items)} examples has a label. Put each class in a sub-folder, or "
            "give a table with a `label` column (--label-column names another)."
        )
    classes = find_classes(items, list(named))
    if len(classes) < 2:
        found = f"only {listing(classes)}" if classes else "none"
        raise FewsightError(
            f"A classifier needs at least two classes, and got {found}. Give examples of each, "
            "or name them with --classes."
        )
    if len(classes) > MAX_CLASSES:
        raise FewsightError(
            f"There are {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. "
            "Is the right column the label?"
        )
    return classes


def _task(
    items: Sequence[Item], classes: list[Label], wordings: list[str], encoder: Encoder, skip: bool
) -> Task:
    matcher = Matcher(classes)
    labelled = [item for item in items if item.label is not None or item.error]
    if blank := len(items) - len(labelled):
        log.info("Skipped %d without a label.", blank)
    embeddings, errors = encoder.embed(labelled)
    bad = [f"{item.name}: {error}" for item, error in zip(labelled, errors, strict=True) if error]
    shown = "".join(f"\n  {line}" for line in bad[:10])
    if bad and not (skip and len(bad) < len(labelled)):
        cure = "Mend them." if skip else "Mend them, or leave them out with --skip-bad."
        raise FewsightError(f"{len(bad)} of the examples cannot be read. {cure}{shown}")
    if bad:
        log.info("Left out %d that cannot be read:%s", len(bad), shown)
    labels = {
        row: matcher.require(item.label)
        for row, item in enumerate(labelled)
        if item.label is not None and not errors[row]
    }
    # In order of content, so that the order they were given in leaves no trace.
    rows = sorted(labels, key=lambda row: (*embeddings.keys[row], labels[row]))
    indices = np.array([labels[row] for row in rows], int)
    return Task([labelled[r] for r in rows], embeddings[np.array(rows, int)], indices, wordings)


def _check_wordings(
    classes: list[Label], wordings: list[str], counts: Array, encoder: Encoder
) -> None:
    alike = defaultdict(list)
    for index, wording in enumerate(wordings):
        alike[tokenizer_for(encoder.backbone).clean(wording)].append(index)
    for text, indices in alike.items():
        if len(indices) > 1 and not counts[indices].all():
            raise FewsightError(
                f"The text encoder reads {listing(classes[i] for i in indices)} all as {text!r}. "
                "Give --classes a table with `label` and `description`, or give examples of each."
            )
