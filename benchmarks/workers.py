"""What worker processes cost."""

import time
from functools import partial

from torch.utils.data import DataLoader

import torchkg_data as tkd
from benchmarks.measure import duration, medians, per_batch, print_table


def busy_collate(batch):
    """Stands for two milliseconds of a user's own Python for each batch."""
    end = time.thread_time() + 2e-3
    while time.thread_time() < end:
        pass
    return batch


def workers(kg, rounds):
    """The workers are persistent, so that starting them is left out."""

    def dataset():
        return tkd.NormalSamplingDataset(kg, 2721, neg_ent=25)

    def plain(**options):
        return DataLoader(dataset(), batch_size=None, **options)

    routes = {
        "dataset.loader()": lambda **options: dataset().loader(**options),
        "a plain DataLoader": plain,
        # A collate function that returns a new dict leaves the sending to torch.
        "torch's own sending": partial(plain, collate_fn=dict),
        "dataset.loader(), 2 ms of Python": partial(dataset().loader, collate_fn=busy_collate),
    }
    counts = (0, 1, 2)
    loaders = {
        (name, count): make(num_workers=count, persistent_workers=count > 0)
        for name, make in routes.items()
        for count in counts
    }
    times = medians({key: per_batch(loader.__iter__) for key, loader in loaders.items()}, rounds)
    rows = [
        {"Through": name} | {f"num_workers={n}": duration(times[name, n]) for n in counts}
        for name in routes
    ]
    print_table("Time per batch of FB15K237, 2,721 x 25", rows)


def run(options):
    kg = tkd.KnowledgeGraph.load(options.data / "kg/FB15K237")
    workers(kg, options.rounds)
