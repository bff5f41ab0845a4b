"""Lambda's Invoke. moto's needs Docker to run a function."""

import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from .base import Provider, Reply, Request, json_reply


def error(status: int, kind: str, **body: str) -> Reply:
    return json_reply(status, body, {"X-Amzn-ErrorType": kind})


class Lambda(Provider):
    def __init__(self, is_signed: Callable[[Request], bool]) -> None:
        super().__init__()
        self.is_signed = is_signed
        self.functions: dict[str, Callable[[Any], object]] = {}
        # The function's name and its event, for each invocation that ran.
        self.invocations: list[tuple[str, object]] = []

    def refusal(self, status: int) -> Reply:
        if status == 429:
            reason = "ConcurrentInvocationLimitExceeded"
            return error(
                429, "TooManyRequestsException", Type="User", message="Rate Exceeded.", Reason=reason
            )
        return error(status, "ServiceException", Type="Service", Message="An internal error occurred.")

    def answer(self, request: Request) -> Reply:
        if not self.is_signed(request):
            return error(403, "InvalidSignatureException", message="The request signature does not match.")
        route = re.fullmatch(r"/2015-03-31/functions/([^/]+)/invocations", request.path)
        if not route or request.method != "POST":
            return error(404, "UnknownOperationException")
        name = unquote(route[1]).rpartition(":function:")[2].partition(":")[0]
        if name not in self.functions:
            return error(404, "ResourceNotFoundException", Type="User", Message=f"Function not found: {name}")
        try:
            event = json.loads(request.body or b"{}")
        except ValueError:
            message = "Could not parse request body into json"
            return error(400, "InvalidRequestContentException", Type="User", message=message)
        self.invocations.append((name, event))
        headers = {"X-Amz-Executed-Version": request.query.get("Qualifier", "$LATEST")}
        try:
            result = self.functions[name](event)
        except LookupError as fault:
            # The invocation succeeded, so the status is 200 and only the header tells.
            result = {"errorMessage": str(fault), "errorType": type(fault).__name__, "stackTrace": []}
            headers["X-Amz-Function-Error"] = "Unhandled"
        is_event = request.headers["X-Amz-Invocation-Type"] == "Event"
        return Reply(202) if is_event else json_reply(200, result, headers)
