"""The one public object, with scikit-learn's estimator contract."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from fewsight.analysis.cross_validation import cross_validate
from fewsight.analysis.evaluation import Evaluation, evaluate
from fewsight.embeddings import IMAGE, TEXT, Array
from fewsight.encoders.backbones import DEFAULT, find_backbone
from fewsight.encoders.encoder import Encoder, Hardware
from fewsight.errors import FewsightError, listing
from fewsight.extras import require
from fewsight.files import check_report
from fewsight.heads.estimate import Estimate
from fewsight.items.class_lists import Names, read_classes
from fewsight.items.draws import draw_shots, sample
from fewsight.items.item import Item
from fewsight.items.python_input import as_source, iterate_items, labelled_items
from fewsight.jobs.job import Embedder, Tally
from fewsight.jobs.run import Watcher, check_destination, run_job
from fewsight.jobs.sorting import Sorter, Sorting
from fewsight.limits import MOST_UNLABELLED
from fewsight.methods import Method, make_method
from fewsight.model.acceleration import Verdict, accelerate
from fewsight.model.answers import Answer, Answerer, Options
from fewsight.model.fitting import checked_classes, fit_model
from fewsight.model.model import Model
from fewsight.model.storage import load_model, save_model
from fewsight.progress import progress_bar


@dataclass(eq=False)
class Classifier:
    """Labels images, or images with their text, from class names and a few examples.

    Wherever a method takes `X`, it is a folder, a table, a DataFrame, or a sequence of paths,
    PIL images, bytes, dicts, or the items that `read_items` gives.
    """

    #: Names, a mapping from labels to descriptions, or a file of either.
    classes: Names | None = None
    _: KW_ONLY
    method: str | Method = "auto"
    backbone: str | Path = DEFAULT
    #: Use exactly this many examples of each class, drawn with `seed`.
    shots: int | None = None
    seed: int = 0
    #: Leave out the examples that cannot be read, where otherwise they are refused.
    skip_bad: bool = False
    device: str = "auto"
    precision: str = "auto"
    cache: bool = True

    def fit(
        self, X: Any = None, y: Any = None, *, validation: Any = None, unlabelled: Any = None
    ) -> Self:
        """Learn from examples, labelled by `y` or by themselves, or from `classes` alone.

        Trained methods score `validation` after each epoch. `auto` also learns from a sample of
        `unlabelled`.
        """
        method, named = make_method(self.method), read_classes(self.classes)
        items = labelled_items(X, y)
        if X is not None and not items:
            raise FewsightError("There are no examples in the data. Check the file and any filter.")
        checked_classes(items, named)
        if self.shots is not None:
            items = draw_shots(items, self.shots, self.seed, list(named))
        self.model_, self.suspects_ = fit_model(
            items,
            named,
            method,
            self._new_encoder(),
            seed=self.seed,
            skip_bad=self.skip_bad,
            validation=labelled_items(validation),
            unlabelled=sample(
                () if unlabelled is None else iterate_items(unlabelled), MOST_UNLABELLED
            ),
        )
        return self

    @property
    def classes_(self) -> Array:
        """The classes, in the order of `predict_proba`'s columns."""
        classes = self._model.classes
        return np.array(classes, dtype=object if isinstance(classes[0], str) else None)

    @property
    def estimate_(self) -> Estimate | None:
        """The accuracy to expect, or None where no class has two examples."""
        return self._model.estimate

    def predict(self, X: Any) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X: Any) -> Array:
        """One row of probabilities per item. An item that cannot be read is an error."""
        rows = [np.empty((0, len(self._model.classes)))]
        with progress_bar("Predicting", len(X) if isinstance(X, list) else None) as bar:
            for predictions in self._model.predict(iterate_items(X)):
                _refuse_errors(predictions.batch.items, predictions.batch.errors)
                rows.append(predictions.probabilities)
                bar.update(len(predictions.probabilities))
        return np.concatenate(rows)

    def predict_rows(self, X: Any, **options: Any) -> Iterator[Answer]:
        """For each item, the fields that `fewsight predict` writes. See `Options`."""
        answerer = Answerer(self._model, Options(**options))
        return (answer for batch in answerer(iterate_items(X)) for answer in batch)

    def predict_to(
        self,
        data: Any,
        output: str | Path | None,
        *,
        report: str | Path | None = None,
        sorting: Sorting | None = None,
        ray: str | None = None,
        **options: Any,
    ) -> Tally:
        """Predict files, folders or tables into a file, carrying on where a run was stopped.

        With no output, CSV goes to stdout. With `ray`, a cluster's address or "local", the output
        is a folder of Parquet shards.
        """
        source, model = as_source(data), self._model
        answerer = Answerer(model, Options(**options))
        check_report(report, source.files)
        check_destination(output, source.files, ray, watched=bool(report or sorting))
        watchers: list[Watcher] = []
        if sorting:
            watchers.append(Sorter(sorting, model.classes, source.files))
        if report:
            from fewsight.reports.predictions import Gallery

            watchers.append(gallery := Gallery(model))
        tally = run_job(answerer, source, output, watchers, ray)
        if report:
            gallery.write(Path(report))
        return tally

    def transform(self, X: Any) -> Array:
        """Embeddings: of the image, of the text, or both side by side. Needs no fit."""
        items = list(iterate_items(X))
        encoder = self.encoder
        embeddings, errors = encoder.embed(items)
        _refuse_errors(items, errors)
        learnt = self.model_.head.held_out if hasattr(self, "model_") else {}
        parts = [part for part in (IMAGE, TEXT) if part in embeddings.views or part in learnt]
        absent = np.zeros((len(items), encoder.width), np.float32)
        return np.hstack([embeddings.views.get(part, absent) for part in parts or [IMAGE]])

    def embed_to(self, data: Any, output: str | Path, *, ray: str | None = None) -> Tally:
        """Write the embeddings of files, folders or tables to a file. Needs no fit."""
        source = as_source(data)
        check_destination(output, source.files, ray, watched=False)
        return run_job(Embedder(self.encoder), source, output, ray=ray)

    def score(self, X: Any, y: Any = None) -> float:
        """The share of the labelled items that are predicted right."""
        evaluation = evaluate(Answerer(self._model), labelled_items(X, y))
        outcomes = evaluation.outcomes
        _refuse_errors([o.item for o in outcomes], [o.answer["error"] for o in outcomes])
        return float(np.mean(evaluation.truth == evaluation.predicted))

    def evaluate(self, X: Any, y: Any = None, **options: Any) -> Evaluation:
        """Set the predictions against the labels. The result's `metrics` is a dict."""
        return evaluate(Answerer(self._model, Options(**options)), labelled_items(X, y)).announce()

    def cross_validate(
        self,
        X: Any,
        y: Any = None,
        *,
        folds: int = 5,
        group_column: str | None = None,
        **options: Any,
    ) -> Evaluation:
        """Like `evaluate`, fitting on the rest of `X` for each fold. Copies share a fold."""
        items, named, decisions = (
            labelled_items(X, y),
            read_classes(self.classes),
            Options(**options),
        )
        classes = checked_classes(items, named)
        each_fold = replace(self, classes={name: named.get(name) for name in classes})

        def fit(examples: list[Item]) -> Answerer:
            return Answerer(each_fold.fit(examples).model_, decisions)

        encoder = self._new_encoder()
        return cross_validate(
            fit, items, classes, encoder, folds, group_column, self.seed
        ).announce()

    def accelerate(self, unlabelled: Any) -> Verdict:
        """Learn, from a sample of `unlabelled`, a cheaper way to the same answers, and use it."""
        items = sample(iterate_items(unlabelled), MOST_UNLABELLED, self.seed)
        self.model_, verdict = accelerate(self._model, items)
        return verdict

    def save(self, folder: str | Path) -> None:
        save_model(self._model, Path(folder))

    def export(self, file: str | Path) -> float:
        """Write an ONNX graph. Returns the largest difference that its self-check found."""
        require("export")
        from fewsight.model.export import export_model

        return export_model(self._model, Path(file))

    @classmethod
    def load(
        cls, folder: str | Path, *, backbone: str | Path | None = None, **hardware: Any
    ) -> Self:
        """Open a saved model. Takes `device`, `precision`, `cache`, and where its `backbone` is."""
        model = load_model(Path(folder), Hardware(**hardware), backbone)
        classifier = cls(
            dict(zip(model.classes, model.descriptions, strict=True)),
            method=make_method(model.method, model.settings),
            backbone=model.encoder.backbone.location,
            **hardware,
        )
        classifier.model_ = model
        return classifier

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        known = self.get_params()
        for name, value in params.items():
            if name not in known:
                raise FewsightError(f"Classifier has no parameter {name!r}, only {listing(known)}.")
            setattr(self, name, value)
        return self

    # Inheriting this from BaseEstimator would add most of a second to every start.
    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=False),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(two_d_array=False, string=True),
        )

    @property
    def _model(self) -> Model:
        if not hasattr(self, "model_"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError("This Classifier is not fitted. Call fit first.")
        return self.model_

    @property
    def encoder(self) -> Encoder:
        """The fitted model's encoder, or before any fit, the backbone's."""
        return self.model_.encoder if hasattr(self, "model_") else self._new_encoder()

    def _new_encoder(self) -> Encoder:
        hardware = Hardware(self.device, self.precision, self.cache)
        return Encoder(find_backbone(self.backbone), hardware)


def _refuse_errors(items: list[Item], errors: list[str | None]) -> None:
    for item, error in zip(items, errors, strict=True):
        if error:
            raise FewsightError(
                f"{item.name}: {error}. `predict_rows` reports such items and goes on."
            )
