"""Named training recipes. A preset is only settings: the networks are the same classes."""

from deadpan.models.config import (
    AmifConfig,
    Calibration,
    DetectorConfig,
    ExplainerConfig,
    LoraConfig,
    PictureConfig,
    Record,
)
from deadpan.models.text import NORMALISER_VERSION


class Schedule(Record):
    epochs: int
    batch_size: int
    adapter_rate: float
    head_rate: float
    warm_up: float = 0.1


class Recipe(Record):
    detector: DetectorConfig
    detector_schedule: Schedule
    explainer: ExplainerConfig
    explainer_schedule: Schedule
    # How much of each set to use; None is all of it.
    pictures_per_class: int | None
    mmsd2_posts: int | None
    everyday_posts: int | None
    other_posts: int | None
    more_pairs: int | None
    sign_pairs: int | None
    validation_posts: int | None
    validation_pictures: int | None

    def limited(self, most: int) -> "Recipe":
        """The same recipe on at most `most` items of each set."""
        counts = [
            name for name in Recipe.model_fields if not name.startswith(("detector", "explainer"))
        ]
        return self.model_copy(
            update={name: min(getattr(self, name) or most, most) for name in counts}
        )


# 112 pixels are exactly a 7 × 7 grid of SigLIP's patches, at a quarter of the work of 224.
_PICTURES = PictureConfig(
    backbone="google/siglip-base-patch16-224",
    pixels=112,
    mean=0.5,
    std=0.5,
    resample="bicubic",
    jpeg_draft=True,
    background=(255, 255, 255),
    max_per_post=4,
)

QUICK = Recipe(
    detector=DetectorConfig(
        backbone="sentence-transformers/all-MiniLM-L12-v2",
        normaliser=NORMALISER_VERSION,
        max_tokens=64,
        pictures=_PICTURES,
        lora=LoraConfig(rank=16, alpha=32, layers=r"encoder\..*\.(query|key|value|dense)"),
        amif=AmifConfig(
            width=256,
            heads=4,
            reasoning_steps=3,
            inverse_temperature=100,
            contrastive_margin=0.1,
            contrastive_weight=0.5,
            ambiguity_weight=0.8,
            dropout=0.1,
        ),
        calibration=Calibration(slope=1, intercept=0, picture_shift=0, threshold=0.5),
    ),
    detector_schedule=Schedule(epochs=1, batch_size=32, adapter_rate=8e-4, head_rate=4e-4),
    explainer=ExplainerConfig(
        backbone="facebook/bart-base",
        normaliser=NORMALISER_VERSION,
        max_tokens=64,
        pictures=_PICTURES,
        lora=LoraConfig(rank=16, alpha=32, layers=r".*\.([qkv]_proj|out_proj|fc[12])"),
        heads=4,
        feed_forward=2048,
        dropout=0.1,
        beams=1,
        max_new_tokens=48,
    ),
    explainer_schedule=Schedule(epochs=1, batch_size=8, adapter_rate=5e-4, head_rate=1e-4),
    pictures_per_class=800,
    mmsd2_posts=12_000,
    everyday_posts=4_000,
    other_posts=2_800,
    more_pairs=None,
    sign_pairs=1_000,
    validation_posts=700,
    validation_pictures=200,
)
