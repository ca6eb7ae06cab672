"""What a checkpoint records about its networks and their preprocessing.

No field has a default: weights that were trained with one value must never load with another.
`checkpoint.py` fills in what an older folder lacks.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from deadpan.records import Sentiment

Ablation = Literal["ugie", "cigr", "ifcl", "ag", "aif"]

SENTIMENTS: tuple[Sentiment, ...] = ("negative", "neutral", "positive")
"""In the order of the detector's outputs."""


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class PictureConfig(Record):
    backbone: str
    library: Literal["siglip", "timm"]
    width: int
    """Of one region's token."""
    pixels: int
    regions: Literal["patches", "quadrants"]
    """What follows SigLIP's token for the whole picture: every patch, or four pooled corners."""
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    resample: Literal["bilinear", "bicubic", "lanczos"]
    jpeg_draft: bool
    background: tuple[int, int, int]
    max_per_post: int
    large_print: bool
    """Whether a meme's words are read under a longer caption too, and watermarks left out."""

    @property
    def decoding(self) -> tuple[object, ...]:
        """Encoders that agree on these can read the same pixels."""
        return self.pixels, self.resample, self.jpeg_draft, self.background


class LoraConfig(Record):
    rank: int = Field(ge=1)
    alpha: int
    layers: str
    """A regular expression for the names of the adapted linear layers."""


class AmifConfig(Record):
    width: int
    heads: int
    reasoning_steps: int = Field(ge=0)  # T
    inverse_temperature: float  # β
    contrastive_margin: float  # γ
    contrastive_weight: float  # λ_IFCL
    ambiguity_weight: float  # λ
    dropout: float
    without: tuple[Ablation, ...]


class Calibration(Record):
    """score = sigmoid(slope * (logit - picture_shift, if there is a picture) + intercept)"""

    slope: float
    intercept: float
    picture_shift: float
    threshold: float


class NetworkConfig(Record):
    backbone: str
    normaliser: Literal[1, 2]
    max_tokens: int
    pictures: PictureConfig
    lora: LoraConfig | None
    tuned: str | None
    """A regular expression for the names of the backbone's weights that are trained whole."""


class JudgeConfig(NetworkConfig):
    amif: AmifConfig
    intent: bool
    """Whether it also reads a post's sentiment and target."""


class DetectorConfig(JudgeConfig):
    calibration: Calibration


class ScreenConfig(JudgeConfig):
    """The first stage. It imitates the detector's logit, and so shares its calibration."""

    teacher: str
    """The hash of the detector's weights. Beside any others, the screen is not used."""
    far_below: float
    """It settles a post only if the score is under this share of the threshold..."""
    sure: float
    """...and one sentiment has at least this chance."""


class ExplainerConfig(NetworkConfig):
    heads: int
    feed_forward: int
    dropout: float
    beams: int = Field(ge=1)
    max_new_tokens: int
