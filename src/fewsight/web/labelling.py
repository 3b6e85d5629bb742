"""The HTTP side of the labelling page."""

import threading
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from fastapi import Body, FastAPI, HTTPException, Response

from fewsight.items.images import thumbnail
from fewsight.labelling.desk import Desk
from fewsight.web.hosting import add_page


def labelling_app(desk: Desk, model_folder: Path) -> FastAPI:
    app = FastAPI(openapi_url=None)
    add_page(app, "label.html")
    lock = threading.Lock()
    # Item numbers mean something only in this run, so a tab left open must not use old ones.
    run = uuid.uuid4().hex

    def after(change: Callable[[], None] = lambda: None) -> dict[str, Any]:
        with lock:
            change()
            return desk.view() | {
                "run": run,
                "file": desk.file.path.name,
                "model": str(model_folder),
            }

    @app.get("/state")
    def state() -> dict[str, Any]:
        return after()

    @app.post(f"/{run}/answers")
    def answer(labels: dict[int, str | None]) -> dict[str, Any]:
        return after(lambda: desk.answer(labels))

    @app.post(f"/{run}/undo")
    def undo() -> dict[str, Any]:
        return after(desk.undo)

    @app.post(f"/{run}/add-class")
    def add_class(name: Annotated[str, Body(embed=True, max_length=200)]) -> dict[str, Any]:
        return after(lambda: desk.add_class(name))

    @app.post(f"/{run}/remove-class")
    def remove_class(name: Annotated[str, Body(embed=True)]) -> dict[str, Any]:
        return after(lambda: desk.remove_class(name))

    @app.post(f"/{run}/save")
    def save() -> dict[str, Any]:
        return after(lambda: desk.save(model_folder))

    @app.get(f"/{run}/pictures/{{row}}")
    def picture(row: int) -> Response:
        if not 0 <= row < len(desk.pool.items) or (image := desk.pool.items[row].image) is None:
            raise HTTPException(404)
        headers = {"Cache-Control": "private, max-age=3600"}
        return Response(thumbnail(image, 480), headers=headers, media_type="image/jpeg")

    return app
