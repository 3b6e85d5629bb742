"""Evaluating with no test set: each item is judged by a model fitted on the other folds."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from fewsight.analysis.evaluation import Evaluation, Outcome, judge, with_labels
from fewsight.embeddings import Array
from fewsight.encoders.encoder import Encoder
from fewsight.errors import FewsightError
from fewsight.items.cells import cell_text
from fewsight.items.item import Item, Label
from fewsight.items.labels import Matcher
from fewsight.items.layout import find_column
from fewsight.model.answers import Answerer


def cross_validate(
    fit: Callable[[list[Item]], Answerer],
    items: Iterable[Item],
    classes: Sequence[Label],
    encoder: Encoder,
    folds: int,
    group_column: str | None,
    seed: int,
) -> Evaluation:
    labelled, blank = with_labels(items)
    embeddings, errors = encoder.embed(labelled)
    groups = _groups(labelled, embeddings.identities(), group_column)
    if not 2 <= folds <= len(set(groups)):
        raise FewsightError(
            f"--folds must be from 2 to the number of groups, {len(set(groups))}; got {folds}."
        )
    matcher = Matcher(classes)
    labels = np.array([0 if i.label is None else matcher.require(i.label) for i in labelled])
    fold_of = _deal(groups, labels, folds, seed)
    outcomes: dict[int, Outcome] = {}
    for fold in range(folds):
        rows = np.flatnonzero(fold_of == fold).tolist()
        answerer = fit([labelled[i] for i in np.flatnonzero(fold_of != fold) if not errors[i]])
        outcomes |= zip(rows, judge(answerer, [labelled[row] for row in rows]), strict=True)
    ordered = [outcomes[row] for row in range(len(labelled))]
    return Evaluation(ordered, answerer.model, blank, answerer.options.background)


def _groups(items: list[Item], identities: Array, column: str | None) -> Array:
    """Items that are copies, or that share the column's value, directly or through others."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ties = [identities.tolist()]
    if column:
        name = find_column(column, list(items[0].fields), "The data")
        ties.append([cell_text(item.fields.get(name)).strip() for item in items])
    links = []
    for values in ties:
        first: dict[str, int] = {}
        links += [(row, first.setdefault(v, row) if v else row) for row, v in enumerate(values)]
    graph = coo_array((np.ones(len(links)), np.transpose(links)), shape=(len(items),) * 2)
    return connected_components(graph, directed=False)[1]


def _deal(groups: Array, labels: Array, folds: int, seed: int) -> Array:
    """Deal whole groups round the folds, class by class and the largest first."""
    _, first, sizes = np.unique(groups, return_index=True, return_counts=True)
    order = np.lexsort((np.random.default_rng(seed).random(len(first)), -sizes, labels[first]))
    return (np.argsort(order) % folds)[groups]
