"""What the two servers share: their static files, their errors, and listening."""

import socket
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from fewsight.errors import FewsightError
from fewsight.progress import log
from fewsight.web.guard import Guard, is_loopback

STATIC = Path(__file__).with_name("static")


def add_page(app: FastAPI, page: str) -> None:
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/", include_in_schema=False)
    def home() -> FileResponse:
        return FileResponse(STATIC / page)

    @app.exception_handler(FewsightError)
    def bad_input(request: Request, error: FewsightError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 422)

    @app.exception_handler(OSError)
    def bad_disk(request: Request, error: OSError) -> JSONResponse:
        return JSONResponse({"detail": f"Not saved: {error.strerror or error}."}, 507)


def listen(host: str, port: int, token: str | None) -> socket.socket:
    """Claim the port, before any slow work."""
    if not is_loopback(host) and not token:
        raise FewsightError(f"Listening on {host} needs --token, or FEWSIGHT_TOKEN to be set.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise FewsightError(
            f"Cannot listen on {host} port {port}: {error}. Try another --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def host_app(app: FastAPI, listener: socket.socket, token: str | None) -> None:
    """Serve until interrupted."""
    guarded = Guard(app, token, public=not is_loopback(listener.getsockname()[0]))
    log.info("Open %s%s and stop with Ctrl-C.", address(listener), "?token=TOKEN" if token else "")
    uvicorn.Server(uvicorn.Config(guarded, log_level="warning", ws="none")).run([listener])
