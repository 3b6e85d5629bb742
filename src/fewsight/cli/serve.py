"""`fewsight serve`."""

from dataclasses import replace

from fewsight.cli.options import Deciding, Listening, ModelFolder, Probabilities, Running
from fewsight.extras import require


def serve(
    model: ModelFolder,
    listening: Listening,
    deciding: Deciding,
    running: Running,
    probabilities: Probabilities = False,
) -> None:
    """Answer predictions over HTTP."""
    require("web")
    from fewsight.model.answers import Answerer
    from fewsight.web.api import prediction_app
    from fewsight.web.hosting import host_app, listen

    with listen(listening.host, listening.port, listening.token) as listener:
        # Nothing that is uploaded stays on disk, not even as an embedding.
        loaded = replace(running, no_cache=True).load(model).model_
        loaded.warm_up()
        app = prediction_app(Answerer(loaded, deciding.options(probabilities)))
        host_app(app, listener, listening.token)
