"""The dataset for 1-to-N training, in which a row is a query with all its answers."""

from typing import Any

import numpy as np
import torch
from typing_extensions import Unpack

from torchkg_data._runtime.arguments import choice, flag, number
from torchkg_data._runtime.options import options_of, unpacks_options
from torchkg_data._runtime.progress import with_progress
from torchkg_data.kg.batches import OneToManyBatch
from torchkg_data.kg.facts import Facts, concatenated, pair_ids
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.graph.given import checked_split
from torchkg_data.kg.index.answer_table import SIDES, AnswerTable, Int64s, answer_table, query_keys
from torchkg_data.kg.sampling.options import (
    OneToManyOptions,
)
from torchkg_data.kg.triples import RELATION, Triples
from torchkg_data.loading.dataset import BatchDataset
from torchkg_data.loading.options import BatchOptions


class OneToManyDataset(BatchDataset[OneToManyBatch]):
    """Gives each distinct (entity, relation) query of train once an epoch: see `OneToManyBatch`.

    On a graph with times, a query is (entity, relation, time), and has the answers of that time.

    Args:
        kg: The graph.
        batch_size: The number of queries in a batch, on each rank.
        split: The split whose queries are the rows. The answers come from it and from train.
        progress: Show a progress bar while a large graph's answers are gathered.

    Examples:
        >>> kg = KnowledgeGraph([[0, 0, 1], [0, 0, 2]])
        >>> next(iter(OneToManyDataset(kg, 8, dense=True)))["labels"]
        tensor([[0., 1., 1.]])
    """

    dense: bool
    label_smoothing: float
    split: str

    @unpacks_options()
    def __init__(
        self,
        kg: KnowledgeGraph,
        batch_size: int,
        *,
        split: str = "train",
        progress: bool = True,
        **options: Unpack[OneToManyOptions],
    ) -> None:
        self.kg, data = kg, data_of(kg).checked()
        super().__init__(0, batch_size, **options_of(BatchOptions, options))
        self._declare(
            side=(side := choice("side", options["side"], ("head", "tail", "both"))),
            dense=flag("dense", options["dense"]),
            label_smoothing=number("label_smoothing", options["label_smoothing"], 0, 1),
        )
        if self.label_smoothing and not self.dense:
            raise ValueError("label_smoothing gives every entity a label, so it needs dense=True")
        facts = Facts(data.train, data.time_ids.get("train"))
        self.split = split = checked_split(data, split)
        if split != "train":
            self._declare(split=split)
            facts = concatenated([facts, Facts(data.splits[split], data.time_ids.get(split))])
        train = facts.triples
        self._pairs = None  # With times, a key holds a row of these (relation, time) pairs.
        if (times := facts.times) is not None:
            train = train.copy()
            train[:, RELATION], *pairs = pair_ids(train[:, RELATION], times)
            self._pairs = np.stack(pairs, 1)
        columns = [column for name, column in SIDES.items() if side in (name, "both")]
        shown = with_progress("gathering answers", columns, show=progress, unit="side")
        tables = [self._answers(train, column) for column in shown]
        self._heads = 0 if side == "tail" else len(tables[0].keys)
        keys, offsets, answers = zip(*tables, strict=True)
        ends = np.cumsum(np.concatenate([[0], *map(np.diff, offsets)]))
        self._table = AnswerTable(np.concatenate(keys), ends, np.concatenate(answers))
        self._size = len(self._table.keys)

    def _answers(self, known: Triples, column: int) -> AnswerTable:
        """`known` holds train, and then any other split."""
        if self.split != "train":
            keys = query_keys(known, column, self._radix())
            known = known[np.isin(keys, keys[len(self.kg.train) :])]
        return answer_table(known, column, self._radix())

    def _radix(self) -> int:
        return self.kg.num_relations if self._pairs is None else len(self._pairs)

    def fingerprint(self) -> str:
        return "; ".join(map(data_of(self.kg).fingerprint, dict.fromkeys([self.split, "train"])))

    def make_batch(self, rows: Int64s, rng: "np.random.Generator") -> Any:
        entities, relations = np.divmod(self._table.keys.take(rows), self._radix())
        batch = {"entities": entities, "relations": relations, "predicts_head": rows < self._heads}
        if self._pairs is not None:
            batch["relations"], batch["times"] = self._pairs[relations].T.copy()
        pairs = self._table.lookup(rows)
        if self.dense:
            floor = self.label_smoothing / self.kg.num_entities
            batch["labels"] = np.full((len(rows), self.kg.num_entities), floor, np.float32)
            batch["labels"][pairs[0], pairs[1]] = 1 - self.label_smoothing + floor
        else:
            batch["answers"] = pairs
        return {key: torch.from_numpy(value) for key, value in batch.items()}
