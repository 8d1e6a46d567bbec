"""LibKGE: its dataset, its ComplEx and its training jobs, with no validation and no checkpoints."""

import sys
import tempfile
from pathlib import Path
from unittest.mock import MagicMock

# It imports the packages of its tuners, which training does not use.
UNUSED = """ax ax.modelbridge.generation_strategy ax.service.ax_client igraph ConfigSpace
ConfigSpace.hyperparameters hpbandster hpbandster.core hpbandster.core.nameserver
hpbandster.core.result hpbandster.core.worker hpbandster.optimizers"""
for name in UNUSED.split():
    sys.modules.setdefault(name, MagicMock(Worker=object, HyperBand=object))

from kge import Config, Dataset  # noqa: E402
from kge.job import Job  # noqa: E402


def write_dataset(run, folder):
    """Write what its preprocessing would. It needs three splits, but only train is used."""
    lines = [f"num_entities: {run.num_entities}", f"num_relations: {run.num_relations}"]
    for split in ("train", "valid", "test"):
        (folder / f"{split}.del").symlink_to((run.task.scratch / "train.tsv").resolve())
    for kind, count in (("entity", run.num_entities), ("relation", run.num_relations)):
        (folder / f"{kind}_ids.del").write_text("".join(f"{n}\t{n}\n" for n in range(count)))
    (folder / "dataset.yaml").write_text("\n  ".join(["dataset:", *lines, "pickle: false"]))


def train(run, **options):
    """The options are those of its configuration files."""
    with tempfile.TemporaryDirectory(dir=run.task.scratch) as folder:
        with run.paused():
            write_dataset(run, Path(folder))
        config = Config(folder)
        fixed = {"job.device": run.task.device, "valid.every": 0, "console.quiet": True}
        fixed |= {"import": ["complex", "reciprocal_relations_model"], "train.max_epochs": 10**6}
        config.load_options(fixed | options)
        dataset = Dataset.create(config, preload_data=False, folder=folder)
        dataset.split("train")
        run.loaded()
        job = Job.create(config, dataset)

        def score(given, relations, side):
            model = job.model.eval()
            is_tail = side == "tail"
            scores = (
                model.score_sp(given, relations) if is_tail else model.score_po(relations, given)
            )
            model.train()
            return scores

        job.save = lambda path: None
        job.post_batch_hooks.append(lambda _: run.checkpoint(score))
        job.run()
