"""`pipectl serve`"""

from typing import Annotated

from pipectl.cli.common import Text, Texts, open_spec
from pipectl.cli.options import Argument, Option
from pipectl.cli.signals import stop_signals


def serve(
    specs: Annotated[Texts, Argument(metavar="[SPEC...]", help="Specs to serve beside every deployment.")] = None,
    host: Annotated[str, Option("--host", metavar="HOST", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option("--port", metavar="N", min=0, max=65535, help="0 takes any that is free.")] = 8642,
    max_runs: Annotated[int, Option("--max-runs", metavar="N", min=1, help="How many runs go on at once.")] = 4,
    max_queue: Annotated[
        int, Option("--max-queue", metavar="N", min=1, help="How many runs may wait; more are refused.")
    ] = 1000,
    tls_cert: Annotated[Text, Option("--tls-cert", metavar="FILE", help="Serve HTTPS with this certificate.")] = None,
    tls_key: Annotated[Text, Option("--tls-key", metavar="FILE", help="The certificate's private key.")] = None,
    allow_plain_http: Annotated[
        bool, Option("--allow-plain-http", help="Listen beyond loopback without TLS, which exposes the token.")
    ] = False,
) -> None:
    """Run schedules, and serve a web page and an HTTP API.

    It prints its address. Clients need the token: PIPECTL_TOKEN, or else one that it makes. Runs outlive the daemon,
    and the next one takes them over.
    """
    from pipectl.server.access import needing_extra

    with needing_extra("serve"):
        from pipectl.server.daemon import Daemon, Options

    opened = [open_spec(name) for name in specs or ()]
    files = [spec.file for spec, request in opened if not request.state_dir]  # the others are deployments
    daemon = Daemon(files, Options(host, port, tls_cert, tls_key, allow_plain_http, max_runs, max_queue))
    with stop_signals(lambda _: daemon.stop()):
        print(daemon.url, flush=True)
        daemon.run()
