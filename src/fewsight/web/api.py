"""The HTTP API of `serve`."""

import asyncio
from itertools import zip_longest
from typing import Annotated, Any

from fastapi import FastAPI, File, Form, UploadFile
from fastapi_offline import FastAPIOffline

from fewsight.embeddings import TEXT
from fewsight.errors import FewsightError
from fewsight.items.item import Item
from fewsight.limits import MAX_REQUEST_ITEMS
from fewsight.model.answers import Answer, Answerer
from fewsight.web.batcher import Batcher
from fewsight.web.hosting import add_page


def prediction_app(answerer: Answerer) -> FastAPI:
    app: FastAPI = FastAPIOffline(title="fewsight", redoc_url=None)
    add_page(app, "predict.html")
    batcher, model = Batcher(answerer), answerer.model

    async def answer(images: list[UploadFile], texts: list[str]) -> list[Answer]:
        # A browser's form sends a nameless, empty file when none was chosen.
        contents = [await i.read() if i.filename or i.size else None for i in images]
        items = [Item(c, (text or "").strip() or None) for c, text in zip_longest(contents, texts)]
        if not items:
            raise FewsightError("Send `image` as a file, `text`, or both, as multipart form data.")
        return await asyncio.wrap_future(batcher.submit(items))

    @app.post("/predict")
    async def predict(
        image: Annotated[list[UploadFile], File(default_factory=list, max_length=1)],
        text: Annotated[str | None, Form()] = None,
    ) -> dict[str, Any]:
        """Label one item: an image, a text or both. A bad item gets 422 and the cause."""
        (result,) = await answer(image, [text] if text else [])
        if result["error"]:
            raise FewsightError(result["error"].partition("; answered")[0])
        return result

    @app.post("/predict/batch")
    async def predict_batch(
        image: Annotated[
            list[UploadFile], File(default_factory=list, max_length=MAX_REQUEST_ITEMS)
        ],
        text: Annotated[list[str], Form(default_factory=list, max_length=MAX_REQUEST_ITEMS)],
    ) -> list[dict[str, Any]]:
        """Label several items. Images and texts pair up in order. A bad item has an `error`."""
        if image and text and len(image) != len(text):
            raise FewsightError(
                f"Got {len(image)} images and {len(text)} texts. Send one text for each image."
            )
        return await answer(image, text)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/model")
    async def describe() -> dict[str, Any]:
        """The classes, and whether the examples had texts."""
        return {"classes": model.classes, "method": model.method, "reads_text": TEXT in model.parts}

    return app
