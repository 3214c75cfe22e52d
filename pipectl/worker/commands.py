"""Running a command: spawn it in a process group of its own, wait, and collect what it reported."""

from __future__ import annotations

import os
import select
import signal
import time
from functools import cache

from pipectl.worker.processes import describe_exit, end_group
from pipectl.worker.protocol import ERROR

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from pipectl.worker.protocol import CommandJob, Outcome, Setup

_LONGEST_ARGUMENT = 100_000  # Linux refuses one of 128 KiB
_LARGEST_CAPTURE = 1 << 30
_BROKEN_PIPE = " (SIGPIPE: a reader such as `head` left early; begin with `set +o pipefail` to allow that)"
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


class CommandError(Exception):
    pass


class CommandRunner:
    def __init__(self, setup: Setup) -> None:
        self._secrets = setup["secrets"]
        self._scratch = os.path.join(setup["scratch"], str(os.getpid()))
        self._report = f"{self._scratch}.report"
        self._environment = {**os.environb, b"PIPECTL_REPORT": os.fsencode(self._report)}
        self._search_path = self._environment.setdefault(b"PATH", os.fsencode(os.defpath))
        # Found once, so that a stage's own PATH need not hold it.
        places = (os.path.join(folder, "bash") for folder in os.get_exec_path())
        self._bash = next((os.path.abspath(path) for path in places if os.access(path, os.X_OK)), "/bin/bash")
        os.close(os.open(self._report, os.O_CREAT | os.O_WRONLY, 0o600))

    def run(self, job: CommandJob) -> Outcome:
        """The outcome's value holds the captured bytes in place of a pickle."""
        started = time.perf_counter()
        value = metrics = failure = None
        try:
            try:
                code, captured = self._execute(*job)
            finally:
                reported = self._take_report()
            if code:
                advice = _BROKEN_PIPE if code == 128 + signal.SIGPIPE else ""
                failure = (ERROR, f"the command {describe_exit(code)}{advice}", "")
            elif captured is not None:
                value = ("", captured, (), False)
            if reported:
                metrics = _parse_metrics(reported)
        except OSError as error:
            failure = (ERROR, _describe_failure_to_start(error, job[0]), "")
        except (CommandError, ValueError) as error:
            failure = failure or (ERROR, str(error), "")
        return time.perf_counter() - started, value, metrics, failure, None

    def has_left_work_running(self) -> bool:
        return False  # its process group has been ended

    def end_batch(self) -> dict[str, Any]:
        _program.cache_clear()
        return {}

    def close(self) -> None:
        pass

    def _execute(
        self,
        argv: list[str] | None,
        script: str | None,
        stands_for_shell: bool,
        folder: str,
        variables: dict[str, str] | None,
        capture: bool,
    ) -> tuple[int, bytes | None]:
        os.chdir(folder)
        environment = self._environment
        environment[b"PWD"] = os.fsencode(folder)
        if variables:
            environment = environment | {os.fsencode(name): os.fsencode(text) for name, text in variables.items()}
        if environment[b"PATH"] != self._search_path:  # posix_spawnp searches this process's PATH
            self._search_path = os.environb[b"PATH"] = environment[b"PATH"]

        opened: list[int] = []
        actions = []
        try:
            if capture:
                opened += os.pipe()
                actions.append((os.POSIX_SPAWN_DUP2, opened[1], 1))
            if argv is None:
                assert script is not None
                argv = self._bash_argv(script, opened)
            try:
                process = _spawn(argv, environment, actions)
            except OSError:
                if not stands_for_shell:
                    raise
                # bash knows what to do with a script that has no #! line, and how to word the rest.
                process = _spawn([self._bash, "--norc", "-c", '"$@"', "bash", *argv], environment, actions)
            try:
                if capture:
                    os.close(opened.pop(1))
                    return _wait_and_read(process, opened[0])
                return os.waitstatus_to_exitcode(os.waitpid(process, 0)[1]), None
            finally:
                end_group(process)
        finally:
            for descriptor in opened:
                os.close(descriptor)

    def _bash_argv(self, script: str, opened: list[int]) -> list[str]:
        text = os.fsencode(script)
        # Every user of the machine can read a process's arguments.
        if len(text) < _LONGEST_ARGUMENT and not self._secrets:
            return [self._bash, "--norc", "-c", script, "bash"]
        opened.append(descriptor := os.open(self._scratch, os.O_CREAT | os.O_RDWR | os.O_TRUNC, 0o600))
        os.unlink(self._scratch)
        with open(descriptor, "wb", closefd=False) as file:
            file.write(text)
        os.lseek(descriptor, 0, os.SEEK_SET)
        os.set_inheritable(descriptor, True)
        return [self._bash, "--norc", f"/dev/fd/{descriptor}"]

    def _take_report(self) -> bytes:
        try:
            if not os.stat(self._report).st_size:
                return b""
        except FileNotFoundError:
            return b""
        with open(self._report, "r+b") as file:
            reported = file.read()
            file.truncate(0)
        return reported


def _describe_failure_to_start(error: OSError, argv: list[str] | None) -> str:
    name = os.fsdecode(error.filename or "")
    text = f"could not start the command: {f'`{name}`: ' if name else ''}{error.strerror}"
    return f"{text}; in a list, give each word as an element of its own" if argv == [name] and " " in name else text


def _spawn(argv: list[str], environment: dict[bytes, bytes], actions: list[tuple[int, int, int]]) -> int:
    program = argv[0] if "/" in argv[0] else _program(argv[0], environment[b"PATH"], environment[b"PWD"])
    return os.posix_spawnp(program, argv, environment, file_actions=actions, setpgroup=0, setsigdef=_IGNORED_BY_PYTHON)


@cache
def _program(name: str, search_path: bytes, working_folder: bytes) -> str:
    """Looked for once in each batch. posix_spawnp would try to execute it in each folder, for each command."""
    places = (f"{folder or '.'}/{name}" for folder in os.fsdecode(search_path).split(":"))
    return next((place for place in places if os.access(place, os.X_OK) and not os.path.isdir(place)), name)


def _wait_and_read(process: int, pipe: int) -> tuple[int, bytes]:
    """Read until the command exits. A child left in the background may hold the pipe open for longer."""
    captured = bytearray()
    code = None
    while True:
        if select.select([pipe], [], [], 0.02 if code is None else 0)[0]:
            if not (data := os.read(pipe, 1 << 16)):
                break
            captured += data
            if len(captured) > _LARGEST_CAPTURE:
                raise CommandError("the command printed more than the 1 GiB that `capture` holds; write an output file")
        elif code is not None:
            break
        if code is None and (exited := os.waitpid(process, os.WNOHANG))[0]:
            code = os.waitstatus_to_exitcode(exited[1])
            end_group(process)
    if code is None:
        code = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
    return code, bytes(captured)


def _parse_metrics(reported: bytes) -> dict[str, float]:
    metrics: dict[str, float] = {}
    for line in filter(str.strip, reported.decode("utf-8-sig", "replace").splitlines()):
        name, _, text = map(str.strip, line.partition("="))
        try:
            metrics[name] = int(text) if text.lstrip("+-").isdigit() else float(text)
            float(metrics[name])
        except (ValueError, OverflowError):
            raise CommandError(f"$PIPECTL_REPORT takes lines like `rows_read=8`, not {line!r}") from None
    return metrics
