"""Named training recipes. A preset is only settings: the networks are the same classes."""

from collections.abc import Iterable
from typing import Any, Literal, Self

import yaml
from pydantic import Field, ValidationError

from deadpan.models.checkpoint import Config
from deadpan.models.config import (
    AmifConfig,
    Calibration,
    DetectorConfig,
    ExplainerConfig,
    LoraConfig,
    PictureConfig,
    Record,
)
from deadpan.models.errors import ModelError


class Schedule(Record):
    epochs: int = Field(ge=1)
    batch_size: int = Field(ge=1)
    backbone_rate: float
    head_rate: float
    warm_up: float = 0.1
    decay: bool = True
    backbone_dropout: bool = False
    """It costs a CPU a fifth of each step, and adapters overfit little."""
    frozen: str | None = None
    """A regular expression for trainable weights that this stage leaves alone."""
    keep_best: bool = False
    """End with the epoch that did best on validation data, rather than the last."""
    int8: bool = True
    """On a CPU, multiply by the frozen weights in 8 bits."""


class Amounts(Record):
    """How much of each set to use; None is all of it."""

    pictures_per_class: int | None = None
    mmsd_posts: int | None = None
    everyday_posts: int | None = None
    other_posts: int | None = None
    more_pairs: int | None = None
    sign_pairs: int | None = None
    validation_posts: int | None = None
    validation_pictures: int | None = None


class Round(Record):
    """One pass of the detector over a fresh draw from the real feeds."""

    labels: int
    """The last of our rounds of labelling that it uses."""
    sarcastic: dict[str, int]
    """How many posts of each feed."""
    unsure: dict[str, int]
    ordinary: dict[str, int]
    mmsd_posts: int
    irony_posts: int = 0
    crossed_posts: int
    invented_posts: int = 0
    customer_posts: int = 0
    schedule: Schedule

    def limited(self, most: int) -> Self:
        of_feeds = {
            name: {feed: min(count, most) for feed, count in getattr(self, name).items()}
            for name in ("sarcastic", "unsure", "ordinary")
        }
        return self.model_copy(update={**_posts_up_to(most, self), **of_feeds})


class Distilling(Record):
    """The first stage. Its other settings are the detector's."""

    backbone: str
    lora: LoraConfig | None
    width: int
    far_below: float
    sure: float
    feed_posts: int
    unlabelled_posts: int
    research_posts: int
    invented_posts: int
    schedule: Schedule

    def limited(self, most: int) -> Self:
        return self.model_copy(update=_posts_up_to(most, self))


def _posts_up_to(most: int, amounts: Record) -> dict[str, object]:
    return {name: min(count, most) for name, count in amounts if name.endswith("_posts")}


class ExplainerRound(Record):
    """Each of its epochs is a fresh draw of posts and their meanings."""

    labels: int
    """The last of our rounds of labelling that it uses."""
    feed_posts: int
    more_posts: int
    customer_posts: int
    schedule: Schedule

    def limited(self, most: int) -> Self:
        return self.model_copy(update=_posts_up_to(most, self))


class FeedStage(Record):
    """What follows the research sets: real posts, their sentiment, and pictures that count."""

    pixels: int
    pictures_per_class: int
    max_tokens: int
    rounds: tuple[Round, ...]
    screen: Distilling | None
    explainer_rounds: tuple[ExplainerRound, ...]
    calibration_posts: int | None

    def taken_on(self, config: Config) -> Config:
        """A network's settings in this stage."""
        pictures: dict[str, object] = {"large_print": True}
        if config.pictures.library == "siglip":
            pictures |= {"pixels": self.pixels, "regions": "quadrants"}
        changes = {"normaliser": 2, "max_tokens": self.max_tokens}
        return config.model_copy(
            update={**changes, "pictures": config.pictures.model_copy(update=pictures)}
        )

    def limited(self, most: int) -> Self:
        counts = ("pictures_per_class", "calibration_posts")
        changes: dict[str, object] = {
            name: min(getattr(self, name) or most, most) for name in counts
        }
        rounds = tuple(round_.limited(most) for round_ in self.rounds)
        changes["explainer_rounds"] = tuple(one.limited(most) for one in self.explainer_rounds)
        screen = self.screen and self.screen.limited(most)
        return self.model_copy(update={**changes, "rounds": rounds, "screen": screen})


