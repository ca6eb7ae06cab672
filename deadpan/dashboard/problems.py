"""Errors in words that a reader of the page can act on."""

from http import HTTPStatus

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

_PLAINLY = {
    400: "That request cannot be read.",
    404: "There is no such page.",
    405: "That address is for the page's own use, and cannot be opened.",
}


def describe(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        status = error.status_code
        is_own = error.detail != HTTPStatus(status).phrase
        return status, error.detail if is_own else _PLAINLY.get(status, error.detail)
    if isinstance(error, RequestValidationError):
        return 422, _mistake(error)
    return 503, str(error)


def _mistake(error: RequestValidationError) -> str:
    problem = error.errors()[0]
    name = next((part for part in problem["loc"][1:] if isinstance(part, str)), None)
    if name is None:
        return _PLAINLY[400]
    if problem["type"] == "missing":
        return f"The request has no “{name}”."
    if problem["type"].endswith("too_long"):
        return f"The “{name}” is too long."
    choices = problem.get("ctx", {}).get("expected", "").replace("'', ", "")
    hint = f" Choose {choices}." if choices else ""
    return f"The “{name}” cannot be “{str(problem['input'])[:60]}”.{hint}"
