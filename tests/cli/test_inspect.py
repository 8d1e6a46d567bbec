import json

from torchkg_data.cli import main


def inspect(path, capsys):
    """The summary, whose plain values the text form must show too."""
    assert main(["inspect", "--json", str(path)]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert main(["inspect", str(path)]) == 0
    text = capsys.readouterr().out
    assert all(f"{value:,}" in text for value in summary.values() if isinstance(value, int))
    return summary


def test_a_tfrecord_file(data, capsys):
    summary = inspect(data / "tfrecord/tfx_sequence.tfrecord.gz", capsys)
    assert (summary["records"], summary["compression"]) == (4500, "gzip")
    assert [(f["name"], f["type"], f["length"], f["steps"]) for f in summary["features"]] == [
        ("f", "float32", "0 to 1", None),
        ("i", "int64", "0 to 1", None),
        ("s", "string", 1, 2),
    ]
    assert summary["features"][2]["sample"] == "[['10500'], ['10501']]"
