import gzip
import struct
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits

from sparkeval.api.studies import run_studies
from sparkeval.errors import InputError
from sparkeval.experiment.config import load_config
from sparkeval.studies.preparing import MNIST_FILES

CONFIGS = Path(__file__).parents[2] / "conf" / "studies"


def test_there_are_five_valid_studies():
    names = sorted(load_config(path).name for path in CONFIGS.glob("*.toml"))
    assert names == ["airfoil", "mnist", "raisin", "shipping", "wdbc"]


def test_raisin_has_every_tree_and_forest_on_every_feature_set():
    models = load_config(CONFIGS / "raisin.toml").models.values()
    variants = {(m.params.get("maxDepth"), m.params["impurity"], m.features.pca, m.features.select) for m in models}
    assert len(variants) == len(models) == 3 * 2 * 3


@pytest.mark.parametrize("study", ["shipping", "airfoil"])
def test_the_ensemble_studies_have_nine_base_models_and_both_levels(study):
    models = load_config(CONFIGS / f"{study}.toml").models
    assert list(Counter(model.kind for model in models.values() if not model.inputs).values()) == [1] * 9
    assert len(models["level_1"].inputs) == 6
    assert models["level_2"].inputs == ["level_1", "forest", "qda"]


@pytest.mark.parametrize(
    ("configs", "only", "message"),
    [
        (CONFIGS, None, r"lacks 'airfoil_self_noise\.dat', .*'mnist/t10k-labels"),
        (CONFIGS, ["wdbc"], r"lacks 'wdbc\.data'\. "),
        (CONFIGS, ["raisins"], "Did you mean 'raisin'"),
        (CONFIGS / "nowhere", None, "no configs in"),
    ],
)
def test_what_is_missing_is_named_before_anything_runs(tmp_path, configs, only, message):
    with pytest.raises(InputError, match=message):
        run_studies(tmp_path, configs, tmp_path / "lake", only)
    assert not (tmp_path / "lake").exists()


@pytest.mark.slow
def test_wdbc_lands_within_the_reference_range(spark, public_data, tmp_path):
    (result,) = run_studies(public_data / "studies", CONFIGS, tmp_path, ["wdbc"])
    test = result.to_pandas("predictions").query("split == 'test'")
    accuracy = ((test["probability"] >= 0.5) == (test["label"] == "B")).groupby(test["model"]).mean()
    assert sorted(accuracy.index) == ["elastic_net", "lasso", "ridge"]
    assert accuracy["ridge"] >= 0.956
    assert result.value("precision", "ridge", "cv") >= 0.99


@pytest.mark.slow
def test_the_mnist_study_converts_idx_files_and_shows_mistakes_as_images(spark, tmp_path):
    digits = load_digits()
    (tmp_path / "mnist").mkdir()
    for pair, rows in zip(MNIST_FILES, (slice(1500), slice(1500, None)), strict=True):
        for name, array in zip(pair, (digits.images[rows], digits.target[rows]), strict=True):
            header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
            (tmp_path / name).write_bytes(gzip.compress(header + array.astype(np.uint8).tobytes()))

    (result,) = run_studies(tmp_path, CONFIGS, tmp_path / "lake", ["mnist"])

    assert result.value("rows", split="train") + result.value("rows") == len(digits.target)
    assert result.value("roc_auc") > 0.98
    for example in result.to_pandas("examples").itertuples():
        assert list(example.image) == list(digits.data[int(example.row_id)])
    assert 'alt="Plot: False ' in Path(result.report_path).read_text("utf-8")
