"""What the HTTP API takes and gives. Times are seconds since the epoch."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Status = Literal["queued", "running", "succeeded", "failed", "cancelled", "crashed", "rejected"]


def _about(text: str, **options: Any) -> Any:
    return Field(description=text, **options)


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Start(_Body):
    params: Annotated[dict[str, Any], _about("Text as `-p` takes it, or JSON values.")] = {}
    version: Annotated[str, _about("Of a deployment. Default: the current one.")] = ""


class Resume(_Body):
    params: Annotated[dict[str, Any], _about("Secrets, which are never stored.")] = {}
    sitting: Annotated[int | None, _about("Do nothing if the run is past this sitting, so a retry is safe.")] = None


class Cancel(_Body):
    force: Annotated[bool, _about("End everything at once, without `finally` stages.")] = False


class ProblemInfo(BaseModel):
    message: str
    hint: str | None
    file: str | None
    line: int | None
    column: int | None
    severity: Literal["error", "warning"]


class Problems(BaseModel):
    problems: list[ProblemInfo]


class RunInfo(BaseModel):
    run: str
    pipeline: str
    status: Annotated[Status, _about("`rejected` means that nothing ran; `error` says why.")]
    exit_status: Annotated[int | None, _about("As `pipectl run` gives it. Null until the run has ended.")]
    error: str | None = None
    version: str | None = None
    schedule: str | None = None
    due: float | None = None
    queued: float | None = None
    started: float | None = None
    seconds: float | None = None
    sitting: Annotated[int, _about("1, and one more for each resume. 0 until the run has begun.")] = 0
    params: Annotated[dict[str, str], _about("For showing; secrets are masked.")] = {}
    counts: dict[str, int] = {}
    metrics: dict[str, float | None] = {}
    can_cancel: bool = False
    can_resume: bool = False
    stopping: bool = False


class Output(BaseModel):
    status: Status
    exit_status: int | None
    text: Annotated[str, _about("Progress and what the tasks print, from `offset` on.")]
    offset: Annotated[int, _about("Where to go on from.")]
    finished: Annotated[bool, _about("The run has ended, and there is no more text.")]
    printed: Annotated[str, _about("Once it is finished, the run's standard output: the pipeline's value.")]


class ScheduleInfo(BaseModel):
    name: str
    cron: Annotated[str | None, _about("Null if it is continuous.")]
    timezone: str
    catch_up: str
    next: float | None


class ParamInfo(BaseModel):
    name: str
    type: str
    help: str
    required: bool
    secret: bool
    default: Annotated[str | None, _about("What a run gets if it gives none. Null for a secret.")]
    choices: list[str] | None
    min: str | None
    max: str | None


class PipelineInfo(BaseModel):
    name: str
    description: str
    version: Annotated[str | None, _about("Null for a spec that is served from its own folder.")]
    schedules: list[ScheduleInfo]
    params: list[ParamInfo]
    latest: RunInfo | None
    problems: list[ProblemInfo]
