"""The script that starts a worker or the guardian: `python boot.py ROLE FD [ROOT]`."""

import _signal  # type: ignore[import-not-found]  # `signal` would import `enum`
import os
import sys


def main() -> None:
    _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)  # if it is inherited as ignored, exit statuses are lost
    here = os.path.dirname(__file__)
    if os.path.realpath(sys.path[0]) == os.path.realpath(here):
        del sys.path[0]

    # Putting pipectl's parent folder on sys.path would hand all of its neighbours to a foreign interpreter.
    from importlib.machinery import PathFinder

    spec = PathFinder.find_spec("pipectl", [os.path.dirname(os.path.dirname(here))])
    assert spec and spec.loader
    package = sys.modules["pipectl"] = type(sys)("pipectl")
    vars(package).update(__spec__=spec, __file__=spec.origin, __path__=spec.submodule_search_locations)
    spec.loader.exec_module(package)

    role, descriptor, *rest = sys.argv[1:]
    del sys.argv[1:]
    if role == "guardian":
        from pipectl.worker.processes import guard

        guard(int(descriptor))
    from pipectl.worker.serve import serve

    if role == "commands":
        from pipectl.worker.commands import CommandRunner

        serve(int(descriptor), CommandRunner)
        os._exit(0)
    from pipectl.worker.calls import CallRunner

    serve(int(descriptor), lambda setup: CallRunner(setup, *rest))


if __name__ == "__main__":
    main()
