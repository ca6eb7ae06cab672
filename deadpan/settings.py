"""Every folder's settings in one flat class. A flag beats a variable, which beats the file."""

import difflib
import os
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import ValidationError

from deadpan.actors.settings import PipelineSettings
from deadpan.dashboard.settings import DashboardSettings
from deadpan.delivery.alerts.settings import AlertSettings
from deadpan.errors import SettingsError
from deadpan.streaming.bridges.settings import BridgeSettings
from deadpan.terminal import log_as_json

PREFIX = "DEADPAN_"


class Settings(PipelineSettings, BridgeSettings, AlertSettings, DashboardSettings):
    format_version: Literal[1] = 1

    def require(self, name: str) -> Any:
        if (value := getattr(self, name)) is None:
            raise SettingsError(
                f"No {name} given. Use --{name.replace('_', '-')}, {PREFIX}{name.upper()}, "
                f"or `{name}` in the config file."
            )
        return value


def load(config: Path | None = None, **flags: Any) -> Settings:
    """Flags that were not given are `None` or an empty list."""
    given = {name: value for name, value in flags.items() if value is not None and value != []}
    settings = compose(_read_file(config) if config else {}, str(config), given)
    log_as_json(settings.log_format == "json")
    return settings


def compose(stored: Mapping[str, Any], origin: str, flags: Mapping[str, Any]) -> Settings:
    for name in stored:
        if name not in Settings.model_fields:
            close = difflib.get_close_matches(str(name), Settings.model_fields, 1)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise SettingsError(f"{origin} has an unknown setting: {name}.{hint}")
    variables = _read_variables()
    try:
        return Settings.model_validate({**stored, **variables, **flags})
    except ValidationError as error:
        problem = error.errors()[0]
        message = problem["msg"].removeprefix("Value error, ").rstrip(".")
        if not problem["loc"]:
            raise SettingsError(f"{message}.") from None
        name = str(problem["loc"][0])
        if name in flags:
            where = f"--{name.replace('_', '-')}"
        else:
            where = PREFIX + name.upper() if name in variables else f"{name} in {origin}"
        raise SettingsError(f"{where}: {message}.") from None


def _read_variables() -> dict[str, Any]:
    """Other DEADPAN_* names are let be: Kubernetes sets several for a service called deadpan."""
    values: dict[str, Any] = {}
    for name, field in Settings.model_fields.items():
        if text := os.environ.get(PREFIX + name.upper()):
            many = typing.get_origin(field.annotation) in (list, tuple)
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
