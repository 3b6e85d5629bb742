"""Text to tokens, as open_clip does it but without importing torch."""

import html
import json
import re
import string
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from fewsight.embeddings import Array
from fewsight.encoders.backbones import TOKENIZER, Backbone
from fewsight.errors import FewsightError

_STRIP_PUNCTUATION = str.maketrans("_", " ", string.punctuation.replace("_", ""))


class Tokenizer:
    def __init__(self, backbone: Backbone) -> None:
        self._backbone = backbone
        self._config = config = backbone.config["model_cfg"]["text_cfg"]
        options = dict(config.get("tokenizer_kwargs") or {})
        self.length: int = config.get("context_length", 77)
        default_cleaning = "whitespace" if config.get("hf_tokenizer_name") else "lower"
        self.cleaning: str = options.pop("clean", default_cleaning)
        self._is_plain = (
            (backbone.folder / TOKENIZER[0]).exists()
            and self.cleaning in ("whitespace", "lower", "canonicalize")
            and not (options or config.get("tokenizer_mode") or config.get("tokenizer_type"))
        )

    def clean(self, text: str) -> str:
        """The text as the model sees it. Two texts that clean alike embed alike."""
        import ftfy

        text = html.unescape(html.unescape(ftfy.fix_text(text)))
        if self.cleaning == "canonicalize":
            text = text.translate(_STRIP_PUNCTUATION)
        text = " ".join(text.split())
        return text.lower() if self.cleaning in ("lower", "canonicalize") else text

    def __call__(self, cleaned: list[str]) -> tuple[Array, list[bool]]:
        """Padded tokens, and which texts were cut to fit."""
        if not self._is_plain:
            tokens = self._open_clip(cleaned).numpy()
            return tokens, [len(self._open_clip.encode(t, True)) > self.length for t in cleaned]
        encoded = self._plain.encode_batch(cleaned)
        return np.array([e.ids for e in encoded], np.int64), [bool(e.overflowing) for e in encoded]

    def save(self, file: Path) -> None:
        """Write a `tokenizers` file that also does the cleaning, but for ftfy's repairs."""
        from tokenizers import Regex, Tokenizer, normalizers

        if not self._is_plain:
            raise FewsightError(f"{self._backbone.name} has no plain {TOKENIZER[0]} to export.")
        steps: list[Any] = []
        if self.cleaning == "canonicalize":
            punctuation = Regex(f"[{re.escape(string.punctuation)}]")
            steps += [normalizers.Replace("_", " "), normalizers.Replace(punctuation, "")]
        steps += [normalizers.Replace(Regex(r"\s+"), " "), normalizers.Strip()]
        steps += [] if self.cleaning == "whitespace" else [normalizers.Lowercase()]
        copy = Tokenizer.from_str(self._plain.to_str())
        copy.normalizer = normalizers.Sequence([*steps, *filter(None, [copy.normalizer])])
        copy.save(str(file), pretty=False)

    @cached_property
    def _plain(self) -> Any:
        """The backbone's `tokenizer.json`, set to pad and cut."""
        import tokenizers

        folder = self._backbone.folder
        tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER[0]))
        pad_id = 0
        if self._config.get("hf_tokenizer_name") and (folder / TOKENIZER[1]).exists():
            pad = json.loads((folder / TOKENIZER[1]).read_bytes()).get("pad_token") or ""
            pad_id = tokenizer.token_to_id(pad["content"] if isinstance(pad, dict) else pad) or 0
        tokenizer.enable_padding(length=self.length, pad_id=pad_id)
        tokenizer.enable_truncation(self.length)
        return tokenizer

    @cached_property
    def _open_clip(self) -> Any:
        import open_clip

        backbone = self._backbone
        return open_clip.get_tokenizer(
            backbone.release.architecture or f"local-dir:{backbone.folder}"
        )


@lru_cache(maxsize=4)
def tokenizer_for(backbone: Backbone) -> Tokenizer:
    return Tokenizer(backbone)
