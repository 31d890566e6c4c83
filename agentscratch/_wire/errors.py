"""What a failed model call raises, whichever provider it went to.

A caller needs three facts to decide what to do: the HTTP status, the provider's own words, and how
long the provider asked it to wait. `status` is `None` when no complete answer arrived.
"""


class ProviderError(Exception):
    "A model call failed."

    def __init__(
        self, message: str, *, status: int | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.message, self.status, self.retry_after = message, status, retry_after

    def __str__(self) -> str:
        return f"{self.status}: {self.message}" if self.status else self.message


class ContextFull(ProviderError):
    "The request is larger than the model's context window."
