"""Saves what each dataset gives on this rank, for test_ranks.py."""

import pickle
import sys
import tempfile
from pathlib import Path

import torch
from torch.utils.data import DataLoader

from tests.contract.cases import CASES, case_in
from tests.helpers import epoch, plain


def main(folder):
    own = Path(tempfile.mkdtemp(dir=folder))
    datasets = {name: case_in(own, name).make() for name in CASES}
    torch.distributed.init_process_group("gloo")
    results = {}
    for name, dataset in datasets.items():
        # A spawned worker has no process group. It is slow to start, so one dataset shows that.
        method = "fork" if results else "spawn"
        loader = DataLoader(dataset, None, num_workers=1, multiprocessing_context=method)
        passes = [epoch(loader), epoch(dataset.loader(num_workers=2)), []]
        for step, batch in enumerate(dataset):
            torch.distributed.barrier()
            passes[-1].append(plain(batch))
            if step == 1:
                state = dataset.state_dict()
        results[name] = (passes, state)
    Path(folder, f"{torch.distributed.get_rank()}.pickle").write_bytes(pickle.dumps(results))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1])
