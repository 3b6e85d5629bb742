"""Choosing a precision that this processor runs faithfully, and running in it."""

import json
from pathlib import Path

import numpy as np
import openvino as ov
from safetensors.numpy import load_file

from fewsight.embeddings import IMAGE, Array, unit
from fewsight.encoders.openvino_cpu import processor
from fewsight.encoders.openvino_cpu.graph import Graph
from fewsight.encoders.openvino_cpu.store import built
from fewsight.encoders.spec import TowerSpec
from fewsight.errors import FewsightError
from fewsight.files import digest
from fewsight.progress import log

#: The mean cosine to torch's float32 that a converted model must reach in every view.
FAITHFUL = {"int8": 0.98, "bfloat16": 0.995, "float32": 0.9999}
CALIBRATION_PROBES = 40


class OpenVinoRuntime:
    def __init__(self, spec: TowerSpec, precision: str) -> None:
        self._spec = spec
        self._graphs: dict[tuple[int, int | None], Graph] = {}
        self._key = f"{spec.tower}-{digest(spec.fingerprint, ov.get_version())}"
        for candidate in self._candidates(precision):
            self.precision = candidate
            self._facts = json.loads((self._checked() / "tower.json").read_bytes())
            if self._facts["cosine"] >= FAITHFUL[candidate]:
                return
        raise FewsightError(
            f"In {self.precision}, {spec.backbone.name} strays from its float32 embeddings on "
            f"this processor (cosine {self._facts['cosine']:.4f}). Use another --precision."
        )

    @property
    def depth(self) -> int:
        return int(self._facts["depth"])

    def run(self, inputs: Array, start: int = 0, stop: int | None = None) -> dict[str, Array]:
        blocks = (start, None if stop == self.depth else stop)
        if blocks not in self._graphs:
            self._graphs[blocks] = Graph(self._model_file(self._checked()), self.precision, *blocks)
        return self._graphs[blocks](_pieces(inputs, self._facts["trims"]))

    def _candidates(self, precision: str) -> list[str]:
        floats = ["bfloat16", "float32"] if processor.has_bfloat16() else ["float32"]
        wants_int8 = self._spec.tower in self._spec.backbone.release.int8
        if precision == "auto":
            return ["int8", *floats] if wants_int8 and processor.has_sound_int8() else floats
        if precision == "int8" and self._spec.tower != IMAGE and not wants_int8:
            return floats
        if precision in floats or (precision == "int8" and processor.has_sound_int8()):
            return [precision]
        raise FewsightError(f"This processor has no sound {precision}. Use --precision auto.")

    # The folders are looked up on each use, since another process may have dropped them.
    def _checked(self) -> Path:
        return built(f"{self._key}-{self.precision}-{digest(processor.name())[:8]}", self._try)

    def _converted(self) -> Path:
        def build(folder: Path) -> None:
            spec = self._spec
            log.info("Converting %s's %s tower. This happens once.", spec.backbone.name, spec.tower)
            from fewsight.encoders.openvino_cpu.convert import convert

            convert(spec, folder)

        return built(self._key, build)

    def _model_file(self, folder: Path) -> Path:
        return (folder if self.precision == "int8" else self._converted()) / "model.xml"

    def _try(self, folder: Path) -> None:
        """Prepare the current precision, and record how close it comes to float32."""
        facts = json.loads((self._converted() / "tower.json").read_bytes())
        folder.mkdir()
        if self.precision == "int8":
            from fewsight.encoders.openvino_cpu.quantize import quantize

            log.info("Quantising it to int8.")
            model = processor.core().read_model(self._converted() / "model.xml")
            quantize(model, _pieces(self._spec.probes(CALIBRATION_PROBES, seed=0), facts["trims"]))
            ov.save_model(model, folder / "model.xml", compress_to_fp16=False)
        facts["cosine"] = self._cosine(self._model_file(folder), facts["trims"])
        (folder / "tower.json").write_text(json.dumps(facts))

    def _cosine(self, file: Path, trims: bool) -> float:
        expected = load_file(self._converted() / "probes.safetensors")
        try:
            views = Graph(file, self.precision)(_pieces(expected["inputs"], trims))
        except RuntimeError:
            if self.precision == "float32":
                raise
            return 0.0  # OpenVINO has no kernel for this graph in this precision.
        cosines = [(unit(v) * unit(expected[name])).sum(1).mean() for name, v in views.items()]
        return float(np.nan_to_num(np.min(cosines)))


def _pieces(inputs: Array, trims: bool) -> list[Array]:
    """One item a request, so that no answer can depend on the items beside it."""
    return [(row[: row.argmax() + 1] if trims else row)[None] for row in inputs]
