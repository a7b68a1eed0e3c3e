"""Calls to the Hugging Face Hub that outlast its passing failures, and explain the others."""

import logging
import re
from collections.abc import Callable
from time import sleep
from typing import TypeVar

from ..common.errors import ElementsError
from .hub_failures import HubFailure, hub_failure

T = TypeVar("T")

RETRY_WAITS = (1, 2, 4, 8, 16, 32)
REPO_NAME = re.compile(r"(?P<repo_id>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>\S+))?")
"""`owner/name`, and perhaps `@revision`."""


def hub_call(repo_id: str, call: Callable[[], T], *, writing: bool = False) -> T:
    """Run `call`, which must be safe to repeat, and turn a failure of the Hub into an `ElementsError`.

    Rate limits and broken transfers are waited out. So is a Hub that does not answer, but only when `writing`: a
    reader is told at once, since it may simply be offline.
    """
    from huggingface_hub import errors

    for wait in (*RETRY_WAITS, None):
        try:
            return call()
        except (errors.HFValidationError, errors.RevisionNotFoundError) as error:
            raise ElementsError(f"{repo_id}: no such name or revision. {str(error).splitlines()[0]}") from None
        except ElementsError:
            raise
        except Exception as error:
            failure = hub_failure(error)
            if failure is None:
                raise
            if wait is None or not _is_worth_retrying(failure, writing):
                raise ElementsError(_message(failure, repo_id, writing)) from None
        if failure.wait:
            logging.getLogger(__name__).warning("The Hub asks for a pause of %d s. Waiting.", failure.wait)
        sleep(wait if failure.wait is None else failure.wait)
    raise AssertionError("the last round returns or raises")


def _is_worth_retrying(failure: HubFailure, writing: bool) -> bool:
    broke_off = not failure.offline and (failure.status is None or failure.status >= 500)
    return failure.status == 429 or (broke_off and (writing or failure.in_transfer))


def _message(failure: HubFailure, repo_id: str, writing: bool) -> str:
    reason = f": {failure.reason.rstrip('.')}" if failure.reason else ""
    access = "write access to it" if writing else "access to it, and check the name"
    with_token = f"(`hf auth login`) with a token that has {access}."
    if failure.status == 429:
        return f"The Hub is limiting requests for {repo_id}{reason}. Wait, and run it again."
    if failure.status is None or failure.status >= 500:
        return f"The Hub failed for {repo_id}{reason}. Check the network, and run it again."
    refusal = f"The Hub refused {repo_id} ({failure.status}){reason}."
    advice = {
        401: f"Log in {with_token}",
        403: f"If that is about permissions, log in {with_token}",
        404: f"Log in {with_token}",
        412: "Someone else changed it meanwhile. Look at what they did before you run this again.",
    }
    return f"{refusal} {advice.get(failure.status, '')}".strip()
