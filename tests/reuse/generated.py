"""Random projects, in which every task's result is a digest of all that the task saw.

Each task notes in $OUTSIDE/trace that it began and that it was done, so a test need not take pipectl's word for what
ran. It fails, leaving a partial output, if it sees the word "poison" or if $OUTSIDE/traps holds its name.
"""

import json
from dataclasses import dataclass, field

FOLDERS = ("", "sub/")  # each has its own specs, code and data

WORK_PY = """\
import os
import zlib
from pathlib import Path

import pipectl


def work(label, seen, files=(), outputs=(), kinds=1000):
    outside = Path(os.environ["OUTSIDE"])
    with open(outside / "trace", "a", buffering=1) as trace:
        print("began", label, file=trace)
        found = [file for path in map(Path, files) for file in [path, *sorted(path.rglob("*"))]]
        text = repr([seen, [(str(file), file.read_text()) for file in found if file.is_file()]])
        digest = zlib.crc32(text.encode())
        targets = [path / f"{digest % 3}.txt" if path.is_dir() else path for path in outputs]
        for path in targets:
            path.write_text("partial")
        if "poison" in text or label in (outside / "traps").read_text().split():
            raise RuntimeError(label)
        for path in targets:
            path.write_text(f"{digest % kinds}\\n")
        pipectl.report(weight=digest % kinds)
        print("done", label, digest, file=trace)
    return digest % kinds
"""

WORK_SH = """\
work() {
    local constant=$1 kinds=$2 label=$3 seen=$4 target=$5 digest
    shift 5
    echo "began $label" >> "$OUTSIDE/trace"
    seen="$constant $seen $(grep -RH '' /dev/null "$@" | sort)"
    digest=$(cksum <<< "$seen")
    digest=${digest%% *}
    [[ -d $target ]] && target=$target/$((digest % 3)).txt
    echo partial > "${target:-/dev/null}"
    [[ $seen == *poison* || " $(< "$OUTSIDE/traps") " == *" $label "* ]] && exit 1
    echo $((digest % kinds)) | tee "${target:-/dev/null}"
    echo "weight=$((digest % kinds))" >> "$PIPECTL_REPORT"
    echo "done $label $digest" >> "$OUTSIDE/trace"
}
"""

FUNCTION = """
def {name}(label, files, targets, **seen):
    return work(label, [constants.{name}, seen{flavour}], files, targets, {kinds})
"""

GENERATOR = """
def {name}(label, files, targets, **seen):
    number = work(label, [seen{flavour}], files)
    left = yield call({name}_call, label + ":left", number % 2, files)
    right = yield call({name}_inner, label + ":right", number)
    yield call({name}_call, label + ":join", [left, right], (), targets)

def {name}_inner(label, number):
    return (yield [call({name}_call, f"{{label}}{{n}}", number // 2) for n in range(number % 3)]) or 0

def {name}_call(label, seen, files=(), targets=()):
    return work(label, [constants.{name}, seen], files, targets, {kinds})
"""

# For each kind of loop: its items, and what names one.
LOOPS = {
    "list": (None, "item"),
    "glob": ("${{ glob('data/many/*.txt') }}", "item.stem"),
    "table": ("${{ read('data/rows.csv') }}", "item.name"),
    "computed": ("${{ range(sum([int(c) for c in str(stages.SOURCE.value) if c.isdigit()]) % 4) }}", "item"),
}
DATA = ("data/one.txt", "data/link.txt", "data/many", "data/many/*.txt")


@dataclass
class Stage:
    name: str
    action: str  # command, function, generator or pipeline
    loop: str | None = None
    follows: "Stage | None" = None
    foreach: object = None
    output: str | None = None  # file or folder
    cache: bool | None = None
    kinds: int = 1000  # of results: with few, a rerun often gives the same one
    inner: "Pipeline | None" = None
    seen: list = field(default_factory=list)  # expressions
    inputs: list = field(default_factory=list)
    peeks: list = field(default_factory=list)  # stages that it `needs`, whose outputs it reads without declaring them
    settings: dict = field(default_factory=dict)
    handles: tuple | None = None  # a source and an outcome
    flavoured: bool = False  # its code names an environment variable
    word: int = 0  # in the spec
    constant: int = 0  # in the code

    @property
    def is_cached(self):
        return bool(self.inputs and self.output) if self.cache is None else self.cache


