"""The HTTP API, and the files of the page. `guard` stands in front of it."""

import asyncio
import codecs
import io
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from pipectl import __version__
from pipectl.core.problem import Problem, ProblemError
from pipectl.server import launch, readings
from pipectl.server.catalog import Pipeline
from pipectl.server.desk import Desk, Refusal, no_such_run
from pipectl.server.guard import PlainJson, problem_response
from pipectl.server.ledger import Job
from pipectl.server.models import Cancel, Output, PipelineInfo, Problems, Resume, RunInfo, Start
from pipectl.store.database import Database
from pipectl.store.runs import Run, read_history
from pipectl.views.documents import run_document, write_document
from pipectl.views.overview import task_log, task_page

PAGE_FILES = {
    "/": ("pipectl.server", "index.html", "text/html"),
    "/page.js": ("pipectl.server", "page.js", "text/javascript"),
    "/page.css": ("pipectl.server", "page.css", "text/css"),
    "/run.js": ("pipectl.views", "run.js", "text/javascript"),
    "/run.css": ("pipectl.views", "run.css", "text/css"),
}
_MOST_OUTPUT = 1 << 18
_LOOK_EVERY = 0.1
_RUN = "/pipelines/{name}/runs/{run}"


async def _desk(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


TheDesk = Annotated[Desk, Depends(_desk)]


def _pipeline(name: str, desk: TheDesk) -> Pipeline:
    return desk.pipeline(name)


Named = Annotated[Pipeline, Depends(_pipeline)]

router = APIRouter(
    prefix="/api",
    dependencies=[Depends(HTTPBearer(auto_error=False))],  # for the description only: the guard checks the token
    responses={"4XX": {"model": Problems, "description": "What is wrong with the request."}},
    generate_unique_id_function=lambda route: route.name,
)


@router.get("/pipelines")
def list_pipelines(desk: TheDesk) -> list[PipelineInfo]:
    """The served specs and every deployment."""
    return [readings.describe_pipeline(desk.ledger, pipeline) for pipeline in desk.catalog.pipelines()]


@router.get("/pipelines/{name}")
def get_pipeline(desk: TheDesk, pipeline: Named) -> PipelineInfo:
    return readings.describe_pipeline(desk.ledger, pipeline)


@router.get("/pipelines/{name}/runs")
def list_runs(desk: TheDesk, pipeline: Named, limit: Annotated[int, Query(ge=1, le=1000)] = 50) -> list[RunInfo]:
    """Newest first, with those that were started from the command line."""
    return readings.history(desk.ledger, pipeline, limit)


@router.post("/pipelines/{name}/runs", status_code=201)
def start_run(
    desk: TheDesk,
    pipeline: Named,
    response: Response,
    body: Start | None = None,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=200)] = None,
) -> RunInfo:
    """Queue a run. A repeat with the same `Idempotency-Key` starts nothing, and gives that run with status 200."""
    body = body or Start()
    job, is_new = desk.start(pipeline, body.version, body.params, idempotency_key)
    response.status_code = 201 if is_new else 200
    return get_run(desk, pipeline, job.run)


@router.get(_RUN)
def get_run(desk: TheDesk, pipeline: Named, run: str) -> RunInfo:
    if info := readings.describe_run(desk.ledger, pipeline, run):
        return info
    raise no_such_run(pipeline, run)


@router.post(f"{_RUN}/cancel")
def cancel_run(desk: TheDesk, pipeline: Named, run: str, body: Cancel | None = None) -> RunInfo:
    """Take a run out of the queue, or stop it as SIGTERM does. A run that has ended is left as it is."""
    desk.cancel(pipeline, run, bool(body and body.force))
    return get_run(desk, pipeline, run)


@router.post(f"{_RUN}/resume")
def resume_run(desk: TheDesk, pipeline: Named, run: str, body: Resume | None = None) -> RunInfo:
    """Queue a run that failed, crashed or was cancelled, to go on under the same ID."""
    body = body or Resume()
    desk.resume(pipeline, run, body.params, body.sitting)
    return get_run(desk, pipeline, run)


