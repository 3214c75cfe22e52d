"""`NAME[:VERSION]` in place of a spec."""

import os
import sys

from pipectl.code.functions import Finder
from pipectl.engine.request import Request
from pipectl.server.checkout import check_out
from pipectl.server.home import file_faults
from pipectl.server.versions import Deployment, is_name, unknown_deployment
from pipectl.spec.load import load_spec
from pipectl.spec.model import Spec

# These commands run nothing, so a run of another version never holds them up. The first need no outputs either.
_READ_STATE = ("status", "runs", "logs", "report", "complete", "serve", "deploy")
_READ_FILES = ("validate", "plan", "graph")


def open_deployment(name: str, request: Request) -> tuple[Spec, Request] | None:
    """The deployed spec, and `request` with what was deployed with it. None if `name` is no deployment."""
    command = "".join(sys.argv[1:2])
    name, colon, version = name.partition(":")
    with file_faults(f"open the deployment `{name}`"):
        if not (is_name(name) and (deployment := Deployment(name)).exists()):
            if colon:
                raise unknown_deployment(name)
            return None
        version = deployment.resolve(version)
        in_work = command not in _READ_STATE and check_out(deployment, version, command not in _READ_FILES, _say)
        if command == "plan" and not in_work:
            _say(f"another version of `{name}` is running, so this plan cannot see the deployment's outputs")
        spec, deployed = load_version(deployment, version, request, in_work)
    # A resumed run has its own parameters and profile, which may differ from the deployed ones.
    resumed = request._replace(state_dir=deployed.state_dir, owns_state=True)
    return spec, resumed if command == "resume" else deployed


def load_version(deployment: Deployment, version: str, request: Request, in_work: bool = False) -> tuple[Spec, Request]:
    """From the stored copy, which is only for looking at, or from the work folder, which must be checked out."""
    manifest = deployment.manifest(version)
    spec = load_spec(os.path.join(deployment.work if in_work else deployment.files(version), manifest.spec), Finder())
    return spec, request._replace(
        params={**manifest.params, **request.params},
        profile=request.profile or manifest.profile,
        state_dir=request.state_dir or deployment.state,
        owns_state=True,
    )


def _say(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)