@dataclass
class Pipeline:
    file: str
    folder: str
    stages: list = field(default_factory=list)

    def pipelines(self):
        yield self
        for stage in self.stages:
            if stage.inner:
                yield from stage.inner.pipelines()

    def all_stages(self):
        return [stage for pipeline in self.pipelines() for stage in pipeline.stages]


def random_pipeline(rng, size, name="pipeline", folder="", depth=0):
    pipeline = Pipeline(f"{name}.toml", folder)
    for position in range(size):
        actions = ["command", "function", "generator"] * 2 + ["pipeline"] * (2 - depth)
        stage = Stage(f"{name if depth else 's'}{'abcdefghijklmnop'[position]}", rng.choice(actions))
        earlier = pipeline.stages
        if (loops := [other for other in earlier if other.loop]) and rng.random() < 0.25:
            stage.follows = rng.choice(loops)
            stage.loop = stage.follows.loop
        elif rng.random() < 0.4 - 0.15 * depth:
            stage.loop = rng.choice([loop for loop in LOOPS if earlier or loop != "computed"])
            items = LOOPS[stage.loop][0]
            source = rng.choice(earlier).name if earlier else ""
            stage.foreach = items.replace("SOURCE", source) if items else rng.sample("xyz", 2)
        if stage.action == "pipeline":
            stage.inner = random_pipeline(rng, 3 - depth, stage.name, folder or rng.choice(FOLDERS), depth + 1)
        else:
            stage.output = rng.choice([None, "file", "file", "folder"] + [None, None] * (stage.action == "generator"))
            stage.cache = rng.choice([None, None, False] + [True] * 7)
            stage.kinds = rng.choice([2, 1000, 1000])
            stage.flavoured = rng.random() < 0.3
        rewire(rng, stage, earlier)
        earlier.append(stage)
    return pipeline


def rewire(rng, stage, earlier):
    """Choose what the stage takes and when it runs."""
    stage.seen = rng.sample(["params.size", "params.size // 2", "params.given", "env.COLOUR"], rng.randrange(3))
    stage.inputs = rng.sample(DATA, rng.choice([0, 1, 1]))
    stage.settings, stage.peeks, stage.handles = {}, [], None
    sources = rng.sample(earlier, min(len(earlier), rng.randrange(3)))
    for source in {other.name: other for other in [*sources, *filter(None, [stage.follows])]}.values():
        name, ways = source.name, ["value", "value", "derived", "metrics", "status", "after", "outputs"]
        if source.output or source.inner:
            ways += ["outputs"] + ["glob"] * (0 if stage.follows else 6 if source.loop else 1)
        if source.output == "file" and not source.loop:
            ways += ["path"] * 2 + ["needs"] * 4
        match rng.choice(ways):
            case "value":
                stage.seen.append(f"stages.{name}.value")
            case "derived":
                stage.seen.append(f"str(stages.{name}.value)[-2:]")
            case "metrics":
                stage.seen.append(f"stages.{name}.metrics.weight")
            case "status":
                stage.seen.append(f"stages.{name}.status == 'failed'")
            case "after":
                stage.settings.setdefault("after", []).append(name)
            case "needs" if not stage.inner:
                stage.settings.setdefault("needs", []).append(name)
                stage.peeks.append(name)
            case "outputs":
                stage.inputs.append(f"${{{{ stages.{name}.outputs }}}}")
            case "glob":
                stage.inputs.append(f"${{{{ glob(params.out + '/{name}/**/*.txt') }}}}")
            case "path":
                stage.inputs.append(f"${{{{ params.out }}}}/{name}/only.txt")
    if earlier and rng.random() < 0.12:
        stage.handles = rng.choice(earlier).name, rng.choice(["failure", "always"])
    if rng.random() < 0.15:
        conditions = ["params.size != 2"] + [f"str(stages.{other.name}.value)[-1] != '1'" for other in sources]
        conditions += [f"str({LOOPS[stage.loop][1]}) not in ('x', '1')"] if stage.loop else []
        stage.settings["when"] = f"${{{{ {rng.choice(conditions)} }}}}"
    for setting, chance in (("allow_failure", 0.25), ("allow_skipped", 0.6)):
        if rng.random() < chance:
            stage.settings[setting] = True
    if stage.loop and rng.random() < 0.2:
        stage.settings["max_parallel"] = 1


