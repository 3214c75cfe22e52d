from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC


def sweep_plainly(costs):
    train_x, rest_x, train_y, rest_y = train_test_split(*load_digits(return_X_y=True), test_size=0.4, random_state=0)
    validation_x, test_x, validation_y, test_y = train_test_split(rest_x, rest_y, test_size=0.5, random_state=0)
    models = [SVC(kernel=kernel, C=cost) for kernel in ("linear", "poly", "rbf") for cost in costs]
    best = max(models, key=lambda model: model.fit(train_x, train_y).score(validation_x, validation_y))
    return {"kernel": best.kernel, "cost": best.C, "test_accuracy": best.score(test_x, test_y)}


def test_the_sweep_matches_a_plain_script_and_grows_without_retraining(example):
    project = example("model_sweep")
    assert project.json("run")["value"] == sweep_plainly([0.01, 0.1, 1])
    assert (project.root / "build/accuracy.png").read_bytes().startswith(b"\x89PNG")

    wider = project.json("run", "--costs", "0.01,0.1,1,10")
    assert wider["value"] == sweep_plainly([0.01, 0.1, 1, 10])
    ran = {task["name"] for task in wider["tasks"] if task["status"] == "ran"}
    assert ran == {"trials[linear-10.0]", "trials[poly-10.0]", "trials[rbf-10.0]", "best", "plot"}

    project.edit("plots.py", 'marker="o"', 'marker="x"')
    assert project.ran("--costs", "0.01,0.1,1,10") == {"plot"}

    # The models come out the same, so what is made from them still holds.
    project.edit("steps.py", "C=cost", 'C=cost, gamma="scale"')
    assert {name.partition("[")[0] for name in project.ran("--costs", "0.01,0.1,1,10")} == {"trials"}


def test_a_mistyped_kernel_is_refused_before_any_training(example):
    assert "sigmoid" in example("model_sweep").cli("run", "--kernels", "rbf,sigmod", status=2).stderr
