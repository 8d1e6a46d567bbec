"""Compares the cost of each sampling option with that of uniform negatives."""

from functools import partial

import torchkg_data as tkd
from benchmarks.measure import duration, medians, per_batch, print_table, ratio


def run(options):
    kg = tkd.KnowledgeGraph.load(options.data / "kg/FB15K237")
    normal = partial(tkd.NormalSamplingDataset, kg, 2720, neg_ent=25, bernoulli=True)
    datasets = {
        "Uniform": normal(),
        "`subsampling=True`": normal(subsampling=True),
        '`filter_by="valid"`': normal(filter_by="valid"),
        "`degree_power=0.75`": normal(degree_power=0.75),
        '`pools="train"`': normal(pools="train"),
        "Pools and degrees": normal(pools="train", degree_power=0.75),
        "`compact=True`": normal(compact=True),
        "Shared, in chunks of 32": tkd.SharedSamplingDataset(kg, 2720, chunk_size=32, neg_ent=25),
        "1-to-N, sparse": tkd.OneToManyDataset(kg, 2720),
    }
    times = medians({name: per_batch(d.__iter__) for name, d in datasets.items()}, options.rounds)
    rows = [
        {"Negatives": name, "Time": duration(took), "Cost": ratio(took, times["Uniform"])}
        for name, took in times.items()
    ]
    print_table("A batch of FB15K237, 2,720 x 25", rows)
