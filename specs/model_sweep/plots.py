import pandas
from matplotlib.figure import Figure


def accuracy_by_cost(trials, picture):
    figure = Figure(layout="constrained")
    table = pandas.DataFrame(trials).pivot_table(index="cost", columns="kernel", values="accuracy")
    table.plot(ax=figure.subplots(), logx=True, marker="o", ylabel="validation accuracy")
    figure.savefig(picture)
