"""Reads the words of a bash script, to learn how each value in it is quoted.

A value stands in the text as HOLE. It later becomes a reference to a variable, so a mistake made here can split a
value into words but cannot run it. The exception is arithmetic, where bash evaluates what a variable holds.
"""

import re

HOLE = "\0"

# How a hole is quoted. UNSPLIT is a here-document or arithmetic, where bash neither splits words nor removes quotes.
BARE, SINGLE, ANSI, DOUBLE, UNSPLIT, COMMENT = "bare", "single", "ansi", "double", "unsplit", "comment"
# What its value must become: a word per element, one text, one file name, or an integer.
WORDS, TEXT, FILE, INTEGER = "words", "text", "file", "integer"

BLANKS = " \t"
_ENDS_WORD = " \t\n|&;()<>"
_ORDINARY = re.compile(r"""[^ \t\n|&;()<>'"\\$`\0\[\]{}]+""")
NAME = r"[A-Za-z_][A-Za-z0-9_]*"


class Slot:
    """The place of one value."""

    __slots__ = ("evaluated", "lead", "need", "quoting", "refusal")

    def __init__(self, quoting: str) -> None:
        self.quoting = quoting
        self.need = WORDS if quoting == BARE else TEXT
        self.lead = ""  # a `$` or `\` just before it, which moves into the value so that it stays literal
        self.evaluated = False  # whether bash may later read the value as a variable's name or a sum
        self.refusal: str | None = None  # where it is, if no value can stay data there


Filled = dict[Slot, list[str]]  # the words that each value has become


class Word:
    __slots__ = ("names", "parts", "slots", "source")

    def __init__(self) -> None:
        self.source = ""
        self.parts: list[str | Slot | None] = []  # text without its quotes; None is what only the shell can know
        self.slots: list[Slot] = []  # those in `${...}` and `name=(...)` too, but not those of inner commands
        self.names: list[str] = []  # the variables whose content it takes in

    @property
    def literal(self) -> str | None:
        texts = [part for part in self.parts if isinstance(part, str)]
        return "".join(texts) if len(texts) == len(self.parts) else None

    def expand(self, filled: Filled, unknown: str = "") -> list[str]:
        """As bash does with `"${array[@]}"`: text before a list joins its first element, and text after it the last."""
        words: list[str] = []
        for part in self.parts:
            added = filled[part] if isinstance(part, Slot) else [unknown if part is None else part]
            if words and added:
                words[-1] += added[0]
                added = added[1:]
            words += added
        return words

    def require(self, need: str) -> None:
        for slot in self.slots:
            if slot.need == WORDS or need == INTEGER:
                slot.need = need

    def refuse(self, place: str) -> None:
        for slot in self.slots:
            slot.refusal = place

    def absorb(self, inner: "Word") -> None:
        self.slots += inner.slots
        self.names += inner.names


