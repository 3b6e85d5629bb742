import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3
from helpers import COLOURS, encoded, swatch
from playwright.sync_api import expect

from fewsight import Item
from fewsight.model.answers import Answerer
from fewsight.web import guard
from fewsight.web.batcher import WORKERS, Batcher

RED = ("a.png", encoded(swatch("red", 50)))


def post(address, fields, path="/predict", **options):
    return urllib3.request("POST", address + path, fields=fields, retries=False, **options)


def test_answers_equal_predicts_and_bad_requests_name_the_cause(server, model, fitted):
    _, address = server("serve", model, "--precision", "float32", "--probabilities")
    items = [Item(RED[1], "red 1"), Item(b"<html>"), Item(RED[1])]
    expected = list(fitted.predict_rows(items, probabilities=True))
    assert post(address, {"image": RED, "text": "red 1"}).json() == expected[0]
    assert post(address, {"text": "blue blue blue 3"}).json()["prediction"] == "blue"
    images = [("image", ("a", item.image)) for item in items]
    assert (
        post(address, images + [("text", i.text or "") for i in items], "/predict/batch").json()
        == expected
    )
    assert urllib3.request("GET", address + "/health").json() == {"status": "ok"}

    for fields, cause in [
        ({"image": ("a.jpg", b"<html>"), "text": "red"}, "not an image"),
        ({"image": str(model / "model.json")}, "UploadFile"),
        ({"picture": RED}, "Send `image`"),
        ({"text": "x" * 100_001}, "limit"),
        ([("image", RED)] * 2, "at most 1"),
    ]:
        response = post(address, fields)
        assert (response.status, cause in response.data.decode()) == (422, True), response.data
    too_big = urllib3.request(
        "POST", address + "/predict", headers={"Content-Length": "99000000", "Connection": "close"}
    )
    assert (too_big.status, "limit" in too_big.json()["detail"]) == (413, True)
    for header in (
        {"Host": "shop.example"},
        {"Origin": "https://shop.example"},
        {"Origin": "null"},
    ):
        assert post(address, {"image": RED}, headers=header).status == 403

    colours = list(COLOURS) * 16
    with ThreadPoolExecutor(16) as clients:
        replies = clients.map(
            lambda c: post(address, {"image": ("a", encoded(swatch(c)))}), colours
        )
        assert [reply.json()["prediction"] for reply in replies] == colours


def test_a_token_is_needed_beyond_loopback_and_then_enforced(cli, server, model):
    assert "needs --token" in cli("serve", model, "--host", "0.0.0.0", code=2).err
    _, address = server("serve", model, "--token", "sesame")
    statuses = [
        post(address, {"image": RED}, headers={"Authorization": f"Bearer {t}"}).status
        for t in ("", "sesam", "sesame")
    ]
    assert statuses == [401, 401, 200]
    cookie = urllib3.request("GET", address + "/?token=sesame", redirect=False).headers[
        "set-cookie"
    ]
    assert post(address, {"image": RED}, headers={"Cookie": cookie.split(";")[0]}).status == 200


def test_overload_is_a_503():
    statuses = []

    async def flood():
        release = asyncio.Event()

        async def slow(scope, receive, send):
            await release.wait()
            await send({"type": "http.response.start", "status": 200})

        async def send(message):
            statuses.append(message.get("status"))

        guarded, scope = guard.Guard(slow), {"type": "http", "headers": [(b"host", b"localhost")]}
        calls = [
            asyncio.create_task(guarded(scope, None, send)) for _ in range(guard.MOST_REQUESTS + 5)
        ]
        await asyncio.sleep(0)
        release.set()
        await asyncio.gather(*calls)
        await guarded(scope, None, send)

    with ThreadPoolExecutor(1) as own_loop:
        own_loop.submit(asyncio.run, flood()).result()
    assert (statuses.count(503), statuses.count(200)) == (5, guard.MOST_REQUESTS + 1)


def test_waiting_requests_share_a_batch_and_not_a_failure(fitted):
    sizes, release = [], threading.Event()

    class Held(Answerer):
        def __call__(self, items):
            release.wait()
            sizes.append(len(items))
            if any(item.text == "poison" for item in items):
                raise RuntimeError
            return super().__call__(items)

    batcher = Batcher(Held(fitted.model_))
    futures = [batcher.submit([Item(text=text)]) for text in ["red red red 1"] * 11 + ["poison"]]
    release.set()
    assert [future.result(30)[0]["prediction"] for future in futures[:-1]] == ["red"] * 11
    with pytest.raises(RuntimeError):
        futures[-1].result(30)
    assert max(sizes) >= 12 / (2 * WORKERS)


def test_the_page_and_the_api_docs_work_offline(server, model, page):
    _, address = server("serve", model)
    page.goto(address)
    expect(page.locator("#about")).to_contain_text("blue, green, red")
    page.set_input_files("#files", {"name": "<b>.png", "mimeType": "image/png", "buffer": RED[1]})
    expect(page.locator(".card")).to_contain_text("<b>.pngred")
    page.click("text=API documentation")
    expect(page.locator("body")).to_contain_text("/predict/batch")
