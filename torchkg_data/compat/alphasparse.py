"""Offers the interface of AlphaSparse's collector of trials, which keeps numbers as float32."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from torchkg_data._io.opening import PathLike
from torchkg_data.errors import Advice
from torchkg_data.measurements.appending import append, log_path
from torchkg_data.measurements.owner import Owner
from torchkg_data.measurements.rows import checked_numbers, checked_pairs, writable_name

NONE_TEMPLATE = "NONE_TEMPLATE"
NULL_DATA_SET_COLLECTOR = None


def _rounded(params: Iterable[float]) -> list[float]:
    numbers = checked_numbers(params)
    with np.errstate(over="ignore"):
        rounded = np.array(numbers, np.float32)
    if not np.isfinite(rounded).all():
        raise ValueError(f"{max(numbers, key=abs)} is not finite as a float32")
    return [float(value) for value in rounded]


def _stage(nodes: Any, strategies: Any, params: Any) -> tuple[list[Any], list[Any], list[float]]:
    # A string is left whole, so that the check refuses it rather than taking its letters for names.
    nodes, strategies = (v if isinstance(v, str) else list(v) for v in (nodes, strategies))
    checked_pairs(nodes, strategies)
    return nodes, strategies, _rounded(params)


class MachineLearningDataSetItem:
    """One row of a log. Each name is text or an enum member.

    Args:
        dense_nodes: The names of the dense stage's nodes.
        dense_strategies: The strategy of each dense node.
        compressed_nodes: The names of the compressed stage's nodes.
        compressed_strategies: The strategy of each compressed node.
        all_param: The parameters of all stages, and then the performance.
        type_of_template: The name of the template. `NONE_TEMPLATE` is left out of the row.
    """

    def __init__(
        self,
        dense_nodes: Iterable[Any],
        dense_strategies: Iterable[Any],
        compressed_nodes: Iterable[Any],
        compressed_strategies: Iterable[Any],
        all_param: Iterable[float],
        type_of_template: Any = NONE_TEMPLATE,
    ) -> None:
        template = writable_name(type_of_template)
        self._names = (
            *checked_pairs(dense_nodes, dense_strategies),
            *checked_pairs(compressed_nodes, compressed_strategies),
            *([] if template == NONE_TEMPLATE else [template]),
        )
        self.all_param, self.type_of_template = _rounded(all_param), type_of_template
        if not self.all_param:
            raise ValueError("the parameters must end with the performance")

    def convert_item_to_string(self, just_param: bool = False) -> str:
        numbers = (f"{value:.6f}" for value in self.all_param)
        return ",".join([*(() if just_param else self._names), *numbers])

    def append_item_to_file(self, file_name: PathLike) -> None:
        append(log_path(file_name), self.convert_item_to_string())


class MachineLearningDataSetCollector:
    """Collects rows within a dense and a compressed stage. `file_name=""` keeps them in memory."""

    def __init__(self, file_name: PathLike) -> None:
        self._owner = Owner()
        self._path = "" if file_name == "" else log_path(file_name)
        self._items: list[MachineLearningDataSetItem] = []
        self.clear_all_accu_info()
        if self._path:
            append(self._path, None)

    def clear_compressed_accu_info(self) -> None:
        self.accu_compressed_sub_graph_node_type_vec: list[Any] = []
        self.accu_compressed_sub_param_strategy_type_vec: list[Any] = []
        self.accu_compressed_param_vec: list[float] = []

    def clear_all_accu_info(self) -> None:
        self.accu_dense_graph_node_type_vec: list[Any] = []
        self.accu_dense_param_strategy_type_vec: list[Any] = []
        self.accu_dense_param_vec: list[float] = []
        self.clear_compressed_accu_info()

    def _compressed_is_open(self) -> bool:
        return bool(self.accu_compressed_sub_graph_node_type_vec or self.accu_compressed_param_vec)

    def insert_dense_stage_node_and_param_to_cur_item(
        self, nodes: Iterable[Any], strategies: Iterable[Any], params: Iterable[float]
    ) -> None:
        dense_is_open = self.accu_dense_graph_node_type_vec or self.accu_dense_param_vec
        if dense_is_open or self._compressed_is_open():
            raise ValueError("a stage is open already: call clear_all_accu_info first")
        (
            self.accu_dense_graph_node_type_vec,
            self.accu_dense_param_strategy_type_vec,
            self.accu_dense_param_vec,
        ) = _stage(nodes, strategies, params)

    def insert_compressed_stage_node_and_param_to_cur_item(
        self, nodes: Iterable[Any], strategies: Iterable[Any], params: Iterable[float]
    ) -> None:
        if self._compressed_is_open():
            raise ValueError("the compressed stage is open: call clear_compressed_accu_info first")
        (
            self.accu_compressed_sub_graph_node_type_vec,
            self.accu_compressed_sub_param_strategy_type_vec,
            self.accu_compressed_param_vec,
        ) = _stage(nodes, strategies, params)

    def insert_template_node_and_param_to_cur_item_and_add_to_dataset(
        self, template: Any, params: Iterable[float]
    ) -> None:
        """Append a row to the file at once. The last of `params` is the performance."""
        if not (own := _rounded(params)):
            raise ValueError("the parameters must end with the performance")
        item = MachineLearningDataSetItem(
            self.accu_dense_graph_node_type_vec,
            self.accu_dense_param_strategy_type_vec,
            self.accu_compressed_sub_graph_node_type_vec,
            self.accu_compressed_sub_param_strategy_type_vec,
            [*self.accu_dense_param_vec, *self.accu_compressed_param_vec, *own],
            template,
        )
        if self._path:
            item.append_item_to_file(self._path)
        else:
            self._owner.refuse_elsewhere(Advice("Give it a log to share, with {}", file_name=...))
        self.add_item_to_dataset(item)

    def add_item_to_dataset(self, *arguments: Any, **named: Any) -> None:
        """Keep a row in memory only. Give an item, or the arguments of an item."""
        if not self._path:
            self._owner.refuse_elsewhere(Advice("Call the item's append_item_to_file instead"))
        given = [*arguments, *named.values()]
        is_item = len(given) == 1 and isinstance(given[0], MachineLearningDataSetItem)
        self._items.append(given[0] if is_item else MachineLearningDataSetItem(*arguments, **named))

    def convert_the_whole_dataset_to_string(self, just_param: bool = False) -> str:
        return self.convert_item_vec_to_string(self._items, just_param)

    @staticmethod
    def convert_item_vec_to_string(
        items: Iterable[MachineLearningDataSetItem], just_param: bool = False
    ) -> str:
        return "\n".join(item.convert_item_to_string(just_param) for item in items)
