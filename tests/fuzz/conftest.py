"""Random input. FUZZ_SEED picks another sample, and FUZZ_SCALE makes it that many times larger."""

import os
import random

import pytest

SLIPS = [*"\"'[]{}=.,#\\\n\r\t $*/!-0", "${{", "}}", '"""', "\0", "\ufeff", "\u00a0", "\u2028", "\U0001f600", "9" * 30]


class Dice(random.Random):
    def rounds(self, count):
        return range(count * int(os.environ.get("FUZZ_SCALE", "1")))

    def some(self, options, most):
        return self.sample(list(options), self.randint(0, min(most, len(options))))

    def garble(self, text):
        """`text` after a few slips of the kind that an edit or a bad merge makes."""
        for _ in range(self.randint(1, 3)):
            lines = text.splitlines(keepends=True) or [""]
            at, line = self.randint(0, len(text)), self.randrange(len(lines))
            text = self.choice(
                [
                    text[:at] + self.choice(SLIPS) + text[at:],
                    text[:at] + text[at + self.randint(1, 4) :],
                    "".join(lines[:line] + lines[line + 1 :]),
                    "".join([*lines[:line], self.choice(lines), *lines[line:]]),
                ]
            )
        return text


@pytest.fixture
def dice():
    return Dice(int(os.environ.get("FUZZ_SEED", "1")))