class WordReader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self.end = len(text)
        self.slots: dict[int, Slot] = {}  # by position
        self.in_arithmetic: set[str] = set()  # variables whose content bash evaluates
        self.associative: set[str] = set()  # arrays whose subscripts are text
        self.remarks: dict[int, int] = {}  # where each comment or blank line starts, and where it ends
        self.plain = True  # so far nothing but words, quotes and holes
        self._not_arithmetic: set[int] = set()

    def read_commands(self, nested: bool) -> None:
        """Up to the end, or if `nested` through the closing bracket."""
        raise NotImplementedError

    def skip_space(self, newlines: bool) -> None:
        raise NotImplementedError

    def forget_remarks(self, start: int) -> None:
        while self.remarks and next(reversed(self.remarks)) >= start:
            self.remarks.popitem()

    def peek(self, count: int = 1) -> str:
        return self.text[self.at : min(self.at + count, self.end)]

    def take(self, expected: str) -> bool:
        found = self.text.startswith(expected, self.at, self.end)
        self.at += len(expected) if found else 0
        return found

    def take_match(self, pattern: str) -> str:
        found = re.compile(pattern).match(self.text, self.at, self.end)
        self.at = found.end() if found else self.at
        return found[0] if found else ""

    def find(self, character: str) -> int:
        position = self.text.find(character, self.at, self.end)
        return position if position >= 0 else self.end

    def read_word(self, assignable: bool = False, in_array: bool = False) -> Word:
        """The word that starts here, which is empty at an operator."""
        word, start, brackets = Word(), self.at, 0
        while character := self.peek():
            if character == "[" and (in_array or assignable) and self._opens_subscript(start, in_array):
                self.at += 1
                self._subscript(word, self.text[start : self.at - 1])
            elif character in "<>" and self.peek(2)[1:] == "(":
                self.at += 2
                self._substitution(word)
            elif character == "(" and self.at > start and self.text[self.at - 1] == "=" and assignable:
                self._array(word)
            elif character in _ENDS_WORD:
                before = self.text[self.at - 1] if self.at > start else " "
                extended_glob = character == "(" and before in "?*+@!" and not (assignable and self.at == start + 1)
                if not brackets and not extended_glob:
                    break
                brackets += (character == "(") - (character == ")")
                self.plain = False
                self._literal(word)
            else:
                self._piece(word, BARE)
        word.source = self.text[start : self.at]
        return word

    def read_expanded(self, word: Word, quoting: str, closer: str | None = None) -> None:
        """Text in which only `$`, backticks and backslashes are special."""
        while self.at < self.end:
            if closer and self.take(closer):
                return
            self._piece(word, quoting)
        self.plain = False

    def read_unexpanded(self, word: Word, stop: int, quoting: str) -> None:
        while (hole := self.text.find(HOLE, self.at, stop)) >= 0:
            word.parts.append(self.text[self.at : hole])
            self.at = hole
            self._hole(word, quoting)
        word.parts.append(self.text[self.at : stop])
        self.at = stop

    def try_arithmetic(self) -> bool:
        """Read `((...))`. Like bash, take it for two subshells if it does not end in `))`."""
        start = self.at
        if start in self._not_arithmetic or not self.take("(("):
            return False
        inside = self._enclosed(")", UNSPLIT)
        if self.take(")") or self.at >= self.end:
            self.evaluate(inside)
            return True
        self._not_arithmetic.add(start)
        self.at = start
        return False

    def evaluate(self, word: Word) -> None:
        """Note that bash works `word` out as a sum."""
        word.require(INTEGER)
        literal = "".join(part if isinstance(part, str) else " " for part in word.parts)
        self.in_arithmetic.update(word.names, re.findall(NAME, literal))

    def _piece(self, word: Word, quoting: str) -> None:
        """Read one character, run of ordinary characters, quotation or expansion."""
        character = self.text[self.at]
        if character == HOLE:
            self._hole(word, quoting)
        elif character == "\\":
            self._backslash(word, quoting)
        elif character == "$":
            self._dollar(word, quoting)
        elif character == "`":
            self._backticks(word)
        elif quoting == BARE and self.take("'"):
            self.read_unexpanded(word, self.find("'"), SINGLE)
            self.plain &= self.take("'")
        elif quoting == BARE and self.take('"'):
            word.parts.append("")
            self.read_expanded(word, DOUBLE, '"')
        else:
            text = self._literal(word)
            if quoting == BARE and any(special in text for special in "*?[{~"):
                self.plain = False

    def _literal(self, word: Word) -> str:
        run = _ORDINARY.match(self.text, self.at, self.end)
        text = run[0] if run else self.text[self.at]
        self.at += len(text)
        word.parts.append(text)
        return text

    def _hole(self, word: Word, quoting: str) -> Slot:
        slot = self.slots[self.at] = Slot(quoting)
        self.at += 1
        word.parts.append(slot)
        word.slots.append(slot)
        return slot

    def _led_hole(self, word: Word, quoting: str, lead: str) -> Slot:
        slot = self._hole(word, quoting)
        slot.lead, slot.need, self.plain = lead, TEXT, False
        return slot

    def _backslash(self, word: Word, quoting: str) -> None:
        self.at += 1
        escaped = self.peek()
        if escaped == HOLE:
            self._led_hole(word, quoting, "\\").refusal = "after a backslash" if quoting == BARE else None
        elif escaped and (quoting == BARE or escaped in "$`\\\n" or (quoting == DOUBLE and escaped == '"')):
            self.at += 1
            word.parts += [] if escaped == "\n" else [escaped]
        else:
            word.parts.append("\\")
            self.plain &= bool(escaped)

    def _dollar(self, word: Word, quoting: str) -> None:
        self.at += 1
        self.plain = False
        if self.peek() == HOLE:
            self._led_hole(word, quoting, "$")
        elif quoting == BARE and self.take("'"):
            self._ansi_quotation(word)
        elif self.try_arithmetic():
            word.parts.append(None)
        elif self.take("("):
            self._substitution(word)
        elif self.take("["):
            self.evaluate(self._enclosed("]", UNSPLIT))
            word.parts.append(None)
        elif self.take("{"):
            self._parameter(word, quoting)
        elif name := self.take_match(rf"{NAME}|[-0-9@*#?$!]"):
            word.names.append(name)
            word.parts.append(None)
        elif quoting != BARE or self.peek() != '"':
            word.parts.append("$")

    def _ansi_quotation(self, word: Word) -> None:
        start = self.at
        body = self.take_match(r"(?s)(?:\\.|[^'\\])*+")
        stop, self.at = self.at, start
        self.read_unexpanded(word, stop, ANSI)
        self.take("'")
        if "\\" in body:
            word.parts.append(None)
            for escape in re.finditer(r"(?s)\\c?.", body):
                if escape[0][-1] == HOLE:
                    self.slots[start + escape.end() - 1].refusal = "after a backslash"

    def _substitution(self, word: Word) -> None:
        self.plain = False
        word.parts.append(None)
        self.read_commands(nested=True)

    def _backticks(self, word: Word) -> None:
        self.plain = False
        word.parts.append(None)
        start = self.at = self.at + 1
        body = self.take_match(r"(?s)(?:\\.|[^`\\])*+")
        stop, outer_end = self.at, self.end
        self.at, self.end = start, stop
        # Bash removes a layer of backslashes first, so the quoting is not as it looks.
        if "\\" in body and HOLE in body:
            inside = Word()
            self.read_unexpanded(inside, stop, BARE)
            inside.refuse("between backticks that also hold a backslash")
        else:
            self.read_commands(nested=False)
            self.forget_remarks(start)
        self.at, self.end = stop, outer_end
        self.take("`")

    def _parameter(self, word: Word, quoting: str) -> None:
        """The rest of `${...}`."""
        word.parts.append(None)
        prefix = self.take_match(r"[#!](?=[\w@*\0])")
        name = self.take_match(r"\w+|[-@*#?$!]")
        if prefix != "#":
            word.names.append(name)
        if self.take("["):
            self._subscript(word, name)
        elif prefix == "!" or self.peek(2) == "@P":
            self.in_arithmetic.add(name)
        operator = self.take_match(r":?[-=?+]|[:#%/^,]")
        if operator == ":":
            self.evaluate(self._enclosed("}", UNSPLIT))
            return
        inside = self._enclosed("}", BARE)
        inside.require(TEXT)
        if not operator or not name:
            inside.refuse("in the name of a shell variable")
        elif operator[-1] == "=" and quoting == BARE:
            inside.refuse("in `${name:=...}` without double quotes around it")
        elif operator[-1] in "-=?+" and quoting != BARE:
            for slot in inside.slots:
                if slot.quoting in (SINGLE, ANSI):
                    slot.refusal = 'in single quotes inside `"${name:-...}"`'
        word.absorb(inside)

    def _enclosed(self, closer: str, quoting: str) -> Word:
        """Up to and through `closer`. Round and square brackets nest, and quotes hide them."""
        inside, depth, opener = Word(), 0, {")": "(", "]": "["}.get(closer)
        self.plain = False
        while character := self.peek():
            if character == closer and not depth:
                self.at += 1
                break
            depth += (character == opener) - (character == closer)
            starts_quoting = character in "'\"\\" or self.peek(2) == "$'"
            self._piece(inside, BARE if starts_quoting else quoting)
        return inside

    def _opens_subscript(self, start: int, in_array: bool) -> bool:
        return self.at == start if in_array else bool(re.compile(NAME).fullmatch(self.text, start, self.at))

    def _subscript(self, word: Word, array: str) -> None:
        inside = self._enclosed("]", UNSPLIT)
        word.parts.append(None)
        if array in self.associative:
            inside.require(INTEGER)
        else:
            self.evaluate(inside)

    def _array(self, word: Word) -> None:
        """The `(...)` of `name=(...)`."""
        self.at += 1
        self.plain = False
        word.parts.append(None)
        while True:
            self.skip_space(newlines=True)
            element = self.read_word(in_array=True)
            if not element.source:
                break
            if element.source[0] == "[":
                element.require(TEXT)
            word.absorb(element)
        self.take(")")