@router.get(f"{_RUN}/output")
async def follow_run(
    request: Request,
    desk: TheDesk,
    pipeline: Named,
    run: str,
    offset: Annotated[int, Query(ge=0, le=1 << 40)] = 0,
    wait: Annotated[float, Query(ge=0, le=60, description="Seconds to wait for more text, or a new status.")] = 0,
) -> Output:
    """Ask again with each answer's `offset` until `finished`. Only a run that a daemon started has text."""

    def look() -> Job | None:
        return desk.ledger.find(pipeline.source, run)

    job = first = await run_in_threadpool(look)
    deadline = time.monotonic() + wait
    while job and job.is_open and job == first and launch.output_size(job) <= offset:
        if time.monotonic() >= deadline or request.app.state.is_stopping():
            break
        await asyncio.sleep(_LOOK_EVERY)
        job = await run_in_threadpool(look)
    info = await run_in_threadpool(get_run, desk, pipeline, run)
    if info.exit_status is None and not (job and job.is_open):
        await asyncio.sleep(min(wait, 1))  # it was started by hand, so there is no job to watch
    # The text is read after the status, so that none comes after `finished`.
    data = launch.read_output(job, offset, _MOST_OUTPUT) if job else b""
    finished = info.exit_status is not None and len(data) < _MOST_OUTPUT
    text, used = codecs.utf_8_decode(data, "replace", finished)
    return Output(
        status=info.status,
        exit_status=info.exit_status,
        text=text,
        offset=offset + used,
        finished=finished,
        printed=await run_in_threadpool(launch.printed, job) if job and finished else "",
    )


@contextmanager
def _stored(pipeline: Pipeline, run_id: str) -> Iterator[tuple[Database, Run]]:
    with readings.stored_run(pipeline, run_id) as found:
        if not found:
            raise Refusal(404, f"`{pipeline.name}` has no run `{run_id}` that has begun")
        yield found


@router.get(f"{_RUN}/result")
def get_result(pipeline: Named, run: str, tasks: bool = True) -> Response:
    """The document of `pipectl run --json`. Without `tasks` it is quick for a run of any size."""
    with _stored(pipeline, run) as (database, stored):
        records = read_history(database, stored).values() if tasks else ()
    document = run_document(run, stored.pipeline, stored.status, stored.summary, records)
    write_document({"has_value": bool(stored.summary.get("has_value"))} | document, text := io.StringIO())
    return Response(text.getvalue(), media_type="application/json")


@router.get(f"{_RUN}/overview")
def get_overview(pipeline: Named, run: str) -> Response:
    """The stages with their edges and progress, the running tasks, the first failures and `seconds_left`."""
    with _stored(pipeline, run) as found:
        return PlainJson(readings.drawing(*found))


@router.get(f"{_RUN}/tasks")
def list_tasks(
    pipeline: Named,
    run: str,
    stage: str = "",
    status: str = "",
    text: str = "",
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Response:
    """The finished tasks that match, each with its reasons and metrics, and their `total`."""
    with _stored(pipeline, run) as found:
        return PlainJson(task_page(*found, stage, status, text, offset, limit))


@router.get(f"{_RUN}/log")
def get_log(pipeline: Named, run: str, task: str, status: str = "") -> Response:
    """The end of a task's log, or null. With `status=cached`, from the run that made the result."""
    with _stored(pipeline, run) as found:
        return PlainJson(task_log(*found, task, status))


def build_api(desk: Desk, is_stopping: Callable[[], bool]) -> FastAPI:
    app = FastAPI(
        title="pipectl",
        version=__version__,
        openapi_url="/api/openapi.json",
        docs_url=None,  # these two load scripts from other sites
        redoc_url=None,
        redirect_slashes=False,
        default_response_class=PlainJson,
        exception_handlers=dict.fromkeys((ProblemError, RequestValidationError, HTTPException, Exception), _explain),
    )
    app.state.desk, app.state.is_stopping = desk, is_stopping
    app.include_router(router)
    for path, (package, name, kind) in PAGE_FILES.items():
        app.add_route(path, _serving((files(package) / "assets" / name).read_bytes(), kind), include_in_schema=False)
    return app


def _serving(content: bytes, kind: str) -> Callable[[Request], Any]:
    async def serve(request: Request) -> Response:
        return Response(content, media_type=kind)

    return serve


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, ProblemError):
        return problem_response(error.status if isinstance(error, Refusal) else 422, *error.problems)
    hint = "/api/openapi.json describes the API"
    if isinstance(error, RequestValidationError):  # the usual answer repeats the input, which may be a secret
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        return problem_response(422, *(Problem(fault, hint) for fault in faults))
    if isinstance(error, HTTPException):
        return problem_response(error.status_code, Problem(error.detail.lower(), hint))
    return problem_response(500, Problem(f"the daemon met a fault: {type(error).__name__}", "its log has more"))
