"""Features whose libraries are installed only on request."""

from importlib.util import find_spec

from fewsight.errors import FewsightError

MODULES = {
    "web": ("fastapi", "fastapi_offline", "uvicorn", "python_multipart"),
    "export": ("onnx", "onnxruntime", "onnxscript"),
    "ray": ("ray",),
}


def require(extra: str) -> None:
    if not all(map(find_spec, MODULES[extra])):
        raise FewsightError(
            f'This needs an extra. In a clone of fewsight: pip install ".[{extra}]"'
        )
