"""The refusals that Gmail gives, whichever API reports them."""

from typing import Any

# The reason, status name and text that Google gives with each HTTP status.
_USUAL = {
    400: ("invalidArgument", "INVALID_ARGUMENT", "Bad Request"),
    401: ("authError", "UNAUTHENTICATED", "Request had invalid authentication credentials."),
    403: ("rateLimitExceeded", "PERMISSION_DENIED", "Rate Limit Exceeded"),
    404: ("notFound", "NOT_FOUND", "Requested entity was not found."),
    409: ("aborted", "ABORTED", "Label name exists or conflicts"),
    413: ("uploadTooLarge", "INVALID_ARGUMENT", "Request Entity Too Large"),
    429: ("rateLimitExceeded", "RESOURCE_EXHAUSTED", "Too many concurrent requests for user."),
    500: ("backendError", "INTERNAL", "Internal error encountered."),
}
_UNAVAILABLE = ("backendError", "UNAVAILABLE", "The service is currently unavailable.")


class Refusal(Exception):
    """Gmail says no."""

    def __init__(self, status: int, message: str | None = None, reason: str | None = None) -> None:
        usual_reason, self.status_name, usual_message = _USUAL.get(status, _UNAVAILABLE)
        self.status = status
        self.reason = reason or usual_reason
        self.message = message or usual_message
        super().__init__(self.message)

    def as_json(self) -> dict[str, Any]:
        domain = "usageLimits" if "LimitExceeded" in self.reason else "global"
        return {
            "error": {
                "code": self.status,
                "message": self.message,
                "errors": [{"message": self.message, "domain": domain, "reason": self.reason}],
                "status": self.status_name,
            }
        }