class Recipe(Record):
    data: Literal["mixed", "published"]
    """Every set, balanced for real feeds; or only MMSD and MORE, as the papers use them."""
    amounts: Amounts
    detector: DetectorConfig
    detector_schedule: Schedule
    explainer: ExplainerConfig
    pretraining_schedule: Schedule | None
    """ExMore's encoder first learns to detect sarcasm."""
    explainer_schedule: Schedule
    feeds: FeedStage | None
    seed: int = 0

    def limited(self, most: int) -> Self:
        """The same recipe on at most `most` items of each set."""
        counts = {name: min(count or most, most) for name, count in self.amounts}
        feeds = self.feeds and self.feeds.limited(most)
        return self.model_copy(update={"amounts": Amounts(**counts), "feeds": feeds})

    def changed(self, changes: Iterable[str]) -> Self:
        """With settings such as `detector.amif.reasoning_steps=2`. Values are YAML."""
        settings = self.model_dump()
        for change in changes:
            path, equals, value = change.partition("=")
            *parents, name = path.split(".")
            group: Any = settings
            for parent in parents:
                if isinstance(group, tuple):
                    group = {str(number): item for number, item in enumerate(group)}
                group = group.get(parent) if isinstance(group, dict) else None
            if not (equals and isinstance(group, dict) and name in group):
                raise ModelError(f"{change} is not KEY=VALUE with a key of the recipe.")
            try:
                group[name] = yaml.safe_load(value)
            except yaml.YAMLError:
                group[name] = value  # A regular expression is seldom valid YAML.
        try:
            return self.model_validate(settings)
        except ValidationError as error:
            problem = error.errors()[0]
            raise ModelError(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None


# 112 pixels are exactly a 7 × 7 grid of SigLIP's patches, at a quarter of the work of 224.
_SIGLIP = PictureConfig(
    backbone="google/siglip-base-patch16-224",
    library="siglip",
    width=768,
    pixels=112,
    regions="patches",
    mean=(0.5, 0.5, 0.5),
    std=(0.5, 0.5, 0.5),
    resample="bicubic",
    jpeg_draft=True,
    background=(255, 255, 255),
    max_per_post=4,
    large_print=False,
)

_ROUND = Schedule(
    epochs=1, batch_size=16, backbone_rate=4e-4, head_rate=3e-4, frozen=r"tone\.axis.*"
)

_WIDE_ROUND = Round(
    labels=3,
    sarcastic={"airline": 500, "support": 800, "everyday": 400, "bluesky": 100, "tagged": 1200},
    unsure={"airline": 250, "support": 300, "everyday": 200},
    ordinary={"airline": 4200, "support": 3600, "everyday": 1800, "bluesky": 800, "tagged": 1400},
    mmsd_posts=3200,
    irony_posts=2400,
    crossed_posts=700,
    invented_posts=400,
    customer_posts=1200,
    schedule=_ROUND.model_copy(update={"batch_size": 32, "warm_up": 0.05, "decay": False}),
)

_EXPLAINING = Schedule(epochs=1, batch_size=8, backbone_rate=5e-4, head_rate=1e-4, warm_up=0.05)

_FEEDS = FeedStage(
    # Below about 160 pixels, SigLIP cannot tell a storm from sunshine.
    pixels=176,
    pictures_per_class=200,
    max_tokens=72,
    rounds=(
        Round(
            labels=0,
            sarcastic={
                "airline": 476,
                "support": 352,
                "everyday": 197,
                "bluesky": 56,
                "tagged": 250,
            },
            unsure={"airline": 150},
            ordinary={
                "airline": 2200,
                "support": 750,
                "everyday": 400,
                "bluesky": 100,
                "tagged": 200,
            },
            mmsd_posts=400,
            crossed_posts=700,
            schedule=_ROUND.model_copy(update={"warm_up": 0.05, "decay": False}),
        ),
        Round(
            labels=2,
            sarcastic={
                "airline": 476,
                "support": 560,
                "everyday": 240,
                "bluesky": 60,
                "tagged": 650,
            },
            unsure={"airline": 130, "support": 120, "everyday": 80},
            ordinary={
                "airline": 1900,
                "support": 1300,
                "everyday": 700,
                "bluesky": 200,
                "tagged": 450,
            },
            mmsd_posts=1000,
            crossed_posts=800,
            schedule=_ROUND.model_copy(update={"warm_up": 0.02}),
        ),
        Round(
            labels=2,
            sarcastic={"airline": 50, "support": 50, "everyday": 30, "tagged": 60},
            unsure={},
            ordinary={"airline": 420, "support": 130, "everyday": 60},
            mmsd_posts=120,
            crossed_posts=150,
            invented_posts=800,
            schedule=_ROUND.model_copy(update={"backbone_rate": 2e-4, "head_rate": 1e-4}),
        ),
        _WIDE_ROUND,
        _WIDE_ROUND.model_copy(
            update={"schedule": _ROUND.model_copy(update={"batch_size": 32, "warm_up": 0.01})}
        ),
    ),
    screen=Distilling(
        backbone="sentence-transformers/all-MiniLM-L6-v2",
        lora=LoraConfig(rank=32, alpha=64, layers=r"encoder\..*(query|key|value|dense)"),
        width=128,
        far_below=0.1,
        sure=0.5,
        feed_posts=20_000,
        unlabelled_posts=20_000,
        research_posts=28_000,
        invented_posts=2_500,
        schedule=Schedule(epochs=3, batch_size=32, backbone_rate=1e-3, head_rate=5e-4),
    ),
    explainer_rounds=(
        ExplainerRound(
            labels=0, feed_posts=1618, more_posts=400, customer_posts=0, schedule=_EXPLAINING
        ),
        ExplainerRound(
            labels=2,
            feed_posts=2300,
            more_posts=2000,
            customer_posts=700,
            schedule=_EXPLAINING.model_copy(update={"batch_size": 16}),
        ),
    ),
    calibration_posts=None,
)

DEFAULT = Recipe(
    data="mixed",
    amounts=Amounts(
        pictures_per_class=800,
        everyday_posts=7_000,
        sign_pairs=1_000,
        validation_posts=1_000,
        validation_pictures=300,
    ),
    detector=DetectorConfig(
        backbone="FacebookAI/roberta-base",
        normaliser=1,
        max_tokens=64,
        pictures=_SIGLIP,
        # The lowest two layers have no adapters, so no gradient has to pass through them.
        lora=LoraConfig(
            rank=16, alpha=32, layers=r"encoder\.layer\.([2-9]|1\d)\..*(query|key|value|dense)"
        ),
        tuned=None,
        amif=AmifConfig(
            width=256,
            heads=4,
            reasoning_steps=3,
            inverse_temperature=100,
            contrastive_margin=0.1,
            contrastive_weight=0.5,
            ambiguity_weight=0.8,
            dropout=0.1,
            without=(),
        ),
        intent=False,
        calibration=Calibration(slope=1, intercept=0, picture_shift=0, threshold=0.5),
    ),
    detector_schedule=Schedule(
        epochs=1, batch_size=32, backbone_rate=4e-4, head_rate=2e-4, warm_up=0.06
    ),
    explainer=ExplainerConfig(
        backbone="facebook/bart-base",
        normaliser=1,
        max_tokens=64,
        pictures=_SIGLIP,
        lora=LoraConfig(rank=16, alpha=32, layers=r".*\.([qkv]_proj|out_proj|fc[12])"),
        tuned=None,
        heads=4,
        feed_forward=2048,
        dropout=0.1,
        beams=3,
        max_new_tokens=48,
    ),
    pretraining_schedule=None,
    explainer_schedule=Schedule(
        epochs=5, batch_size=16, backbone_rate=6e-4, head_rate=1e-4, warm_up=0.05
    ),
    feeds=_FEEDS,
)

QUICK = DEFAULT.changed(
    [
        "amounts={pictures_per_class: 300, mmsd_posts: 6000, everyday_posts: 2000,"
        " other_posts: 1000, sign_pairs: 500, validation_posts: 700, validation_pictures: 100}",
        "detector.backbone=sentence-transformers/all-MiniLM-L6-v2",
        "detector_schedule.backbone_rate=0.001",
        "detector_schedule.head_rate=0.0004",
        "explainer_schedule.epochs=1",
        "feeds.screen=null",
        *(f"feeds.rounds.{number}.schedule.backbone_rate=0.001" for number in range(5)),
    ]
)

_AS_PUBLISHED = {"backbone_dropout": True, "keep_best": True, "int8": False}
_TIMM = {"library": "timm", "pixels": 224, "max_per_post": 1}
_VIT = {"backbone": "timm/vit_base_patch16_224.augreg2_in21k_ft_in1k"}
_VGG = {
    "backbone": "timm/vgg19.tv_in1k",
    "width": 512,
    "mean": (0.485, 0.456, 0.406),
    "std": (0.229, 0.224, 0.225),
}

# AMIF's table 4, and section 5.3 of the ExMore thesis.
PAPER = Recipe(
    data="published",
    feeds=None,
    amounts=Amounts(),
    detector=DEFAULT.detector.model_copy(
        update={
            "backbone": "google-bert/bert-base-uncased",
            "pictures": _SIGLIP.model_copy(update=_TIMM | _VIT),
            "lora": None,
            "tuned": ".*",
        }
    ),
    detector_schedule=Schedule(
        epochs=20, batch_size=32, backbone_rate=1e-5, head_rate=1e-5, warm_up=0.2
    ).model_copy(update=_AS_PUBLISHED),
    explainer=DEFAULT.explainer.model_copy(
        update={
            "max_tokens": 256,
            "pictures": _SIGLIP.model_copy(update=_TIMM | _VGG),
            "lora": None,
            "tuned": r"model\.encoder\.layers\..*|lm_head\.weight",
            "beams": 1,
        }
    ),
    pretraining_schedule=Schedule(
        epochs=70, batch_size=32, backbone_rate=1e-4, head_rate=1e-4, warm_up=0, decay=False
    ).model_copy(update=_AS_PUBLISHED),
    explainer_schedule=Schedule(
        epochs=125,
        batch_size=16,
        backbone_rate=3e-4,
        head_rate=1e-5,
        warm_up=0,
        decay=False,
        frozen=r"backbone\.model\.encoder\..*",
    ).model_copy(update=_AS_PUBLISHED),
)

PRESETS = {"default": DEFAULT, "quick": QUICK, "paper": PAPER}
