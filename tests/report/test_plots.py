from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread
from sklearn import metrics

from sparkeval.errors import InputError
from sparkeval.report import plots

PLOTS = [getattr(plots, name) for name in plots.__all__ if name not in ("save", "NothingToPlot")]


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_the_roc_curve_encloses_the_auc_and_marks_the_threshold(evaluation_tables, scored, ax):
    y, p = scored
    plots.roc(evaluation_tables, ax)
    curve, mark = ax.lines[:2]
    assert metrics.auc(*curve.get_data()) == pytest.approx(metrics.roc_auc_score(y, p))
    assert mark.get_xydata()[0] == pytest.approx([np.mean(p[~y] >= 0.5), np.mean(p[y] >= 0.5)])


def test_the_drawn_precision_steps_enclose_average_precision(evaluation_tables, scored, ax):
    plots.precision_recall(evaluation_tables, ax)
    recall, precision = ax.lines[0].get_path().vertices.T
    assert np.trapezoid(precision, recall) == pytest.approx(metrics.average_precision_score(*scored))


def test_score_distributions_are_the_histograms_of_the_scores(evaluation_tables, scored, ax):
    y, p = scored
    plots.score_distribution(evaluation_tables, ax)
    for bars, scores in zip(ax.patches, (p[y], p[~y]), strict=True):
        shares, edges, _ = bars.get_data()
        assert shares == pytest.approx(np.histogram(scores, edges)[0] / len(scores))


def test_the_confusion_matrix_has_actual_classes_down_and_the_positive_first(evaluation_tables, scored, ax):
    y, p = scored
    plots.confusion(evaluation_tables, ax)
    expected = metrics.confusion_matrix(y, p >= 0.5, labels=[True, False], normalize="true")
    np.testing.assert_allclose(ax.images[0].get_array(), expected)


def test_shortened_names_stay_distinct(hard_tables, ax):
    plots.importances(hard_tables, ax)
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert len(set(names)) == len(names) == 12
    assert max(map(len, names)) < 30


@pytest.mark.parametrize("plot", PLOTS)
def test_a_plot_without_its_rows_says_so(plot, ax):
    with pytest.raises(plots.NothingToPlot, match="has no rows"):
        plot({}, ax)


def test_a_plot_saves_as_png_or_svg(run_tables, tmp_path):
    plots.save(plots.roc, run_tables, tmp_path / "roc.png", size=(4, 3))
    plots.save(plots.roc, run_tables, tmp_path / "roc.svg", model="pair")
    assert imread(tmp_path / "roc.png").shape[:2] == (600, 800)
    assert set(ElementTree.parse(tmp_path / "roc.svg").getroot().itertext()) & {"pair", "logistic"} == {"pair"}
    with pytest.raises(InputError, match=r"\.png or \.svg"):
        plots.save(plots.roc, run_tables, tmp_path / "roc.txt")
