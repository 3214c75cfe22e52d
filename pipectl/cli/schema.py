"""`pipectl schema`"""

import json
from typing import Annotated

from typer import Option


def schema(
    for_config: Annotated[bool, Option("--for-config", help="Describe config files, and not specs.")] = False,
) -> None:
    """Print a JSON Schema of specs, for editors.

    Save it, and start a spec with the line `#:schema ./pipectl.schema.json`. Editors that use Taplo then complete,
    explain and check every key.
    """
    from pipectl.spec.schema import config_schema, json_schema

    print(json.dumps(config_schema() if for_config else json_schema(), indent=2))
