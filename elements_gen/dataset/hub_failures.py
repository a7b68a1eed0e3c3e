"""What went wrong in a call to the Hub, whichever of its routes (the API, LFS or Xet) the exception came from."""

import re
from dataclasses import dataclass
from typing import Any, Literal

RATE_LIMIT_WINDOW = 300

# Xet raises builtin exceptions, which only their wording tells from a fault of ours. Older releases used the last one.
_XET_WORDING = re.compile(
    r"(Network error|Rate limited|Server error|Timeout|Authentication error|Not match|Data integrity error"
    r"|Internal error|(Previous t|T)ask error|Data processing error): "
)
_XET_STATUS = re.compile(r"HTTP status \w+ error \((\d{3})")


@dataclass(frozen=True)
class HubFailure:
    status: int | None
    """The HTTP status, if there was an answer."""
    reason: str
    """In the server's own words, where it gave any."""
    wait: int | None = None
    """The seconds that the server asks us to wait."""
    in_transfer: bool = False
    """The Hub had answered, and it was the transfer of a file that failed."""
    offline: bool = False
    """The user has switched the network off, with HF_HUB_OFFLINE."""


def hub_failure(error: BaseException) -> HubFailure | None:
    """The failure behind `error`, or None if it has nothing to do with the Hub."""
    from huggingface_hub.errors import OfflineModeIsEnabled

    causes = [error]
    while cause := causes[-1].__cause__:
        causes.append(cause)
    for cause in causes:
        if (response := getattr(cause, "response", None)) is not None:
            reason = getattr(cause, "server_message", None) or response.headers.get("x-error-message", "")
            return HubFailure(response.status_code, _one_line(reason), _asked_wait(response.headers))
    reason = _one_line(str(causes[-1]))
    if isinstance(causes[-1], OSError | RuntimeError) and _XET_WORDING.match(reason):
        return HubFailure(_xet_status(reason), reason, in_transfer=True)
    if reason.startswith("LFS batch API returned errors"):  # a plain ValueError, which is how a full quota can come
        return HubFailure(403, reason)
    from_a_client = any(type(cause).__module__.startswith(("http", "huggingface_hub")) for cause in causes)
    if from_a_client or isinstance(error, ConnectionError | TimeoutError):
        return HubFailure(None, reason, offline=any(isinstance(cause, OfflineModeIsEnabled) for cause in causes))
    return None


def hub_failure_kind(error: BaseException) -> Literal["missing", "unavailable"] | None:
    """Why a download failed, or None if `error` has nothing to do with the Hub.

    "missing" is a malformed name, or a repository or revision that the Hub lacks or does not let the user read.
    """
    from huggingface_hub.errors import HFValidationError

    failure = hub_failure(error)
    if failure is None:
        return None
    if isinstance(error, HFValidationError) or failure.status in (401, 403, 404):
        return "missing"
    return "unavailable"


def _one_line(text: str) -> str:
    return " ".join(text.split())[:400]


def _xet_status(message: str) -> int | None:
    if match := _XET_STATUS.search(message):
        return int(match[1])
    return {"Rate limited": 429, "Authentication error": 401, "Not match": 404}.get(message.partition(":")[0])


def _asked_wait(headers: Any) -> int | None:
    from huggingface_hub.utils import parse_ratelimit_headers

    # `RateLimit` comes with every answer, so it is the cause only when nothing of the allowance remains.
    limit = parse_ratelimit_headers(headers)
    if limit and limit.remaining == 0:
        return min(limit.reset_in_seconds, RATE_LIMIT_WINDOW) + 1
    retry_after = headers.get("retry-after", "")
    return min(int(retry_after), RATE_LIMIT_WINDOW) if retry_after.isdecimal() else None
