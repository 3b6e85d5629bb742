"""The default head. docs/concepts.md explains it, and how its constants were chosen.

1. The class names give zero-shot scores, for the image and for the text.
2. Ridge regressions on the image, middle and text views learn what those scores get wrong.
3. The weights of all these experts are fitted to their held-out scores, which also calibrates
   them. With one example a class nothing can be held out, and the prior weights stand.
4. If those scores show some labels to be wrong, all this is done again without them.
"""

from dataclasses import replace

import numpy as np

from fewsight.embeddings import IMAGE, TEXT, Array
from fewsight.heads.affine import Affine, softmax
from fewsight.heads.examples import Examples, Expert
from fewsight.heads.mixture import fit_weights, mix
from fewsight.heads.names import name_expert
from fewsight.heads.ridge import ridge
from fewsight.heads.wrong_labels import wrong_labels

#: Prior weights at one example a class. They fall with the number of examples to this power.
PRIOR = {"names": 1.25, IMAGE: 5.8, "middle": 8.0, TEXT: 13.7}
PRIOR_DECAY = -0.22
#: An item's image and text tell much the same. A lone regression has no other to correct it.
BOTH_PARTS, LONE_GROUP = 0.5, 0.63
#: The prior variance of the weights' logarithms: each one's own, and that which all share.
NAME_SPREAD, RIDGE_SPREAD, SHARED_SPREAD = 0.11, 0.27, 0.05
#: The ridge penalties at one example a class, and the power by which they grow.
PENALTY = {IMAGE: 0.36, "middle": 0.08, TEXT: 0.22}
PENALTY_GROWTH = 0.47
#: The regressions' target is the label less this share of the softened zero-shot probabilities.
EXPLAINED, SOFTENING = 0.73, 0.53
#: The head start of a class with no examples. One with n gets 1 / (n + 1) of it.
HEAD_START = 0.5


def auto(examples: Examples) -> Expert:
    first = _fit(examples)
    wrong = wrong_labels(first.held_out, examples)
    if not wrong.any():
        return first
    second = _fit(examples[~wrong])
    held_out = second.scores(examples.views)
    held_out[~wrong] = second.held_out
    return replace(second, held_out=held_out)


def _fit(examples: Examples) -> Expert:
    counts = examples.counts
    shots = float(np.exp(np.log(counts[counts > 0]).mean()))
    names = [name_expert(examples, part) for part in examples.parts]
    guess = softmax(SOFTENING * np.mean([expert.held_out for expert in names], axis=0))
    targets = examples.one_hot - EXPLAINED * guess
    targets -= targets.mean(axis=1, keepdims=True)
    noise = shots**PENALTY_GROWTH * counts[examples.labels] / shots
    groups = _groups(list(examples.views))
    fits = [ridge(examples, views, targets, PENALTY[key] * noise) for key, views in groups.items()]
    experts = names + [_evened(fit, counts) for fit in fits]

    prior = np.array([PRIOR[key] for key in ["names"] * len(names) + list(groups)])
    prior *= min(shots, 32) ** PRIOR_DECAY
    prior *= BOTH_PARTS if len(names) > 1 else LONE_GROUP if len(groups) == 1 else 1
    spread = np.diag([NAME_SPREAD] * len(names) + [RIDGE_SPREAD] * len(groups)) + SHARED_SPREAD
    rows = examples.testable & examples.embeddings.has(examples.kind)
    weights = fit_weights([e.held_out[rows] for e in experts], examples[rows], prior, spread)
    return replace(mix(experts, weights), name_trust=max(e.name_trust or 0.0 for e in names))


def _groups(views: list[str]) -> dict[str, list[str]]:
    groups = {part: [part] for part in (IMAGE, TEXT) if part in views}
    if middle := [view for view in views if view not in groups]:
        groups["middle"] = middle
    return groups


def _evened(expert: Expert, counts: Array) -> Expert:
    """A regression favours the classes that it has seen most. Give the others a head start."""
    lift = HEAD_START / (counts + 1)
    return Expert(expert.scores + Affine({}, lift), expert.held_out + lift)
