"""`pipectl deploy` and `pipectl deployments`"""

import sys
from datetime import datetime
from typing import Annotated

from pipectl.cli import common
from pipectl.cli.common import DEFAULT_SPEC, Text, open_spec, print_json, report_problems
from pipectl.cli.options import Argument, Option
from pipectl.core.problem import Problem, ProblemError
from pipectl.server.home import file_faults, home_path
from pipectl.server.versions import Deployment, deployment_names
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
    rows = []
    for deployment in map(Deployment, [name] if name else deployment_names()):
        index = deployment.index()
        for each in [deployment.resolve(version)] if version else reversed(index.versions) if name else [index.current]:
            manifest = deployment.manifest(each)
            deployed = datetime.fromtimestamp(index.versions[each]).astimezone()
            current = each == index.current
            rows.append(
                {"name": deployment.name, "version": each, "current": current, "deployed": deployed.isoformat()}
                | {"profile": manifest.profile, "params": manifest.params, "folder": deployment.work}
            )
            options = [f"--profile {manifest.profile}"] if manifest.profile else []
            options += [f"-p {key}={text}" for key, text in manifest.params.items()]
            if not as_json:
                words = [f"{deployment.name}:{each}", f"{deployed:%Y-%m-%d %H:%M}", "current" if current else " " * 7]
                print(one_line("  ".join([*words, *options]).rstrip()))
    if as_json:
        print_json({"deployments": rows})
    elif not rows:
        print(f"there are no deployments in {home_path()}; `pipectl deploy SPEC` makes one", file=sys.stderr)
