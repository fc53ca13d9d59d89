import pytest

from sparkeval.experiment.config import load_config
from sparkeval.experiment.dataset import held_dataset


@pytest.fixture(scope="session")
def dataset_of():
    """A frame's dataset and its rows in pandas, in their order. The label is `y`; keywords go under [data]."""

    def make(frame, sections=None, **data):
        config = load_config({"data": {"source": "table", "label": "y", **data}, **(sections or {})})
        with held_dataset(frame, config) as dataset:
            return dataset, dataset.rows.frame.toArrow().to_pandas()

    return make
