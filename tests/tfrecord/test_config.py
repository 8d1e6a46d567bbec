import json

import numpy as np
import pytest

import torchkg_data as tkd


def fixed(**settings):
    base = {"is_use": 1, "feature_length": "fixed_length", "data_type": "int64", "shape": [-1, 2]}
    return base | settings


def test_a_real_config_reads_alike_from_a_file_a_windows_file_and_a_dict(data, tmp_path):
    path = data / "tfrecord/relevance_features.json"
    schema = tkd.get_feature_description(path)
    assert schema.groups["context"] == ["item_code", "query"]
    assert [len(names) for names in schema.groups.values()] == [3, 2, 6]
    assert schema["query"] == tkd.FixedLenFeature((1,), "string", b"")
    assert schema["title_input_ids"] == tkd.FixedLenFeature((30,), "int64", 0, pad=True)
    text = path.read_text("utf-8")
    (tmp_path / "windows.json").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert schema == tkd.get_feature_description(tmp_path / "windows.json")
    assert schema == tkd.get_feature_description(json.loads(text))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "settings",
    [
        *(fixed(is_use=value) for value in ("1", 1.0, "1.0", " 1", True, "TRUE", "yes")),
        *(fixed(shape=shape) for shape in ([-1.0, 2.0], ["-1", "2"], [-1, "2.0"], 2.0)),
        fixed(data_type="INT64", feature_length="Fixed-Length "),
        {key.upper(): value for key, value in fixed().items()},
        {"isUse": 1, "featureLength": "fixedLength", "Data Type": "int64", "Shape": [-1, 2]},
        fixed(comment="a note", description="another"),
    ],
)
@pytest.mark.parametrize("group", ["label", "LABEL", "Label "])
def test_other_spellings_give_the_same_schema(group, settings):
    schema = tkd.get_feature_description({group: {"Name": settings, "off": fixed(is_use="0")}})
    assert dict(schema) == {"Name": tkd.FixedLenFeature([2], "int64")}
    assert schema.groups["label"] == ["Name"]


def test_a_default_in_quotes_keeps_every_digit():
    given = {"a": fixed(default_value=f"{2**60 + 1}.0")}
    assert tkd.get_feature_description({"label": given})["a"].default_value == 2**60 + 1


@pytest.mark.parametrize("value", ["maybe", None, "", 2, float("nan")])
def test_an_is_use_that_is_neither_yes_nor_no_is_refused(value):
    with pytest.raises(tkd.DataError, match=r"'a' in 'label'.*Set is_use to 1 or 0"):
        tkd.get_feature_description({"label": {"a": fixed(is_use=value)}})


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        *((key, "default_value") for key in ("defualt_value", "default_values", "default")),
        *((key, "vocabulary") for key in ("vocabluary", "vocab", "vocabulary_file")),
        *((key, "hash_buckets") for key in ("hash_bucket", "hash_bucket_size")),
        ("preproces", "preprocess"),
    ],
)
def test_a_misspelt_setting_is_refused_unless_the_setting_is_given_too(key, meant):
    settings = fixed(data_type="string", **{key: 7})
    with pytest.raises(tkd.DataError, match=f"{key!r} is no setting. Did you mean {meant!r}"):
        tkd.get_feature_description({"label": {"a": settings}})
    given = {"a": settings | {meant: None}, "unused": settings | {"is_use": 0}}
    schema = tkd.get_feature_description({"label": given})
    assert dict(schema) == {"a": tkd.FixedLenFeature([2], "string")}


def test_notes_are_not_taken_for_misspelt_settings():
    keys = "vocabulary_size default_value_note feature_type data_source share cat cost name dtype"
    notes = dict.fromkeys(keys.split(), 1)
    given = {"a": fixed(data_type="string", **notes), "b": fixed(vocab="bert", preprocess="none")}
    assert list(tkd.get_feature_description({"label": given})) == ["a", "b"]


