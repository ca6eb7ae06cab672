"""A model folder: for each part, `<part>.json` and `<part>.safetensors`. Nothing is pickled.

No torch here, so that consumers and the command line can read the settings cheaply.
"""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import ValidationError

from deadpan.models import backbones
from deadpan.models.config import (
    Calibration,
    DetectorConfig,
    ExplainerConfig,
    JudgeConfig,
    NetworkConfig,
    ScreenConfig,
)
from deadpan.models.errors import ModelError

FORMAT_VERSION = 2
SHIPPED = Path(__file__).parent / "weights"

Part = Literal["detector", "explainer"]
Stage = Literal["screen", "detector"]
Config = TypeVar("Config", bound=NetworkConfig)


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    detector: DetectorConfig
    explainer: ExplainerConfig
    screen: ScreenConfig | None
    id: str
    """A hash of the parts' weights and settings: the result table's `model`."""
    hashes: dict[str, str]
    """Of each part's weights."""

    @classmethod
    def open(cls, folder: Path | None = None) -> "Checkpoint":
        """Check and read a model folder; without one, the shipped weights."""
        folder = Path(folder or SHIPPED).absolute()
        detector, detector_hash, detector_settings = _read(folder, "detector", DetectorConfig)
        explainer, explainer_hash, explainer_settings = _read(folder, "explainer", ExplainerConfig)
        if detector.pictures.decoding != explainer.pictures.decoding:
            raise ModelError(
                f"The detector and explainer in {folder} were trained with different picture "
                "settings. A picture is decoded once, so they must agree on its size."
            )
        whole = detector_hash + detector_settings + explainer_hash + explainer_settings
        screen, hashes = None, {"detector": detector_hash, "explainer": explainer_hash}
        if (folder / "screen.json").exists():
            stored, screen_hash, screen_settings = _read(folder, "screen", ScreenConfig)
            if stored.teacher == detector_hash:
                screen, hashes["screen"] = stored, screen_hash
                whole += screen_hash + screen_settings
        model_id = hashlib.sha256(whole.encode()).hexdigest()[:12]
        return cls(folder, detector, explainer, screen, model_id, hashes)

    @property
    def shares_pictures(self) -> bool:
        """Whether the explainer can read the detector's picture tokens."""
        return self.detector.pictures == self.explainer.pictures

    def config(self, part: Part) -> NetworkConfig:
        return self.detector if part == "detector" else self.explainer

    def judge(self, stage: Stage) -> JudgeConfig:
        return self.screen if stage == "screen" and self.screen else self.detector

    def weights(self, part: str) -> Path:
        return self.folder / f"{part}.safetensors"

    def check_derivable(self, folder: Path) -> None:
        if folder.resolve() == self.folder.resolve():
            raise ModelError(f"{folder} is the model to start from. Choose another --out.")

    def derive(self, folder: Path, calibration: Calibration, detector: bytes | None = None) -> None:
        """Write this model to `folder` with another calibration, and perhaps other weights."""
        self.check_derivable(folder)
        config = self.detector.model_copy(update={"calibration": calibration})
        write(folder, "detector", config, detector or self.weights("detector").read_bytes())
        write(folder, "explainer", self.explainer, self.weights("explainer").read_bytes())
        if self.screen and not detector:
            write(folder, "screen", self.screen, self.weights("screen").read_bytes())

    def fetch_backbones(self, *, explainer: bool = True, verify: bool = False) -> None:
        """Whatever loads one verifies it. That takes seconds, and a start on a CPU loads none."""
        for config in (self.detector, self.explainer) if explainer else (self.detector,):
            backbones.locate(config.backbone, verify=verify)
            backbones.locate(config.pictures.backbone, backbones.PICTURE_FILES, verify=verify)
        if self.screen:
            backbones.locate(self.screen.backbone, verify=verify)


def write(folder: Path, part: str, config: NetworkConfig, weights: bytes) -> None:
    description = {
        "format_version": FORMAT_VERSION,
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
        "config": config.model_dump(mode="json"),
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{part}.safetensors").write_bytes(weights)
    (folder / f"{part}.json").write_text(json.dumps(description, indent=2) + "\n")


def _read(folder: Path, part: str, schema: type[Config]) -> tuple[Config, str, str]:
    path = folder / f"{part}.json"
    try:
        description = json.loads(path.read_bytes())
        if description["format_version"] > FORMAT_VERSION:
            raise ModelError(
                f"{path} has format version {description['format_version']}, and this deadpan "
                f"reads up to {FORMAT_VERSION}. Upgrade deadpan."
            )
        config = schema.model_validate(_upgraded(description, part))
        expected = description["weights_sha256"]
        actual = hashlib.sha256(path.with_suffix(".safetensors").read_bytes()).hexdigest()
    except OSError as error:
        raise ModelError(
            f"{folder} is not a model folder: {error.filename}: {error.strerror}."
        ) from None
    except ValidationError as error:
        problem = error.errors()[0]
        setting = ".".join(map(str, problem["loc"]))
        raise ModelError(f"{path} is damaged: {setting}: {problem['msg']}.") from None
    except (ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{path} is damaged: {error!r}.") from None
    if actual != expected:
        raise ModelError(f"{path.with_suffix('.safetensors')} is damaged or is not {path.name}'s.")
    # The stored form is hashed, so that a model keeps its id when later releases add settings.
    return config, actual, json.dumps(description["config"], sort_keys=True)


def _upgraded(description: dict[str, Any], part: str) -> dict[str, Any]:
    """The stored settings, with each later one at the value that its absence meant."""
    config = dict(description["config"])
    if description["format_version"] == 1:
        config["pictures"] = {"regions": "patches", "large_print": False, **config["pictures"]}
        if part == "detector":
            config["intent"] = False
    return config
