"""Runs the manual's recipes on this rank, and saves the rows seen, for test_frameworks.py."""

import json
import re
import sys
from pathlib import Path

import accelerate
import lightning
import torch
import transformers
from lightning.pytorch.strategies import DDPStrategy

import torchkg_data as tkd
from tests import test_lightning
from tests.conftest import ROOT
from tests.contract.cases import Squares


class Model(torch.nn.Linear):
    def __init__(self):
        super().__init__(1, 1)
        self.seen = []

    def forward(self, x, square, noise):
        self.seen += x.tolist()
        return {"loss": super().forward(x[:, None].float()).mean()}


class Rows(torch.utils.data.IterableDataset):
    def __iter__(self):
        return (row for batch in Squares(40, 4) for row in batch["x"])


class OneReplica(DDPStrategy):
    """Reports its ranks as ModelParallelStrategy does, which itself needs GPUs."""

    distributed_sampler_kwargs = property(lambda self: {"num_replicas": 1, "rank": 0})


def refusal(work):
    try:
        work()
    except RuntimeError as error:
        return str(error)
    return "there was no error"


def figures():
    def score(entities, relations, side):
        return torch.arange(40.0, device="cpu").mul(entities[:, None]).sin()

    return tkd.evaluate_link_prediction(score, test_lightning.KG, "train")


def figures_in_a_group_for_gpus(folder, rank):
    """Like a group of NCCL, this group takes no tensors on the CPU. No GPU has been chosen."""
    torch.distributed.destroy_process_group()
    torch.distributed.init_process_group(
        "cuda:gloo", f"file://{folder}/store", rank=rank, world_size=2
    )
    with torch.inference_mode(), torch.device("meta"):
        return [figures(), figures()]


def main(folder):
    recipes, page = {}, (ROOT / "docs/frameworks.md").read_text("utf-8")
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[1:2]), recipes)
    accelerator, results = accelerate.Accelerator(cpu=True), {}

    def trained():
        arguments = transformers.TrainingArguments(folder, use_cpu=True, report_to=[])
        transformers.Trainer(Model(), arguments, train_dataset=Squares(40, 4)).train()

    def prepared(loader, **options):
        return list(accelerate.data_loader.prepare_data_loader(loader, **options))

    results["refusals"] = [
        refusal(lambda: list(accelerator.prepare(Squares(40, 4).loader()))),
        refusal(lambda: prepared(torch.utils.data.DataLoader(Rows(), 2))),
        refusal(trained),
    ]
    model = Model()
    recipes["train"](model, torch.optim.SGD(model.parameters()), Squares(40, 4), 2)
    results["accelerate"] = model.seen

    data = tkd.KGDataModule(test_lightning.KG, **test_lightning.OPTIONS)
    model = test_lightning.Model()
    options = {"max_epochs": 3, "devices": 2, **test_lightning.QUIET}
    lightning.Trainer(strategy=OneReplica(), **options).fit(model, data)
    results["tensor_parallel"] = model.seen
    rank = torch.distributed.get_rank()
    results["figures"] = figures_in_a_group_for_gpus(folder, rank)
    Path(folder, f"{rank}.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(sys.argv[1])
