"""Every key of a spec: its form and its meaning. The checks, the JSON Schema and the manual page all read this."""

from pipectl.spec.shapes import (
    AMOUNTS,
    ANY,
    COMMAND,
    COMPUTABLE_TABLE,
    DURATION,
    ENTRIES,
    FLAG,
    INTEGER,
    ITEMS,
    LIST,
    NAMES,
    PATHS,
    REUSE,
    TABLE,
    TEXT,
    TIME_LIMIT,
    WORD,
    Key,
    Table,
    one_of,
    whole_number,
)

ACTIONS = ("run", "call", "pipeline")
STAGE_NAMING = ("needs", "after", "follows")  # the only stage keys that take no expressions
_SCALAR_TYPES = ("string", "int", "float", "bool", "date", "datetime", "duration", "path")

STAGE: Table = {
    "run": Key(COMMAND, "A bash script, or a list of a program and its arguments to start with no shell."),
    "call": Key(WORD, "A Python function, as `module:function`. It may be async or a generator."),
    "pipeline": Key(WORD, "The path of another spec to run."),
    "description": Key(TEXT, "Shown in help, plans and graphs."),
    "args": Key(COMPUTABLE_TABLE, "Arguments for `call`. The others are filled by name."),
    "params": Key(COMPUTABLE_TABLE, "Parameters for `pipeline`."),
    "pass_params": Key(FLAG, "Whether `pipeline` gets this spec's parameters of the same name. Default: true."),
    "capture": Key(
        one_of("text", "lines", "json", "csv", "tsv"), "Makes the standard output of `run` its value, read this way."
    ),
    "inputs": Key(PATHS, "Files and folders that the task reads. Globs expand, and `!pattern` excludes."),
    "outputs": Key(PATHS, "Files and folders that the task writes. One that ends in `/` is made as a folder."),
    "cache": Key(
        REUSE,
        'Whether to reuse a result; "exists" asks only that the outputs exist. Default: with both inputs and outputs.',
    ),
    "in_place": Key(FLAG, "The task updates its outputs, so they may be inputs too and are never moved or restored."),
    "needs": Key(NAMES, "Stages that must succeed first. A change of their result reruns this stage."),
    "after": Key(NAMES, "Stages that must succeed first, and are never a reason to rerun."),
    "when": Key(FLAG, "The task is skipped unless this is true. A loop judges it for each item."),
    "manual": Key(FLAG, "Run only when targeted, or needed by a stage that runs."),
    "allow_failure": Key(FLAG, "A failure neither fails the run nor blocks the dependents."),
    "allow_skipped": Key(FLAG, "Run even if a source was skipped, to join branches."),
    "wait": Key(FLAG, "If false, take no job slot, and let `needs` and `after` dependents start once this has."),
    "foreach": Key(ITEMS, "One task for each `item` of a list, or for each combination from a table of lists."),
    "key": Key(WORD, "An expression that names each item's task. Default: the item's content."),
    "follows": Key(WORD, "A looping stage. One task for each of its tasks, which waits only for that twin."),
    "max_parallel": Key(whole_number(1), "How many items may run at once. With 1 they run in order."),
    "env": Key(COMPUTABLE_TABLE, "Environment variables to add."),
    "cwd": Key(WORD, "The working folder. Default: the folder of the spec."),
    "retries": Key(whole_number(0), "Extra attempts after a failure. Default: 0."),
    "retry_delay": Key(DURATION, "The wait before the first retry, which doubles up to 5 minutes. Default: 1s."),
    "timeout": Key(TIME_LIMIT, "The longest that one attempt may take."),
    "cpus": Key(whole_number(1), "Job slots that the task takes, up to all of them. Default: 1."),
    "resources": Key(AMOUNTS, "How much of each resource the task holds while it runs."),
    "priority": Key(INTEGER, "Higher starts first, and carries to what the stage depends on. Default: 0."),
    "python": Key(WORD, "The interpreter for `call`. It need not have pipectl installed."),
    "store": Key(FLAG, "If false, the value of `call` is never saved or sent; each worker that needs it makes it."),
    "executor": Key(WORD, "Where the task runs: `local`, or a name from a config file's [executors]."),
}

DEFAULTS: Table = {name: key for name, key in STAGE.items() if name not in ACTIONS}

PARAM: Table = {
    "type": Key(one_of(*_SCALAR_TYPES, "list", "dict"), "How text is parsed. Default: as the default, else string."),
    "default": Key(ANY, "The value when none is given. Expressions may use other parameters and `env`."),
    "help": Key(TEXT, "Shown by `pipectl run SPEC --help`."),
    "choices": Key(LIST, "The only values allowed, or for a list, the only elements."),
    "min": Key(ANY, "The lowest number, date or duration allowed."),
    "max": Key(ANY, "The highest number, date or duration allowed."),
    "items": Key(one_of(*_SCALAR_TYPES, "list", "dict"), "The type of a list's elements."),
    "env": Key(WORD, "An environment variable that gives the value, below PIPECTL_PARAM_NAME."),
    "secret": Key(FLAG, "Mask the value in all that is shown, and never store it."),
    "significant": Key(FLAG, "If false, a change of the value reruns nothing."),
}

PIPELINE: Table = {
    "name": Key(WORD, "The name in history and config files. Default: the file's stem."),
    "description": Key(TEXT, "Shown in help and reports."),
    "value": Key(ANY, "The pipeline's result, which `run` prints and a calling stage receives."),
    "finally": Key(NAMES, "Stages that run last and in order, whatever happened."),
    "modules": Key(NAMES, "Python modules whose public functions become stages. The later definition wins."),
    "include": Key(NAMES, "Specs whose parameters, stages and edges are merged in. The later definition wins."),
}

EDGE: Table = {
    "from": Key(NAMES, "The stages to wait for."),
    "to": Key(NAMES, "The stages that wait."),
    "on": Key(one_of("success", "failure", "always"), "The outcome to wait for. Default: success."),
}

SCHEDULE: Table = {
    "cron": Key(WORD, "When to start: minute, hour, day of the month, month and day of the week."),
    "continuous": Key(FLAG, "Start again as soon as a run ends, backing off after failures."),
    "timezone": Key(WORD, "The zone for `cron`, such as Europe/Stockholm. Default: the machine's."),
    "params": Key(TABLE, "Parameters for each run. `today` and `yesterday` count from the scheduled time."),
    "catch_up": Key(one_of("none", "latest", "all"), "Which times missed while the daemon was down to run late."),
}

SPEC: Table = {
    "pipeline": Key(TABLE, "The pipeline as a whole.", PIPELINE),
    "params": Key(TABLE, "Parameters, each a table of these keys or just a default value.", PARAM, many=True),
    "defaults": Key(TABLE, "Stage keys for every stage that they fit and that does not set them.", DEFAULTS),
    "stages": Key(TABLE, "The stages, each with one action: `run`, `call` or `pipeline`.", STAGE, many=True),
    "edges": Key(ENTRIES, "Links between stages, by outcome.", EDGE, many=True),
    "resources": Key(AMOUNTS, "The capacity of each resource. A config file's [resources] wins."),
    "schedules": Key(TABLE, "When `pipectl serve` starts runs.", SCHEDULE, many=True),
}
