"""`fewsight label`."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

from fewsight.cli.options import Classes, Data, Listening, Reading, Running, output
from fewsight.extras import require


def label(
    data: Data,
    labels: Annotated[Path, output("The .csv of labels. One that exists is continued.")],
    listening: Listening,
    reading: Reading,
    running: Running,
    classes: Classes = None,
) -> None:
    """Label items in your browser, starting with those that teach the model most."""
    require("web")
    import webbrowser

    from fewsight.classifier import Classifier
    from fewsight.files import check_output_file
    from fewsight.items.class_lists import read_classes
    from fewsight.labelling.desk import Desk
    from fewsight.web.hosting import address, host_app, listen
    from fewsight.web.labelling import labelling_app

    check_output_file(labels, [*data, classes])
    with listen(listening.host, listening.port, listening.token) as listener:
        encoder = Classifier(**running.params).encoder
        with closing(Desk(reading.source(data), labels, read_classes(classes), encoder)) as desk:
            if sys.stderr.isatty() and not listening.token:
                webbrowser.open(address(listener))
            app = labelling_app(desk, labels.with_name(f"{labels.stem}-model"))
            host_app(app, listener, listening.token)
