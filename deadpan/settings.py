"""Every part's settings, from flat keys. A flag beats a variable, which beats the file."""

import difflib
import os
import re
import typing
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, Self, overload

import yaml
from pydantic import BaseModel, ValidationError

from deadpan.actors.settings import ApiSettings, PipelineSettings, ServingSettings
from deadpan.dashboard.settings import DashboardSettings
from deadpan.delivery.alerts.settings import AlertSettings
from deadpan.delivery.handoff.settings import HandoffSettings
from deadpan.errors import SettingsError
from deadpan.inputs.settings import InputSettings
from deadpan.models.settings import ModelSettings
from deadpan.store.location import Location
from deadpan.streaming.bridges.settings import BridgeSettings
from deadpan.streaming.kafka.settings import Brokers, Security
from deadpan.streaming.pictures.settings import PictureSettings
from deadpan.streaming.selection.settings import SelectionSettings
from deadpan.streaming.selection.watch import parse_watch
from deadpan.streaming.settings import StreamSettings
from deadpan.terminal import log_as_json

PREFIX = "DEADPAN_"
FORMAT_VERSION = 1

_BRIDGE_TOKENS = ("mastodon_token", "x_token")
"""Variables that a bridge reads itself, so that they never travel with the settings."""
_SERVICE_LINK = re.compile(r"_SERVICE_(HOST|PORT)|_PORT_\d+_(TCP|UDP|SCTP)|_PORT=(tcp|udp|sctp)://")
"""What Kubernetes sets in every pod, for each service whose name starts with deadpan."""


@dataclass(frozen=True)
class Settings:
    """A setting is a field of one of these parts. Code takes only the parts that it needs."""

    models: ModelSettings
    stream: StreamSettings
    inputs: InputSettings
    security: Security
    pictures: PictureSettings
    selection: SelectionSettings
    serving: ServingSettings
    api: ApiSettings
    bridges: BridgeSettings
    alerts: AlertSettings
    handoff: HandoffSettings
    dashboard: DashboardSettings

    @classmethod
    def of(cls, **values: Any) -> Self:
        """From flat keys alone, with no variable or file. Raises `ValidationError`."""
        by_part: dict[str, dict[str, Any]] = {part: {} for part in _PARTS}
        for name, value in values.items():
            by_part[PART_OF[name]][name] = value
        parts: dict[str, Any] = {part: _PARTS[part](**own) for part, own in by_part.items()}
        return cls(**parts)

    def __post_init__(self) -> None:
        topics = [name.strip() for name in (self.stream.topic or "").split(",")]
        if self.handoff.handoff_topic in topics:
            raise SettingsError("handoff_topic must differ from topic, or its posts would loop.")
        watches = {parse_watch(line).name.lower() for line in self.selection.watch}
        for name in self.handoff.handoff_watch:
            if watches and name.lower() not in watches:
                raise SettingsError(f"handoff_watch: no watch is called {name}.")

    def __getitem__(self, name: str) -> Any:
        return getattr(getattr(self, PART_OF[name]), name)

    @property
    def given(self) -> list[str]:
        """The keys that were set, rather than left to their defaults."""
        return [n for n, part in PART_OF.items() if n in getattr(self, part).model_fields_set]

    def changed(self, **values: Any) -> Self:
        return self.of(**{name: self[name] for name in self.given} | values)

    @property
    def kafka(self) -> Brokers | None:
        return Brokers(self.stream.brokers, self.security) if self.stream.brokers else None

    @property
    def pipeline(self) -> PipelineSettings:
        return PipelineSettings(
            **{part.name: getattr(self, part.name) for part in fields(PipelineSettings)}
        )

    @overload
    def require(self, name: Literal["out"]) -> Location: ...
    @overload
    def require(self, name: Literal["brokers"]) -> Brokers: ...
    @overload
    def require(self, name: Literal["topic", "mastodon_url"]) -> str: ...
    def require(self, name: str) -> object:
        if (value := self.kafka if name == "brokers" else self[name]) is None:
            raise SettingsError(
                f"No {name} given. Use {_flag(name)}, {PREFIX}{name.upper()}, "
                f"or `{name}` in the config file."
            )
        return value


_PARTS: dict[str, type[BaseModel]] = typing.get_type_hints(Settings)
PART_OF = {name: part for part, model in _PARTS.items() for name in model.model_fields}
"""Every public key, and the part that it belongs to."""


def load(config: Path | None = None, **flags: Any) -> Settings:
    """Flags that were not given are `None` or an empty list."""
    given = {name: value for name, value in flags.items() if value is not None and value != []}
    settings = compose(_read_file(config) if config else {}, str(config), given)
    log_as_json(settings.serving.log_format == "json")
    return settings


def compose(stored: Mapping[str, Any], origin: str, flags: Mapping[str, Any]) -> Settings:
    stored = dict(stored)
    if (version := stored.pop("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise SettingsError(
            f"{origin} has format_version {version!r}, and this deadpan reads {FORMAT_VERSION}."
        )
    for name in stored:
        if name not in PART_OF:
            hint = f" Did you mean {close}?" if (close := _closest(str(name))) else ""
            raise SettingsError(f"{origin} has an unknown setting: {name}.{hint}")
    variables = _read_variables()
    try:
        return Settings.of(**{**stored, **variables, **flags})
    except ValidationError as error:
        problem = error.errors()[0]
        message = problem["msg"].removeprefix("Value error, ").rstrip(".")
        if not problem["loc"]:
            raise SettingsError(f"{message}.") from None
        name = str(problem["loc"][0])
        if name in flags:
            where = _flag(name)
        else:
            where = PREFIX + name.upper() if name in variables else f"{name} in {origin}"
        raise SettingsError(f"{where}: {message}.") from None


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _closest(name: str) -> str | None:
    return next(iter(difflib.get_close_matches(name.lower(), [*PART_OF], 1)), None)


def _read_variables() -> dict[str, Any]:
    values: dict[str, Any] = {}
    for variable, text in os.environ.items():
        name = variable.removeprefix(PREFIX).lower()
        if not (variable.startswith(PREFIX) and text) or name in _BRIDGE_TOKENS:
            continue
        if _SERVICE_LINK.search(f"{variable}={text[:10]}"):
            continue
        if name not in PART_OF:
            hint = f" Did you mean {PREFIX}{close.upper()}?" if (close := _closest(name)) else ""
            raise SettingsError(f"The variable {variable} is not a setting.{hint}")
        annotation = _PARTS[PART_OF[name]].model_fields[name].annotation
        many = typing.get_origin(annotation) in (list, tuple)
        values[name] = [part.strip() for part in text.split(";")] if many else text
    return values


def _read_file(path: Path) -> Mapping[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes()) or {}
        if isinstance(content, dict) and "applications" in content:  # A Ray Serve config.
            content = content["applications"][0]["args"]
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:  # Its own words quote the line, which may be a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise SettingsError(f"{path} is not valid YAML, at line {line}: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    except (LookupError, TypeError):
        raise SettingsError(f"{path} has `applications`, but no `args` in the first.") from None
    if not isinstance(content, dict):
        raise SettingsError(f"{path} must hold lines of the form `name: value`.")
    return content
