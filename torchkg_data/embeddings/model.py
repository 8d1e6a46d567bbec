"""The trained model that `fit` returns."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from torchkg_data._io.opening import PathLike, location
from torchkg_data._runtime.arguments import choice, integer
from torchkg_data._runtime.threads import thread_count
from torchkg_data.embeddings import predictions, storing
from torchkg_data.embeddings.labels import is_list
from torchkg_data.embeddings.settings import Figures, Settings
from torchkg_data.embeddings.tables import Tables, queries_per_call
from torchkg_data.kg.evaluation.protocols import evaluate_link_prediction
from torchkg_data.kg.graph import KnowledgeGraph
from torchkg_data.kg.index.answer_table import SIDES, Side
from torchkg_data.kg.triples import Triples


class Embeddings(nn.Module):
    """A trained model, which `fit` and `Embeddings.load` make. Its `repr` shows what was chosen.

    Wherever a method takes entities or relations by label, text is a label and an integer is an id.
    On a typed graph, "aspirin" stands for "drug::aspirin" unless another type has that name too.

    Args:
        kg: The graph that the model was trained on. It becomes the attribute `kg`.
        tables: The weights. They become the parameters `entities` and `relations`, and the buffer
            `prior`.
        settings: The attribute `settings`, with fields such as `dimensions` and `regularisation`.
        validation: The attribute `validation`, with the fields `mrr` and `counting_mrr`, or None.
        retired: The triples [N, 3] that a model given as `start` had learnt, and that train lacks.
            `fit` refuses to go on with a graph that holds them out.
    """

    prior: Tensor

    def __init__(
        self,
        kg: KnowledgeGraph,
        tables: Tables,
        settings: Settings,
        validation: Figures | None,
        retired: Triples,
    ) -> None:
        super().__init__()
        self.kg, self.settings, self.validation, self.retired = kg, settings, validation, retired
        self.entities = nn.Parameter(tables.entities, requires_grad=False)
        self.relations = nn.Parameter(tables.relations, requires_grad=False)
        self.register_buffer("prior", tables.prior)

    def score(
        self,
        entities: Any,
        relations: Any,
        side: Side,
        *,
        times: Any = None,
        candidates: Any = None,
    ) -> Tensor:
        """Return the scores [B, num_entities] of every answer. Higher is better.

        This is the function that `evaluate_link_prediction` and `tkd.predict` take.

        Args:
            entities: The id [B] of the entity that each query gives.
            relations: The id [B] of each query's relation.
            side: The end to predict: "head" or "tail".
            times: The model gives the same scores at every time.
            candidates: Ids [B, C]. Only these are then scored.
        """
        tables, device = tables_of(self), self.entities.device
        entities, relations = (torch.as_tensor(ids, device=device) for ids in (entities, relations))
        queries = tables.queries(entities, relations, choice("side", side, SIDES))
        if candidates is None:
            return tables.scores(queries, tables.biases(), thread_count())
        return tables.listed_scores(queries, torch.as_tensor(candidates, device=device))

    def forward(self, entities: Any, relations: Any, side: Side, **options: Any) -> Tensor:
        """Call `score`, which takes the same `entities`, `relations`, `side` and `options`."""
        return self.score(entities, relations, side, **options)

    def evaluate(self, split: Any = "test", **options: Any) -> dict[str, float]:
        """Return `mrr`, `mean_rank` and each `hits@k`, over the heads and tails of a split.

        Args:
            split: "train", "valid", "test", or ids.
            options: Those of `evaluate_link_prediction`.
        """
        if options.get("candidates") is None:
            options.setdefault("batch_size", queries_per_call(self.kg.num_entities))
        return evaluate_link_prediction(self.score, self.kg, split, **options)

    def predict(
        self,
        *,
        head: Any = None,
        relation: Any,
        tail: Any = None,
        k: int = 10,
        filter_by: Any = None,
        show: str | Sequence[str] = (),
        progress: bool = True,
    ) -> Any:
        """Return the best new links, as an Arrow table of head, relation, tail, score and rank.

        An answer is not a known link. It has the right type, and it is not the given entity itself
        unless train has such a loop under the relation.

        Args:
            head: One label or a list. The best tails of each are predicted.
            relation: One label or a list. With neither `head` nor `tail`, the result has the best
                new links of each relation in the whole graph.
            tail: One label or a list. The best heads of each are predicted.
            k: The number of links for each query. A query with fewer answers left gets fewer.
            filter_by: The known links, as in `tkd.predict`. The default is all splits and the
                graph's false triples. An empty list leaves nothing out.
            show: Columns of the graph's entities or relations to put beside their labels. "name"
                adds `head_name` and `tail_name`.
            progress: Show a progress bar if the work takes a while.
        """
        if head is not None and tail is not None:
            raise ValueError("give head or tail, not both: the other end is the one to predict")
        asker = predictions.Predictor(self.kg, tables_of(self), integer("k", k, 1), show, progress)
        if head is None and tail is None:
            return asker.links(relation, filter_by)
        side: Side = "tail" if tail is None else "head"
        return asker.answers(head if tail is None else tail, relation, side, filter_by)

    def similar(self, entity: Any, k: int = 10, *, show: str | Sequence[str] = ()) -> Any:
        """Return the nearest entities, as an Arrow table of entity, similar, score and rank.

        The score is the cosine of the two vectors. On a typed graph, both have the same type.

        Args:
            entity: One label or a list.
            k: The number of entities for each.
            show: Columns of the graph's entities to put beside their labels.
        """
        asker = predictions.Predictor(self.kg, tables_of(self), integer("k", k, 1), show)
        return asker.similar(entity)

    def vectors(self, labels: Any) -> Tensor:
        """Return a copy of some entities' vectors: [N, dimensions], or [dimensions] for one label.

        Args:
            labels: One label or a list.
        """
        ids = predictions.trained_ids(self.kg, tables_of(self), "entity", labels)
        rows = self.entities[torch.as_tensor(ids, device=self.entities.device)]
        return rows if is_list(labels) else rows[0]

    def save(self, folder: PathLike) -> None:
        """Write the weights, the settings and the graph to a folder, which `load` opens.

        Args:
            folder: A new folder, or that of an older model, which is replaced in one step.
        """
        saved = storing.Saved(
            self.kg, tables_of(self), self.settings, self.validation, self.retired
        )
        storing.save(location(folder), saved)

    @classmethod
    def load(cls, folder: PathLike) -> "Embeddings":
        """Open a saved model on the CPU. No code in the folder is run.

        Args:
            folder: The folder that `save` wrote.
        """
        return cls(*storing.load(location(folder)))

    def __repr__(self) -> str:
        settings = dataclasses.asdict(self.settings)
        listed = ", ".join(f"{name}={own!r}" for name, own in settings.items() if own is not None)
        checked = "no validation"
        if figures := self.validation:
            whose = "the best trial's validation" if figures.held_out_of_train else "validation"
            checked = (
                f"{whose} MRR {figures.mrr:.3f} against {figures.counting_mrr:.3f} by counting, on "
                f"{figures.triples:,} triples{' held out of train' * figures.held_out_of_train}"
            )
        sizes = f"{self.kg.num_entities:,} entities, {self.kg.num_relations:,} relations"
        return f"Embeddings(\n  {sizes}\n  {listed}\n  {checked}\n)"


def tables_of(model: Embeddings) -> Tables:
    return Tables(model.settings.model, model.entities, model.relations, model.prior)
