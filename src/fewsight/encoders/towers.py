"""open_clip models as torch modules with one shape: a stem, blocks, and a pool."""

import copy
from collections.abc import Mapping
from typing import Any

import open_clip
import timm
import torch
from open_clip.modified_resnet import ModifiedResNet
from open_clip.transformer import ResidualAttentionBlock, VisionTransformer, text_global_pool
from torch import Tensor, nn
from torch.nn import functional as F

from fewsight.embeddings import IMAGE, Array
from fewsight.encoders.backbones import Backbone
from fewsight.encoders.views import middle_cuts
from fewsight.errors import FewsightError


def load_model(backbone: Backbone, side: int | None = None) -> Any:
    architecture = backbone.release.architecture
    try:
        model = open_clip.create_model(
            architecture or f"local-dir:{backbone.folder}",
            pretrained=str(backbone.weights) if architecture else None,
            require_pretrained=True,
            force_image_size=side,
        )
    except Exception as error:  # Any of torch, timm and safetensors may object.
        raise FewsightError(
            f"Cannot load the backbone in {backbone.folder}: {str(error)[:300]}\n"
            "If the file is damaged, delete it and download it again."
        ) from error
    return model.eval().requires_grad_(False)


def build_tower(model: Any, tower: str, adapters: Mapping[str, Array]) -> "ImageTower | TextTower":
    """One tower of a model, with any adapters merged into a copy of its weights."""
    module = image_tower(model) if tower == IMAGE else TextTower(model)
    if adapters:
        module = copy.deepcopy(module)
        for name in {key.rpartition(".")[0] for key in adapters}:
            up, down = (torch.tensor(adapters[f"{name}.{factor}"]) for factor in ("up", "down"))
            module.get_parameter(name).add_(up @ down)
    return module.eval()


class ImageTower(nn.Module):
    """A tower whose inside we do not know, as one block. Subclasses open it up."""

    def __init__(self, visual: Any) -> None:
        super().__init__()
        self.visual = visual
        for name in ("mean", "std"):
            values = torch.tensor(visual.preprocess_cfg[name]).view(3, 1, 1) * 255
            self.register_buffer(name, values, persistent=False)

    @property
    def blocks(self) -> Any:
        return [self.visual]

    def stem(self, x: Tensor) -> Any:
        return x

    def last_block(self, x: Tensor) -> Any:
        return self.blocks[-1](x)

    def pool(self, x: Any) -> Any:
        return x[0] if isinstance(x, tuple) else x

    def tokens(self, x: Tensor) -> Tensor:
        """A state as batch × positions × channels."""
        return x

    def enter(self, pixels: Tensor) -> Any:
        return self.stem((pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std)  # type: ignore[operator]

    def middle_views(self, x: Tensor, percent: int) -> dict[str, Tensor]:
        """Each channel's mean and deviation over the positions."""
        tokens = self.tokens(x)
        tokens = F.layer_norm(tokens, (int(tokens.shape[-1]),))
        mean = tokens.mean(1)
        spread = (tokens - mean[:, None]).square().mean(1).sqrt()
        return {f"image@{percent}.mean": mean, f"image@{percent}.spread": spread}

    def forward(self, x: Tensor, start: int = 0, stop: int | None = None) -> dict[str, Tensor]:
        """Run blocks `start` to `stop`: the views that they give, and `state<n>` at each cut."""
        depth = len(self.blocks)
        stop = depth if stop is None else stop
        x = self.enter(x) if start == 0 else x
        outputs = {}
        for done, block in enumerate(list(self.blocks)[start:stop], start + 1):
            x = block(x) if done < depth else self.last_block(x)
            if done < depth:
                outputs[f"state{done}"] = x
            if done in middle_cuts(depth):
                outputs |= self.middle_views(x, middle_cuts(depth)[done])
        if stop == depth:
            outputs[IMAGE] = self.pool(x)
        return outputs


class _ClipViT(ImageTower):
    def __init__(self, visual: Any) -> None:
        super().__init__(visual)
        if visual.attn_pool and not visual.attn_pool_contrastive and visual.pool_type == "tok":
            # CoCa's embedding is its pooler's first query. The other 255 serve captioning.
            visual.attn_pool.query = nn.Parameter(visual.attn_pool.query[:1], requires_grad=False)

    @property
    def blocks(self) -> Any:
        return self.visual.transformer.resblocks

    def stem(self, x: Tensor) -> Any:
        return self.visual._embeds(x)

    def last_block(self, x: Tensor) -> Any:
        block, visual = self.blocks[-1], self.visual
        if (
            visual.attn_pool
            or visual.pool_type != "tok"
            or type(block) is not ResidualAttentionBlock
        ):
            return block(x)
        # Only the class token is pooled, so only it needs to go through.
        normed = block.ln_1(x)
        token = x[:, :1] + block.ls_1(block.attention(normed[:, :1], normed, normed))
        return token + block.ls_2(block.mlp(block.ln_2(token)))

    def pool(self, x: Tensor) -> Any:
        pooled = self.visual._pool(x)[0]
        return pooled if self.visual.proj is None else pooled @ self.visual.proj


class _TimmViT(ImageTower):
    @property
    def blocks(self) -> Any:
        return self.visual.trunk.blocks

    def stem(self, x: Tensor) -> Any:
        trunk = self.visual.trunk
        return trunk.norm_pre(trunk._pos_embed(trunk.patch_embed(x)))

    def pool(self, x: Tensor) -> Any:
        trunk = self.visual.trunk
        return self.visual.head(trunk.forward_head(trunk.norm(x)))


class _ResNet(ImageTower):
    @property
    def blocks(self) -> Any:
        return [getattr(self.visual, f"layer{stage}") for stage in (1, 2, 3, 4)]

    def stem(self, x: Tensor) -> Any:
        return self.visual.stem(x)

    def pool(self, x: Tensor) -> Any:
        return self.visual.attnpool(x)

    def tokens(self, x: Tensor) -> Tensor:
        return x.flatten(2).transpose(1, 2)


def image_tower(model: Any) -> ImageTower:
    visual = model.visual
    if isinstance(visual, VisionTransformer):
        return _ClipViT(visual)
    if isinstance(visual, ModifiedResNet):
        return _ResNet(visual)
    if type(getattr(visual, "trunk", None)) is timm.models.VisionTransformer:
        return _TimmViT(visual)
    return ImageTower(visual)


class TextTower(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        #: CLIP's text is causal and pooled at its end, so the padding after it can be left out.
        self.trims = (
            not hasattr(model, "text")
            and model.attn_mask is not None
            and model.text_pool_type == "argmax"
        )
        self.text: Any = getattr(model, "text", None)
        if self.text is None:
            self.text = copy.copy(model)
            self.text._modules = {k: v for k, v in model._modules.items() if k != "visual"}

    @property
    def blocks(self) -> Any:
        return getattr(self.text.transformer, "resblocks", [])

    def forward(self, tokens: Tensor) -> dict[str, Tensor]:
        text = self.text
        if not self.trims:
            out = getattr(text, "encode_text", text)(tokens)
            return {"text": out[0] if isinstance(out, tuple) else out}
        length = tokens.shape[1]
        x = text.token_embedding(tokens) + text.positional_embedding[:length]
        x = text.ln_final(text.transformer(x, attn_mask=text.attn_mask[:length, :length]))
        x, projection = text_global_pool(x, tokens), text.text_projection
        if projection is not None:
            x = projection(x) if isinstance(projection, nn.Linear) else x @ projection
        return {"text": x}