def source_files(top, remark):
    """Specs and code. `remark` goes where it must change nothing."""
    files = {}
    for folder in FOLDERS:
        stages = [stage for pipeline in top.pipelines() if pipeline.folder == folder for stage in pipeline.stages]
        steps = f"# {remark}\nimport os\n\nimport constants\nfrom pipectl import call\nfrom working import work\n"
        steps += f"\ndef unrelated():\n    return {remark}\n"
        for stage in stages:
            if stage.action == "command":
                flavour = "$FLAVOUR" if stage.flavoured else ""
                script = f'source work.sh\nwork "{stage.constant}{flavour}" {stage.kinds} "$@"\n'
                files[f"{folder}scripts/{stage.name}.sh"] = script
            elif not stage.inner:
                flavour = ", os.environ['FLAVOUR']" if stage.flavoured else ""
                code = FUNCTION if stage.action == "function" else GENERATOR
                steps += code.format(name=stage.name, kinds=stage.kinds, flavour=flavour)
        files[f"{folder}constants.py"] = "".join(f"{stage.name} = {stage.constant}\n" for stage in stages)
        files |= {f"{folder}steps.py": steps, f"{folder}working.py": WORK_PY, f"{folder}work.sh": WORK_SH}
    return files | {pipeline.folder + pipeline.file: _spec(pipeline, remark) for pipeline in top.pipelines()}


def _spec(pipeline, remark):
    values = ", ".join(f"stages.{stage.name}.value" for stage in pipeline.stages[-2:])
    lines = [f'[pipeline]\nvalue = "${{{{ [{values}] }}}}"', '[params]\nsize = 1\ngiven = ""\nout = "out"']
    for stage in pipeline.stages:
        keys = _keys(stage, pipeline) | {"description": f"remark {remark}"}
        keys |= {} if stage.inner else {"timeout": f"{1000 + remark}s"} if remark % 2 else {}
        lines += [f"[stages.{stage.name}]", *(f"{key} = {_toml(value)}" for key, value in keys.items())]
        if stage.handles:
            lines.append(f'[[edges]]\nfrom = "{stage.handles[0]}"\nto = "{stage.name}"\non = "{stage.handles[1]}"')
    return "\n".join(lines) + "\n"


def _keys(stage, pipeline):
    keys = dict(stage.settings)
    key = f"${{{{ {LOOPS[stage.loop][1]} }}}}" if stage.loop else "only"
    if stage.follows:
        keys["follows"] = stage.follows.name
    elif stage.loop:
        keys |= {"foreach": stage.foreach, "key": key}
    label = f"${{{{ params.out }}}}/{stage.name}/{key}"
    seen = [f"${{{{ {text} }}}}" for text in stage.seen + ["item.weight"] * (stage.loop == "table")]
    seen.append(str(stage.word))
    if stage.inner:
        is_below = stage.inner.folder != pipeline.folder
        file = stage.inner.folder * is_below + stage.inner.file
        return keys | {"pipeline": file, "params": {"out": "../" * is_below + label, "given": "|".join(seen)}}
    if stage.inputs:
        keys["inputs"] = stage.inputs
    if stage.output:
        keys["outputs"] = [label + (".txt" if stage.output == "file" else "/")]
    if stage.cache is not None:
        keys["cache"] = stage.cache
    # A glob's item is read without being declared.
    lists = ["[]"] + ["inputs"] * bool(stage.inputs) + ["[item]"] * (stage.loop == "glob")
    peek = "[params.out + '/{0}/only.txt'] * (stages.{0}.status in ('ran', 'cached'))"
    files = " + ".join(lists + [peek.format(name) for name in stage.peeks])
    if stage.action == "command":
        target = "${{ outputs }}" if stage.output else "''"
        run = f'bash scripts/{stage.name}.sh {label} "{"|".join(seen)}" {target} ${{{{ {files} }}}}'
        return keys | {"run": run, "capture": "json"}
    args = {"label": label, "files": f"${{{{ {files} }}}}", "targets": "${{ outputs }}" if stage.output else []}
    return keys | {"call": f"steps:{stage.name}", "args": args | {f"seen{n}": text for n, text in enumerate(seen)}}


def _toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(entry)}" for key, entry in value.items()) + " }"
    return json.dumps(value)
