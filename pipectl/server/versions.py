"""The stored versions of each deployment, and which of them is current.

HOME/deployments/NAME/index.json                    the versions, oldest first, and the current one
HOME/deployments/NAME/versions/VERSION/             manifest.json and files/, which never change
HOME/deployments/NAME/work/, HOME/.../NAME/state/   where every version runs; see `checkout`
"""

import json
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from blake3 import blake3

from pipectl.core.problem import Problem, ProblemError, did_you_mean
from pipectl.server.home import home_folder, home_path, locked, open_lock, read_json, try_lock, write_json

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}")


class Manifest(NamedTuple):
    """All that a version is."""

    spec: str  # its path among the files
    params: dict[str, str]
    profile: str | None
    files: dict[str, str]  # each path's `fingerprint`

    @property
    def version(self) -> str:
        return blake3(json.dumps(self, sort_keys=True).encode()).hexdigest(6)


class Index(NamedTuple):
    current: str
    versions: dict[str, float]  # when each was last deployed, oldest first


def fingerprint(path: str) -> str:
    if os.path.islink(path):
        return f"link:{os.readlink(path)}"
    digest = blake3()
    with open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
        return f"{'program' if os.fstat(file.fileno()).st_mode & 0o100 else 'file'}:{digest.hexdigest(16)}"


def is_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name)) and not name.endswith(".toml")


def deployment_names() -> list[str]:
    try:
        names = os.listdir(home_path("deployments"))
    except FileNotFoundError:
        return []
    return sorted(name for name in names if is_name(name) and Deployment(name).exists())


def unknown_deployment(name: str) -> ProblemError:
    hint = did_you_mean(name, deployment_names()) or f"`pipectl deployments` lists those in {home_path()}"
    return ProblemError(Problem(f"no deployment is named `{name}`", hint))


class Deployment:
    def __init__(self, name: str) -> None:
        if not is_name(name):
            raise unknown_deployment(name)
        self.name = name
        self.folder = home_path("deployments", name)
        self.work = os.path.join(self.folder, "work")
        self.state = os.path.join(self.folder, "state")
        self.work_lock = os.path.join(self.folder, "work.lock")
        self.work_record = os.path.join(self.folder, "work.json")
        self.index_file = os.path.join(self.folder, "index.json")

    def exists(self) -> bool:
        return os.path.exists(self.index_file)

    def index(self) -> Index:
        if (document := read_json(self.index_file, *Index._fields)) is None:
            raise unknown_deployment(self.name)
        return Index(**document)

    def resolve(self, version: str) -> str:
        """The version that begins with `version`; for an empty one, the current."""
        index = self.index()
        matches = [known for known in index.versions if known.startswith(version)] if version else [index.current]
        if len(matches) != 1:
            message = f"`{self.name}` has {'several versions that begin' if matches else 'no version'} `{version}`"
            raise ProblemError(Problem(message, f"`pipectl deployments {self.name}` lists its versions"))
        return matches[0]

    def files(self, version: str) -> str:
        return os.path.join(self._stored(version), "files")

    def task_folder(self, manifest: Manifest) -> str:
        """Where that version's spec lies when it runs."""
        return os.path.dirname(os.path.join(self.work, manifest.spec))

    def manifest(self, version: str) -> Manifest:
        document = read_json(os.path.join(self._stored(version), "manifest.json"), *Manifest._fields)
        if document is None or (manifest := Manifest(**document)).version != version:
            raise self.damaged(version)
        return manifest

    def damaged(self, version: str) -> ProblemError:
        message = f"the stored copy of `{self.name}:{version}` has been changed or damaged"
        return ProblemError(Problem(message, "deploy the same source again, which repairs it"))

    def add(self, staged: str, manifest: Manifest) -> None:
        """Take over the folder `staged`, which holds files/, and make it the current version."""
        version = manifest.version
        write_json(os.path.join(staged, "manifest.json"), manifest._asdict())
        with self._changing():
            versions = self.index().versions if self.exists() else {}
            if not self._is_intact(version):
                os.makedirs(os.path.join(self.folder, "versions"), exist_ok=True)
                shutil.rmtree(self._stored(version), ignore_errors=True)
                os.rename(staged, self._stored(version))
            versions.pop(version, None)
            self._write(Index(version, versions | {version: time.time()}))

    def roll_back(self, version: str) -> str:
        """Make `version` current; for an empty one, the version that was deployed before the current."""
        with self._changing():
            index = self.index()
            order = list(index.versions)
            if not version and order[0] == index.current:
                message = f"`{self.name}` has no version before {index.current}"
                raise ProblemError(Problem(message, f"`pipectl deployments {self.name}` lists its versions"))
            version = self.resolve(version) if version else order[order.index(index.current) - 1]
            self._write(index._replace(current=version))
        return version

    def remove_version(self, version: str) -> str:
        with self._changing():
            index, version = self.index(), self.resolve(version)
            if version == index.current:
                hint = f"roll back first, or remove all of it with `pipectl deployments {self.name} --remove`"
                raise ProblemError(Problem(f"`{self.name}:{version}` is the current version", hint))
            del index.versions[version]
            self._write(index)
            shutil.rmtree(self._stored(version), ignore_errors=True)
        return version

    def remove(self, purge: bool) -> None:
        """Remove every version. The outputs and the state stay, unless `purge`."""
        with self._changing():
            if not (self.exists() or (purge and os.path.isdir(self.folder))):
                raise unknown_deployment(self.name)
            with os.fdopen(open_lock(self.work_lock)) as lock:
                if not try_lock(lock.fileno()):
                    raise ProblemError(Problem(f"`{self.name}` is running", "wait for the run to end, or cancel it"))
                with suppress(FileNotFoundError):
                    os.unlink(self.index_file)
                shutil.rmtree(self.folder if purge else os.path.join(self.folder, "versions"))

    def _stored(self, version: str) -> str:
        return os.path.join(self.folder, "versions", version)

    def _is_intact(self, version: str) -> bool:
        try:
            files = self.manifest(version).files
            return all(fingerprint(os.path.join(self.files(version), path)) == files[path] for path in files)
        except (OSError, ProblemError):
            return False

    def _write(self, index: Index) -> None:
        write_json(self.index_file, index._asdict())

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with locked(os.path.join(home_folder("deployments"), ".lock")):
            yield
