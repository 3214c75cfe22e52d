"""The manual page of the spec format as Markdown, from the keys that the checks use."""

from collections.abc import Iterator

from pipectl.cli.init import STARTER
from pipectl.spec import config_files, keys
from pipectl.spec.shapes import ENTRIES, Table

_DESCRIPTION = """\
## Description

A spec is a TOML file, in UTF-8, that declares the stages of a pipeline. A path is relative to the folder of the file
that holds it, and tasks run in that folder. An unknown key is an error.

A stage waits for each stage that it names and for each whose outputs it reads. Its result is reused if it has both
`inputs` and `outputs`, or `cache = true`, and nothing that it depends on has changed. Any other stage runs every time.
"""

_EXPRESSIONS = """\
## Expressions

`${{ ... }}` holds a Python expression, which cannot import, write or reach private attributes. It works in every stage
key that does not name other stages, and in a parameter's `default`. A string that is exactly one expression keeps the
value's type. In a shell command a value is data, and needs no quotes.

| name | value |
|---|---|
| `params.X`, `env.X`, `env.get('X', default)` | A parameter; an environment variable. |
| `item` | The current item of a loop. |
| `inputs`, `outputs` | This task's paths as a list; `inputs.NAME` if they were written as a table. |
| `stages.X.value`, `.outputs`, `.status`, `.error`, `.metrics` | Another stage's result. |
| `task.name`, `task.cpus`, `task.attempt` | About this task. |
| `run.id`, `run.status`, `run.failures` | About this run. The last two are for `finally` stages. |
| `glob(pattern)` | The matching paths, sorted. |
| `read(path)` | A CSV or TSV file as a list of tables, a JSON or TOML document, or any other file as lines. |
| `dates(start, stop)`, `days(n)` | Each date from start to before stop; a span to add to a date. |
| `json(x)` | A value as JSON text. |
| `raw(x)` | Text to splice into a command as shell code. |
"""

_CONFIG = """\
## Config files

`pipectl.toml`, then `pipectl.NAME.toml` for `--profile NAME`, then the file of `--config` are merged key by key, and
the later wins. The command line and the environment win over them all.
"""


def manual_page() -> str:
    example = f"## Examples\n\n```toml\n{STARTER}```\n"
    spec, config = _tables(keys.SPEC), _tables(config_files.CONFIG)
    ending = "## See also\n\n`pipectl`(1)\n"
    return "\n".join([_DESCRIPTION, "## Tables\n", *spec, _EXPRESSIONS, _CONFIG, *config, example, ending])


def _tables(document: Table) -> Iterator[str]:
    for name, key in document.items():
        header = f"[[{name}]]" if key.shape is ENTRIES else f"[{name}.NAME]" if key.many else f"[{name}]"
        yield f"### {header}\n\n{key.help}\n"
        if key.table and key.table is not keys.DEFAULTS:
            rows = (f"| `{inner}`: {entry.shape.expected} | {entry.help} |\n" for inner, entry in key.table.items())
            yield "".join(["| key | meaning |\n|---|---|\n", *rows])
