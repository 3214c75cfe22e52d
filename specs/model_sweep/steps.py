from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

import pipectl


def split(seed):
    pixels, digits = load_digits(return_X_y=True, as_frame=True)
    train_x, rest_x, train_y, rest_y = train_test_split(pixels, digits, test_size=0.4, random_state=seed)
    validation_x, test_x, validation_y, test_y = train_test_split(rest_x, rest_y, test_size=0.5, random_state=seed)
    return {"train": (train_x, train_y), "validation": (validation_x, validation_y), "test": (test_x, test_y)}


def train(data, kernel, cost):
    model = SVC(kernel=kernel, C=cost).fit(*data["train"])
    return {"kernel": kernel, "cost": cost, "accuracy": float(model.score(*data["validation"])), "model": model}


def pick_best(trials, data):
    # Only the winner sees the test data, so its score there is a fair estimate.
    best = max(trials, key=lambda trial: trial["accuracy"])
    test_accuracy = float(best["model"].score(*data["test"]))
    pipectl.report(test_accuracy=test_accuracy)  # `pipectl runs` shows it beside each run's parameters
    return {"kernel": best["kernel"], "cost": best["cost"], "test_accuracy": test_accuracy}
