"""What a checkpoint records about its networks and their preprocessing.

No field has a default: weights that were trained with one value must never load with another.
"""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class PictureConfig(Record):
    backbone: str
    pixels: int
    mean: float
    std: float
    resample: str
    jpeg_draft: bool
    background: tuple[int, int, int]
    max_per_post: int


class LoraConfig(Record):
    rank: int
    alpha: int
    layers: str
    """A regular expression for the names of the adapted linear layers."""


class AmifConfig(Record):
    width: int
    heads: int
    reasoning_steps: int  # T
    inverse_temperature: float  # β
    contrastive_margin: float  # γ
    contrastive_weight: float  # λ_IFCL
    ambiguity_weight: float  # λ
    dropout: float


class Calibration(Record):
    """score = sigmoid(slope * (logit - picture_shift, if there is a picture) + intercept)"""

    slope: float
    intercept: float
    picture_shift: float
    threshold: float


class DetectorConfig(Record):
    backbone: str
    normaliser: int
    max_tokens: int
    pictures: PictureConfig
    lora: LoraConfig
    amif: AmifConfig
    calibration: Calibration


class ExplainerConfig(Record):
    backbone: str
    normaliser: int
    max_tokens: int
    pictures: PictureConfig
    lora: LoraConfig
    heads: int
    feed_forward: int
    dropout: float
    beams: int
    max_new_tokens: int
