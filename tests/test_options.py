"""The options that datasets, collators and datamodules share, each of which is stated once."""

import inspect
import json
import runpy

import griffe
import pytest
from jsonargparse import ArgumentParser

import torchkg_data as tkd
from tests.conftest import ROOT

TAKERS = [name for name in tkd.__all__ if name.endswith("Dataset")]
TAKERS += ["DependencyCollator", "PairCollator"]
CONTRACT = {"shuffle": True, "seed": 0, "drop_last": False, "mark_repeats": False}
CONTRACT |= {"rank": None, "world_size": None}
OWN_DEFAULTS = {
    "LinkPredictionDataset": {"shuffle": False, "mark_repeats": True},
    "TFRecordDataset": {"shuffle": False},
}
KG = tkd.KnowledgeGraph([[0, 0, 1], [1, 0, 2]])


def keywords(name):
    parameters = inspect.signature(getattr(tkd, name)).parameters.values()
    return {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}


def parser_of(module):
    parser = ArgumentParser(exit_on_error=False)
    parser.add_class_arguments(getattr(tkd, module), "data")
    return parser


@pytest.mark.parametrize("name", TAKERS)
def test_a_misspelt_option_is_named_before_any_work(name):
    with pytest.raises(TypeError, match=rf"^{name}.* unexpected keyword argument 'sede'"):
        getattr(tkd, name)(None, None, sede=1)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("CrossSamplingDataset", {"neg_rel": 1}),
        ("SharedSamplingDataset", {"layout": "flat", "chunk_size": 1}),
        ("SubgraphDataset", {"compact": False, "fanouts": [1]}),
        ("OneToManyDataset", {"threads": 1}),
    ],
)
def test_a_dataset_refuses_the_options_of_its_relatives(name, options):
    with pytest.raises(TypeError, match=f"unexpected keyword argument '{next(iter(options))}'"):
        getattr(tkd, name)(KG, 1, **options)


@pytest.mark.parametrize("name", [name for name in TAKERS if name.endswith("Dataset")])
def test_a_signature_shows_the_contract_with_the_datasets_own_defaults(name):
    assert keywords(name).items() >= (CONTRACT | OWN_DEFAULTS.get(name, {})).items()


@pytest.mark.parametrize(
    ("module", "parts"),
    [
        ("KGDataModule", [f"{kind}SamplingDataset" for kind in ("Normal", "Cross", "Shared")]),
        ("KGDataModule", ["OneToManyDataset", "SubgraphDataset"]),
        ("PairDataModule", ["PairDataset", "PairCollator"]),
        ("TreebankDataModule", ["DependencyDataset", "DependencyCollator"]),
        ("TFRecordDataModule", ["TFRecordDataset"]),
    ],
)
def test_the_command_line_has_a_flag_for_each_option(module, parts):
    text = parser_of(module).format_help()
    for option in {option for part in parts for option in keywords(part)} - {"split"}:
        assert f"--data.{option} " in text


@pytest.mark.parametrize(
    ("module", "flags"),
    [
        ("KGDataModule", {"seed": 3, "filter_by": ["valid"], "pools": "type", "hide": None}),
        ("PairDataModule", {"separators": [[9], [9]], "keys": ["a"], "labels": ["no", "yes"]}),
        ("PairDataModule", {"seq_mask": [1, 0], "labels": {"no": 0}, "truncation": "second"}),
        ("TreebankDataModule", {"unknown_tag": {"upos": "X"}, "punct_mask": True}),
        ("TFRecordDataModule", {"list_size": 4, "sequence_schema": "steps.json", "raw": False}),
    ],
)
def test_the_flags_give_values_of_the_options_types(module, flags):
    needed = {
        "KGDataModule": {"graph_or_path": "graph"},
        "TFRecordDataModule": {"train": "train", "schema": "schema.json"},
    }.get(module, {"train": "train", "tokenizer": "name"})
    given = needed | flags | {"batch_size": 2}
    spelt = {k: v if isinstance(v, str) else json.dumps(v) for k, v in given.items()}
    parsed = parser_of(module).parse_args([f"--data.{k}={v}" for k, v in spelt.items()])
    assert {name: parsed.data[name] for name in given} == given
    assert "shuffle" not in parsed.data


@pytest.mark.slow
def test_the_reference_explains_an_unpacked_option_once_and_then_links_to_it(tmp_path, monkeypatch):
    (tmp_path / "shelves.py").write_text('''
from typing import TypedDict
from typing_extensions import Unpack

class Options(TypedDict, total=False):
    """Options.

    Attributes:
        width: The width in metres.
    """
    width: int

class Shelf:
    """A shelf."""
    @classmethod
    def load(cls, path, **options: Unpack[Options]):
        """Load a shelf."""

def build(**options: Unpack[Options]):
    """Build a shelf."""
''')
    monkeypatch.syspath_prepend(tmp_path)
    module, explained = (
        griffe.load("shelves", search_paths=[tmp_path], docstring_parser="google"),
        {},
    )
    render = runpy.run_path(str(ROOT / "docs/make_api.py"))["_rendered"]
    first, second = (render(module[name], explained) for name in ("Shelf", "build"))
    assert "**width** (`int`) – The width in metres." in first
    assert "**width** – As in [`Shelf.load`](#shelf)." in second
