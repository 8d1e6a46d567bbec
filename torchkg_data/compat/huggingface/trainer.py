"""The subclass of the Hugging Face Trainer that lets a dataset keep its own batches and ranks."""

import inspect
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

import torch
import transformers
from torch.utils.data import DataLoader, IterableDataset
from transformers.trainer_utils import (
    EvalLoopOutput,
    EvalPrediction,
    denumpify_detensorize,
    get_last_checkpoint,
)

from torchkg_data.compat.huggingface.scoring import Results, WholeBatches
from torchkg_data.loading._order import derived_seed
from torchkg_data.loading.clock import Position
from torchkg_data.loading.dataset import BatchDataset
from torchkg_data.loading.loader import Loader
from torchkg_data.loading.mixing import leaves_of
from torchkg_data.loading.state import read_state, write_state

_STATE_FILE = "torchkg_data.json"
_Base: Any = transformers.Trainer  # Its methods differ between the versions.
# On several CPU ranks, version 4 loads the optimiser's state to "cpu:0", which torch does not know.
torch.serialization.register_package(
    97, lambda _: None, lambda storage, place: storage if place == "cpu:0" else None
)


class Trainer(_Base):  # type: ignore[misc]
    """A `transformers.Trainer` that also takes the datasets of this package, and mixtures of them.

    A dataset keeps its own batch size. `seed` or `data_seed` of the arguments changes its order and
    its draws. Predictions come once for each row, in the input's order, on any number of ranks.
    Keys that the model's `forward` does not take are dropped. With
    `remove_unused_columns=False`, a subclass's `compute_loss` still gets them.
    """

    _is_scoring = False

    def train(self, resume_from_checkpoint: Any = None, *arguments: Any, **options: Any) -> Any:
        """Train as the base class does. A checkpoint of other data or settings is refused."""
        if isinstance(self.train_dataset, BatchDataset):
            self.remove_callback(_SavesIdentity)
            self.add_callback(_SavesIdentity(identity := self._identity()))
            folder = resume_from_checkpoint
            if folder is True:
                folder = get_last_checkpoint(self.args.output_dir)  # type: ignore[no-untyped-call]
            path = os.path.join(folder or "", _STATE_FILE)
            if folder and os.path.exists(path) and not self.args.ignore_data_skip:
                with open(path, encoding="utf-8") as file:
                    read_state(json.load(file), identity)
        return super().train(resume_from_checkpoint, *arguments, **options)

    def _identity(self) -> dict[str, Any]:
        own = {"gradient_accumulation_steps": self.args.gradient_accumulation_steps}
        identity = self._placed(self.train_dataset)._identity() | own | {"data_seed": self._seed()}
        return dict(json.loads(json.dumps(identity)))

    def _seed(self) -> int:
        return int(self.args.seed if self.args.data_seed is None else self.args.data_seed)

    def _place(self) -> dict[str, int]:
        """Under tensor parallelism, neighbouring processes share a batch."""
        shared = self.get_tp_size() if hasattr(self, "get_tp_size") else 1
        rank, world_size = self.args.process_index // shared, self.args.world_size // shared
        return {"rank": rank, "world_size": world_size}

    def _placed(self, dataset: BatchDataset[Any]) -> BatchDataset[Any]:
        return dataset._variant(**{} if leaves_of(dataset)[0]._given_place else self._place())

    def _loader_of(self, dataset: BatchDataset[Any]) -> Loader[Any]:
        names = [
            "num_workers",
            *["persistent_workers", "prefetch_factor"] * bool(self.args.dataloader_num_workers),
        ]
        options = {name: getattr(self.args, f"dataloader_{name}") for name in names}
        pins = self.args.dataloader_pin_memory and self.args.device.type == "cuda"
        return dataset.loader(pin_memory=pins, **options)

    def _collated(self, batch: Any) -> Any:
        """A collator that was given gets each whole batch. The default ones would stack it."""
        is_default = str(getattr(self.data_collator, "__module__", "")).startswith("transformers.")
        return batch if is_default else self.data_collator(batch)

    def get_train_dataloader(self) -> Any:
        """Return a loader of the training batches, which Accelerate does not share out again."""
        if not isinstance(self.train_dataset, BatchDataset):
            return super().get_train_dataloader()
        epochs = _Epochs(self, self._loader_of(self._placed(self.train_dataset)))
        return DataLoader(epochs, None, collate_fn=lambda batch: batch, generator=torch.Generator())

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        """Return the loader that `evaluate` reads."""
        dataset = self.eval_dataset[eval_dataset] if isinstance(eval_dataset, str) else eval_dataset
        dataset = self.eval_dataset if dataset is None else dataset
        if not isinstance(dataset, BatchDataset):
            return super().get_eval_dataloader(eval_dataset)
        return self.get_test_dataloader(dataset)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        """Return the loader that `predict` reads."""
        if not isinstance(test_dataset, BatchDataset):
            return super().get_test_dataloader(test_dataset)
        return self._loader_of(WholeBatches(test_dataset, **self._place()))

    def num_examples(self, dataloader: Any) -> int:
        """Return the number of rows, where a dataset's length is that of its batches."""
        if not isinstance(getattr(dataloader, "dataset", None), _Epochs):
            return int(super().num_examples(dataloader))
        return sum(own._size for own in leaves_of(self.train_dataset))

    def _taken(self, inputs: Any, *more: str) -> Any:
        model = self.model.get_base_model() if hasattr(self.model, "get_base_model") else self.model
        parameters = inspect.signature(model.forward).parameters
        # The models of transformers pass unknown keywords on to layers that do not expect them.
        takes_all = any(own.kind is own.VAR_KEYWORD for own in parameters.values())
        if takes_all and not type(model).forward.__module__.startswith("transformers."):
            return inputs
        return {key: value for key, value in inputs.items() if key in parameters or key in more}

    def _prepare_inputs(self, inputs: Any) -> Any:
        if self.args.remove_unused_columns:
            inputs = self._taken(inputs, "labels", *self.label_names)
        return super()._prepare_inputs(inputs)

    def compute_loss(self, model: Any, inputs: Any, *arguments: Any, **options: Any) -> Any:
        """Compute the loss as the base class does, from the keys that the model takes."""
        needs_labels = self.label_smoother is not None or self.compute_loss_func is not None
        inputs = self._taken(inputs, *["labels"] * needs_labels)
        return super().compute_loss(model, inputs, *arguments, **options)

    def _get_num_items_in_batch(self, *arguments: Any, **options: Any) -> Any:
        """Each scored batch gives its own mean, so it needs no count from the other ranks."""
        return None if self._is_scoring else super()._get_num_items_in_batch(*arguments, **options)

    def evaluation_loop(
        self,
        dataloader: Any,
        description: str,
        prediction_loss_only: bool | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> Any:
        """Score each row once. The loss is the mean of the batches', weighted by their rows."""
        given = (description, prediction_loss_only, ignore_keys, metric_key_prefix)
        if not isinstance(getattr(dataloader, "dataset", None), WholeBatches):
            return super().evaluation_loop(dataloader, *given)
        if self.args.batch_eval_metrics:
            raise ValueError("compute_metrics gets all rows at once: leave out batch_eval_metrics")
        if prediction_loss_only is None:
            prediction_loss_only = self.args.prediction_loss_only
        # With no batches, the base class only prepares the model, as each of its versions needs.
        super().evaluation_loop(DataLoader([]), *given)  # type: ignore[arg-type]
        model, results = self._wrap_model(self.model, training=False), Results()
        self.callback_handler.eval_dataloader, self._is_scoring = dataloader, True
        try:
            for own in dataloader:
                # A spare batch is scored too, because a sharded model needs every rank at a step.
                found = self._scored(model, own["batch"], prediction_loss_only, ignore_keys)
                if not own["is_spare"]:
                    results.add(own["rows"], **found)
                self.control: Any = self.callback_handler.on_prediction_step(
                    self.args, self.state, self.control
                )
        finally:
            self._is_scoring = False
        count, found = results.in_order()
        metrics, losses = {}, found["losses"]
        if (
            self.compute_metrics
            and found["predictions"] is not None
            and found["label_ids"] is not None
        ):
            found["losses"] = losses if "loss" in self.args.include_for_metrics else None
            metrics = self.compute_metrics(EvalPrediction(**found))
            metrics = denumpify_detensorize(metrics)  # type: ignore[no-untyped-call]
        metrics |= {} if losses is None else {"loss": float(losses.mean(dtype=float))}
        prefix = f"{metric_key_prefix}_"
        metrics = {prefix + name.removeprefix(prefix): value for name, value in metrics.items()}
        return EvalLoopOutput(found["predictions"], found["label_ids"], metrics, count)

    def _scored(self, model: Any, batch: Any, loss_only: Any, ignore_keys: Any) -> dict[str, Any]:
        batch = self._collated(batch)
        if not self.label_names or any(name not in batch for name in self.label_names):
            batch = self._taken(
                batch
            )  # The base class then calls the model without `compute_loss`.
        loss, logits, labels = self.prediction_step(
            model, batch, loss_only, ignore_keys=ignore_keys
        )
        if logits is not None and self.preprocess_logits_for_metrics:
            logits = self.preprocess_logits_for_metrics(logits, labels)
        name = getattr(self.model, "main_input_name", "input_ids")
        inputs = batch[name] if "inputs" in self.args.include_for_metrics else None
        return {"losses": loss, "predictions": logits, "label_ids": labels, "inputs": inputs}


class _Epochs(IterableDataset[Any]):
    """Each pass is the Trainer's next epoch. A batch that the Trainer will skip is not made."""

    def __init__(self, trainer: Trainer, loader: Loader[Any]) -> None:
        self._trainer, self._loader, self._epoch = trainer, loader, -1

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Any]:
        args, skipped = self._trainer.args, 0
        if self._epoch < 0:
            updates = -(-len(self) // args.gradient_accumulation_steps)
            self._epoch, done = divmod(self._trainer.state.global_step, updates)
            skipped = 0 if args.ignore_data_skip else done * args.gradient_accumulation_steps
        # Every order and every draw depends on the epoch, so the seed picks the first epoch.
        first = derived_seed(self._trainer._seed() % 2**64, 0) >> 33 << 1
        position, self._epoch = Position(first + self._epoch, skipped), self._epoch + 1
        self._loader._source._passes.move_to(position, own_step=False)
        yield from [None] * skipped
        yield from map(self._trainer._collated, self._loader)


class _SavesIdentity(transformers.TrainerCallback):
    def __init__(self, identity: Mapping[str, Any]) -> None:
        self._identity = identity

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        folder = os.path.join(args.output_dir, f"checkpoint-{state.global_step}")
        if args.should_save and os.path.isdir(folder):
            with open(os.path.join(folder, _STATE_FILE), "w", encoding="utf-8") as file:
                json.dump(write_state(self._identity, Position(0, 0)), file)