def test_pad_sequence_may_be_one_of_a_list_of_steps():
    given = {"a": fixed(preprocess=["lower", "pad_sequence"], default_value=0)}
    schema = tkd.get_feature_description({"label": given | {"b": fixed(preprocess=["lower"])}})
    assert (schema["a"].pad, schema["b"].pad) == (True, False)


def test_a_deeply_nested_default_is_refused():
    value = 1
    for depth in range(1, 5000):
        value = [value]
        if depth in (33, 65, 4999):
            for default in (value, [1, value]):
                with pytest.raises(ValueError, match="default_value"):
                    tkd.FixedLenFeature([len(default)], "int64", default)
                with pytest.raises(tkd.DataError, match=r"'a' in 'label'.*default_value"):
                    tkd.get_feature_description({"label": {"a": fixed(default_value=default)}})


@pytest.mark.parametrize("group", ["label", "context", "feature"])
@pytest.mark.parametrize(
    ("dtype", "given", "default"),
    [
        ("int64", 2.0, 2),
        ("int64", "7", 7),
        ("float32", 1, 1.0),
        ("string", 0, b"0"),
        ("string", np.int64(1), b"1"),
        ("string", bytearray(b"ab"), b"ab"),
    ],
)
def test_every_type_works_in_every_group(group, dtype, given, default):
    features = {
        "a": fixed(data_type=dtype, default_value=given),
        "b": fixed(data_type=f"{dtype}_list", feature_length="var_length"),
        "unused": fixed(is_use=0, data_type="nonsense"),
    }
    schema = tkd.get_feature_description({group: features, "version": 3})
    assert dict(schema) == {
        "a": tkd.FixedLenFeature([2], dtype, default),
        "b": tkd.VarLenFeature(dtype),
    }
    assert type(schema["a"].default_value) is type(default)
    assert schema.groups[group] == ["a", "b"]


@pytest.mark.parametrize(
    "settings",
    [
        {"data_type": "int32"},
        {"data_type": "int64_list"},
        {"feature_length": "var_length"},
        {"feature_length": None},
        *(
            {"shape": shape}
            for shape in (None, [2], [4, 2], [-1, 0], [-1, -1], [-1, 1.5], [-1, 2**30])
        ),
        *({"default_value": value} for value in ("x", 0.5, 2**63, [1, 2, 3], {})),
        {"data_type": "float32", "default_value": 1e39},
        {"preprocess": "pad_sequence"},
        {"Shape": [-1, 3]},
        {"shape": [-1, *[1] * 70]},
        {"preprocess": "pad_sequnce", "default_value": 0},
        {"preprocess": "pad_sequence", "default_value": 0, "cut": "maybe"},
        {"preprocess": "pad_sequence", "data_type": "int64_list", "feature_length": "var_length"},
        {"vocabulary": ["a"]},
        {"hash_buckets": 7},
    ],
)
def test_a_bad_setting_names_its_feature(settings):
    with pytest.raises(tkd.DataError, match="feature 'price' in 'label'"):
        tkd.get_feature_description({"label": {"price": fixed(**settings)}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps({"label": {"a": fixed()}, "feature": {"a": fixed()}}), "'a' .* 'label' too"),
        (json.dumps({"features": {"a": fixed()}}), "'features' is none of the groups"),
        ('{"label": {"a": {}, "a": {}}}', "'a' is given twice"),
        ('{\n"label": {},\n}', "line [23]: this is not JSON"),
        ("[]", "must be an object"),
        ("[" * 100_000, "recursion"),
    ],
    ids=["two groups", "misspelt group", "repeated key", "trailing comma", "list", "deep"],
)
def test_a_bad_config_is_explained(text, message, tmp_path):
    (tmp_path / "config.json").write_text(text)
    with pytest.raises(tkd.DataError, match=rf"config\.json.*{message}"):
        tkd.get_feature_description(tmp_path / "config.json")
