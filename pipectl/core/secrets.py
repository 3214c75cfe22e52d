"""The one place where secrets are recognised and masked."""

import os
from collections.abc import Iterable
from typing import Any

MASK = "***"


class Secrets:
    def __init__(self) -> None:
        self.texts: list[str] = []  # longest first, so that no part of one is left by masking another
        self.encoded: list[bytes] = []

    def add(self, secrets: Iterable[str]) -> None:
        for secret in secrets:
            # A traceback or a table shows a text escaped.
            for text in (secret, repr(secret)[1:-1], repr(f'"{secret}')[2:-1], secret.strip()):
                if text and text not in self.texts:
                    self.texts.append(text)
        self.texts.sort(key=len, reverse=True)
        forms = [*map(os.fsencode, self.texts), *(text.encode("utf-8", "surrogatepass") for text in self.texts)]
        self.encoded[:] = sorted(dict.fromkeys(forms), key=len, reverse=True)  # as printed, and as pickled

    def found_in(self, text: str) -> bool:
        return any(secret in text for secret in self.texts)

    def mask(self, text: str) -> str:
        for secret in self.texts:
            text = text.replace(secret, MASK)
        return text

    def mask_data(self, value: Any) -> Any:
        """Plain data with every text in it masked."""
        if not self.texts:
            return value
        if isinstance(value, dict):
            return {self.mask_data(key): self.mask_data(entry) for key, entry in value.items()}
        if isinstance(value, list | tuple | set | frozenset):
            return [self.mask_data(entry) for entry in value]
        return self.mask(str(value)) if value is not None and self.found_in(str(value)) else value

    def mask_stream(self, data: bytes) -> tuple[bytes, bytes]:
        """Masked bytes that are safe to show, and a tail to hold back because it may begin a secret."""
        cut = len(data)
        for secret in self.encoded:
            starts = range(max(len(data) - len(secret) + 1, 0), cut)
            cut = next((start for start in starts if secret.startswith(data[start:])), cut)
        while straddling := [
            start for secret in self.encoded if 0 <= (start := data.find(secret, max(cut - len(secret) + 1, 0))) < cut
        ]:
            cut = min(straddling)
        return self.mask_bytes(data[:cut]), data[cut:]

    def mask_bytes(self, data: bytes) -> bytes:
        for secret in self.encoded:
            data = data.replace(secret, MASK.encode())
        return data
