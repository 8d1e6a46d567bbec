"""Draws MRR against time for each system, with a panel for each graph."""

import statistics

from matplotlib import rc_context
from matplotlib.figure import Figure

OURS = "torchkg_data"


def draw(path, races):
    """`races` maps a graph's name to pairs of a contender and its results."""
    figure = Figure(figsize=(5 * len(races), 3.9), layout="constrained")
    for ax, (graph, race) in zip(
        figure.subplots(1, len(races), squeeze=False)[0], races.items(), strict=True
    ):
        ours, default = [], []
        for contender, runs in race:
            end = [statistics.median(run.curve[-1][axis] for run in runs) for axis in (0, 1)]
            if contender.module == "fitting":
                (ours if contender.settings else default).append(end)
            elif contender.module == "counting":
                ax.axhline(end[1], color="grey", linestyle=":", label="Counting")
            elif not contender.settings.get("our_loader"):
                longest = max(runs, key=lambda run: run.seconds)
                ax.plot(*zip(*longest.curve, strict=True), label=contender.title)
        if ours:
            ax.plot(
                *zip(*sorted(ours), strict=True), "ko-", markersize=4, label=f"{OURS}, sizes given"
            )
        for point in default:
            ax.plot(*point, "k*", markersize=12, label=f"{OURS}, no options")
        ax.set(
            title=graph,
            xscale="log",
            xlabel="Seconds from the files",
            xlim=(0.1, None),
            ylim=(0, None),
        )
        ax.xaxis.set_major_formatter("{x:g}")
        ax.grid(alpha=0.3)
    figure.axes[0].set_ylabel("Filtered validation MRR")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=4,
        frameon=False,
    )
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": OURS}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
