import textwrap

import pytest

from pipectl.code.index import CodeIndex


class Sources:
    """A folder of Python files, and a cache that outlives each index as the store's does."""

    def __init__(self, root):
        self.root = root
        self.cache = {}
        root.mkdir()

    def write(self, files):
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())

    def digest(self, target="steps", name="f", **options):
        index = CodeIndex(str(self.root), self.cache)
        if target.endswith(".py"):
            digest = index.script(str(self.root), target, **options)
        elif target.startswith("-m "):
            digest = index.module_as_script(str(self.root), target[3:], **options)
        else:
            digest = index.function(str(self.root), target, name, **options)
        index.save()
        return digest


@pytest.fixture
def sources(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    return Sources(tmp_path / "project")
