"""The settings of the trained methods. None stands for a default that follows the shot count."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from fewsight.tuning.augment import Level

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
Rate = Annotated[float, Field(ge=0, lt=1)]


class Training(BaseModel):
    epochs: Count | None = None
    batch_size: Count | None = None
    learning_rate: Positive | None = None
    final_learning_rate: Positive = 1e-6
    #: The share of training over which the learning rate rises.
    warmup: Rate = 0.1
    weight_decay: Annotated[float, Field(ge=0)] | None = None
    label_smoothing: Rate | None = None
    #: On the features for `linear`, and on the adapters' inputs for `lora`.
    dropout: Rate | None = None
    augment: Level | None = None
    #: Augmented copies of each example, used in turn. 0 makes fresh ones every epoch.
    views: Annotated[int, Field(ge=0)] | None = None
    calibrate: bool = True


class Adapting(Training):
    recipe: Literal["default", "published"] = "default"
    rank: Count | None = None
    #: LoRA's α. An update is multiplied by α / rank.
    alpha: Positive | None = None
    #: How many of the tower's last blocks get adapters.
    blocks: Count | None = None
    mlp: bool = True
    #: Also adapt attention's Q, K and V.
    attention: bool | None = None
    #: Also adapt the text tower, through the class names.
    text_tower: bool = False
    #: Whether the classifier starts from the class names or from zero.
    start: Literal["names", "zero"] | None = None
    loss: Literal["ce", "supcon"] | None = None
    sampler: Literal["random", "stratified"] | None = None
    per_class: Count = 3
    projection: Count | None = None
    lambda_start: Annotated[float, Field(ge=0)] = 0.05
    lambda_end: Annotated[float, Field(ge=0)] = 0.3
    tau_start: Positive = 0.2
    tau_end: Positive = 0.07
    #: The share of the examples kept from the adapters, to calibrate and to check them on.
    holdout: Rate | None = None
