import enum

import pytest

from tests.measurements.test_table import real_rows
from torchkg_data.compat.alphasparse import (
    MachineLearningDataSetCollector,
    MachineLearningDataSetItem,
)

Type = enum.IntEnum("Type", "NODE STRATEGY NONE_TEMPLATE")


def test_replaying_the_real_log_gives_the_same_bytes(data, tmp_path):
    path, rows = real_rows(data)
    log = MachineLearningDataSetCollector(str(tmp_path / "log"))
    for names, numbers in rows:
        log.insert_dense_stage_node_and_param_to_cur_item(names[:4:2], names[1:4:2], numbers[:1])
        log.insert_compressed_stage_node_and_param_to_cur_item(
            names[4:-1:2], names[5:-1:2], numbers[1:2]
        )
        log.insert_template_node_and_param_to_cur_item_and_add_to_dataset(names[-1], numbers[2:])
        log.clear_all_accu_info()
    assert (tmp_path / "log").read_bytes() == path.read_bytes()
    assert log.convert_the_whole_dataset_to_string() + "\n" == path.read_text()


def test_an_item_rounds_to_float32_and_leaves_out_no_template(tmp_path):
    item = MachineLearningDataSetItem(
        [Type.NODE], [Type.STRATEGY], [], [], [2**24 + 1, 28.2723], Type.NONE_TEMPLATE
    )
    item.append_item_to_file(tmp_path / "log")
    assert (tmp_path / "log").read_text() == "NODE,STRATEGY,16777216.000000,28.272301\n"
    log = MachineLearningDataSetCollector(tmp_path / "other")
    log.add_item_to_dataset(item)
    log.add_item_to_dataset([], [], ["a"], ["b"], [1], "t")
    assert log.convert_the_whole_dataset_to_string(True) == "16777216.000000,28.272301\n1.000000"
    assert (tmp_path / "other").read_text() == ""
    with pytest.raises(ValueError, match="float32"):
        MachineLearningDataSetItem([], [], [], [], [1e39])


def test_stages_must_be_clear_to_open_and_stay_open_after_a_row():
    log = MachineLearningDataSetCollector("")
    dense = log.insert_dense_stage_node_and_param_to_cur_item
    compressed = log.insert_compressed_stage_node_and_param_to_cur_item
    compressed(["c"], ["d"], [2])
    for insert in (dense, compressed):
        with pytest.raises(ValueError, match="open"):
            insert(["a"], ["b"], [])
    log.clear_compressed_accu_info()
    dense([Type.NODE], ["b"], [1])
    compressed(["c"], ["d"], [2])
    log.insert_template_node_and_param_to_cur_item_and_add_to_dataset("t", [3])
    assert log.accu_compressed_param_vec == [2]
    log.clear_compressed_accu_info()
    assert (log.accu_dense_graph_node_type_vec, log.accu_compressed_param_vec) == ([Type.NODE], [])
    assert log.convert_the_whole_dataset_to_string() == "NODE,b,c,d,t,1.000000,2.000000,3.000000"
