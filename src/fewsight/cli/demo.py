"""`fewsight demo`."""

from pathlib import Path
from typing import Annotated

from fewsight.cli.options import Running, output


def demo(
    running: Running,
    folder: Annotated[Path, output("The folder to write.")] = Path("fewsight-demo"),
) -> None:
    """Classify handwritten digits from their names, then from five examples of each."""
    from fewsight.classifier import Classifier
    from fewsight.items.digits import NAMES, SHOTS, write_digits
    from fewsight.reports.evaluation import write_evaluation

    examples, test = write_digits(folder)
    by_name = Classifier(NAMES, **running.params).fit().evaluate(test).metrics
    classifier = Classifier(NAMES, **running.params).fit(examples)
    evaluation = classifier.evaluate(test)
    classifier.save(folder / "model")
    classifier.predict_to(test, folder / "predictions.csv")
    note = f"From the class names alone, {by_name['accuracy']:.0%} were right."
    write_evaluation(folder / "report.html", evaluation, note)
    print(
        f"{by_name['n']} handwritten digits, at 8 × 8 pixels:\n"
        f"  from the class names alone   {by_name['accuracy']:.0%} right\n"
        f"  with {SHOTS} examples of each      {evaluation.metrics['accuracy']:.0%} right\n\n"
        f"Open {folder / 'report.html'}. The pictures and the model are beside it. Next:\n"
        f"  fewsight evaluate {test} --model {folder / 'model'}\n"
        "  fewsight predict YOUR_PHOTOS --classes cat,dog\n"
        "  fewsight predict YOUR_PHOTOS --examples ONE_FOLDER_PER_CLASS -o predictions.csv"
    )
