"""Imports numpy, pandas and matplotlib, and uses them once: much of each is loaded only on first use."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd


def exercise() -> None:
    """Reads, groups, prints and draws a small table. It leaves no figure, option or random seed behind."""
    table = pd.read_csv(io.StringIO("kind,size\na,1.5\nb,2\na,4\n"))
    table["noise"] = np.random.default_rng().random(len(table))
    totals = table.groupby("kind")["size"].sum()
    print(table, table.describe(), totals, table.to_csv(), file=io.StringIO())

    figure, axes = plt.subplots()
    totals.plot.bar(ax=axes, title="Totals", legend=True)
    axes.plot(table["size"])
    figure.savefig(io.BytesIO(), format="png")
    plt.close(figure)
