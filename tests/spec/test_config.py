import pytest

from pipectl.core.problem import ProblemError
from pipectl.spec.config import load_config


@pytest.fixture
def spec(folder):
    return folder.sound('stages.a.run = "true"')


def test_without_files_nothing_is_set(spec):
    config = load_config(spec, {})
    assert (config.jobs, config.state_dir, config.executors, config.files) == (None, None, {}, ())


def test_files_merge_key_by_key(folder, spec):
    folder.write(
        "etc/pipectl.toml",
        """
        settings = { jobs = 2, state_dir = "../state", log_level = "debug" }
        resources = { gpu = 1, db = 1 }
        executors.big = { kind = "dask", tls_cert = "me.pem" }
        executors.changed = { kind = "dask", workers = 2 }
        """,
    )
    folder.write(
        "etc/pipectl.prod.toml",
        """
        settings = { jobs = 8, executor = "big" }
        resources.gpu = 4
        executors.big.address = "tls://127.0.0.1:8786"
        executors.changed = { kind = "slurm", memory = "8GB" }
        """,
    )
    config = load_config(spec, {"PIPECTL_CONFIG_DIR": "etc", "PIPECTL_PROFILE": "absent"}, profile="prod")
    assert (config.jobs, config.state_dir, config.log_level) == (8, f"{folder.root}/state", "DEBUG")
    assert config.resources == {"gpu": 4, "db": 1}
    assert config.executors == {
        "big": {"kind": "dask", "tls_cert": f"{folder.root}/etc/me.pem", "address": "tls://127.0.0.1:8786"},
        "changed": {"kind": "slurm", "memory": "8GB"},
    }


@pytest.mark.parametrize(
    "text, environ, message, hint",
    [
        ("", {"PIPECTL_PROFILE": "prd"}, "there is no profile `prd`: `pipectl.prd.toml` does not exist", "`prod`?"),
        ("", {"PIPECTL_CONFIG_PATH": "etc/x.toml"}, "there is no config file `etc/x.toml`", "correct the path"),
        ("", {"PIPECTL_CONFIG_DIR": "etc"}, "there is no folder `etc`", "PIPECTL_CONFIG_DIR"),
        ("jobs = 2", {}, "unknown key `jobs` in a config file", "it belongs in [settings]"),
        ('settings.jobs = "2"', {}, '`jobs` must be a whole number, 1 or more, but it is the text "2"', "quotes"),
        ('settings.executor = "big"', {}, "no executor is named `big`", "[executors.big]"),
        ("executors.big.workers = 2", {}, "executor `big` has no `kind`", '"slurm"'),
        ('executors.big = { kind = "dask", queue = "q" }', {}, "`queue` is not for a dask executor", "`tls_key`"),
        ("pipelines.spec.x = 1", {}, "unknown key `x` in [pipelines.spec]", "`params`"),
    ],
)
def test_faults(folder, spec, text, environ, message, hint):
    folder.write("pipectl.toml", text)
    folder.write("pipectl.prod.toml", "")
    with pytest.raises(ProblemError) as caught:
        load_config(spec, environ)
    [problem] = caught.value.problems
    assert problem.message == message
    assert problem.hint.endswith(hint)
