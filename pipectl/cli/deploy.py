"""`pipectl deploy` and `pipectl deployments`"""

import sys
from datetime import datetime
from typing import Annotated, Any

from pipectl.cli import common
from pipectl.cli.common import DEFAULT_SPEC, Text, open_spec, print_json, report_problems
from pipectl.cli.options import Argument, Option
from pipectl.core.problem import Problem, ProblemError
from pipectl.server.home import file_faults, home_path
from pipectl.server.versions import Deployment, Index, deployment_names
from pipectl.views.terminal import one_line, plural


def deploy(
    spec: Annotated[str, Argument(metavar="SPEC", help="A spec file, or its folder.")] = DEFAULT_SPEC,
    name: Annotated[Text, Option("--name", metavar="NAME", help="Default: the pipeline's name.")] = None,
    params: common.Params = None,
    profile: common.Profile = None,
    as_json: common.Json = False,
) -> None:
    """Store an immutable copy of a pipeline, to run by name.

    It prints NAME:VERSION. The parameters and the profile are part of the version; secrets never are.
    """
    from pipectl.server.packing import deploy_spec

    opened, request = open_spec(spec, params, profile=profile)
    name = opened.name if name is None else name
    manifest = deploy_spec(opened, request, name, lambda warning: report_problems([warning]))
    if as_json:
        print_json({"name": name, "version": manifest.version, "files": list(manifest.files)})
    else:
        print(f"stored {plural(len(manifest.files), 'file')} in {home_path()}", file=sys.stderr)
        print(f"{name}:{manifest.version}")


def deployments(
    target: Annotated[str, Argument(metavar="NAME[:VERSION]", help="One deployment. Default: all.")] = "",
    roll_back: Annotated[
        bool, Option("--roll-back", help="Make VERSION current; without one, the version before the current.")
    ] = False,
    remove: Annotated[
        bool, Option("--remove", help="Remove VERSION; without one, every version. Outputs and state stay.")
    ] = False,
    purge: Annotated[bool, Option("--purge", help="Remove every version, and the outputs and state too.")] = False,
    as_json: common.Json = False,
) -> None:
    """List deployments and their versions, roll one back, or remove one."""
    name, colon, version = target.partition(":")
    if roll_back + remove + purge > 1:
        raise ProblemError(Problem("`--roll-back`, `--remove` and `--purge` do not go together", "give one of them"))
    if (roll_back or remove or purge) and (not name or (colon and not version)):
        raise ProblemError(Problem("give NAME or NAME:VERSION", "`pipectl deployments` lists them"))
    if purge and version:
        raise ProblemError(Problem("versions share their outputs and state, so `--purge` takes a NAME alone"))
    with file_faults("reach the deployments"):
        if roll_back:
            current = Deployment(name).roll_back(version)
            print_json({"name": name, "version": current}) if as_json else print(f"{name}:{current}")
        elif remove or purge:
            removed = _remove(Deployment(name), version, purge)
            if as_json:
                print_json({"removed": removed})
        else:
            _list(name, version, as_json)


def _remove(deployment: Deployment, version: str, purge: bool) -> str:
    if version:
        removed, rest = f"{deployment.name}:{deployment.remove_version(version)}", ""
    else:
        deployment.remove(purge)
        removed, rest = deployment.name, "" if purge else f"; any outputs and state are still in {deployment.folder}"
    print(f"removed {removed}{rest}", file=sys.stderr)
    return removed


def _list(name: str, version: str, as_json: bool) -> None:
    """The current version of every deployment, or the versions of one, newest first."""
    rows = []
    for deployment in map(Deployment, [name] if name else deployment_names()):
        index = deployment.index()
        versions = reversed(index.versions) if name and not version else [deployment.resolve(version)]
        rows += [_row(deployment, index, each) for each in versions]
    if as_json:
        print_json({"deployments": rows})
    elif rows:
        print(*map(_line, rows), sep="\n")
    else:
        print(f"there are no deployments in {home_path()}; `pipectl deploy SPEC` makes one", file=sys.stderr)


def _row(deployment: Deployment, index: Index, version: str) -> dict[str, Any]:
    manifest = deployment.manifest(version)
    return {
        "name": deployment.name,
        "version": version,
        "current": version == index.current,
        "deployed": datetime.fromtimestamp(index.versions[version]).astimezone().isoformat(),
        "profile": manifest.profile,
        "params": manifest.params,
        "folder": deployment.task_folder(manifest),
    }


def _line(row: dict[str, Any]) -> str:
    words = [f"{row['name']}:{row['version']}", f"{datetime.fromisoformat(row['deployed']):%Y-%m-%d %H:%M}"]
    words += ["current" if row["current"] else " " * 7]
    words += [f"--profile {row['profile']}"] if row["profile"] else []
    words += [f"-p {name}={text}" for name, text in row["params"].items()]
    return one_line("  ".join(words).rstrip())
