import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageColor
from scipy.cluster import hierarchy
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA

from softedge_engine import InvalidInput, elbow, prepare, silhouette
from softedge_service.plots import plot_clusters, plot_dendrogram, plot_elbow, plot_silhouette
from softedge_service.plots.canvas import COLORS
from softedge_service.plots.plane import flatten

ROWS, LABELS = load_iris(return_X_y=True)
TREE = hierarchy.linkage(ROWS, "ward")
PLOTS = {
    "clusters": lambda **look: plot_clusters(prepare(ROWS), LABELS, **look),
    "dendrogram": partial(plot_dendrogram, TREE, k=3),
    "elbow": lambda **look: plot_elbow(elbow(ROWS, [1, 4]), **look),
    "silhouette": lambda **look: plot_silhouette(silhouette(ROWS, LABELS), LABELS, **look),
}


def texts(plot, *arguments, **keywords):
    svg = plot(*arguments, image_format="svg", **keywords)
    assert len(svg) < 1_000_000
    return [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def pixels_of(png, color):
    return (np.array(Image.open(io.BytesIO(png)).convert("RGB")) == ImageColor.getrgb(color)).all(axis=2).sum()


@pytest.mark.parametrize("name", PLOTS)
@pytest.mark.parametrize("size", [(300, 300), (1301, 707)])
def test_a_png_has_the_size_asked_for(name, size):
    assert Image.open(io.BytesIO(PLOTS[name](size=size, title="W" * 200))).size == size


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("clusters", {"150 rows in 3 clusters", "Principal component 1 (92% of variance)", "2 (50 rows)"}),
        ("dendrogram", {"Tree of 150 rows, cut into 3 clusters", "Merge height", "Cut at 9.35", "1 (64 rows)"}),
        ("elbow", {"Recommended: k = 2", "Elbow: k = 2", "Number of clusters, k"}),
        ("silhouette", {"Silhouettes of 150 rows in 3 clusters", "Mean: 0.503", "0 (0.79)"}),
    ],
)
def test_plots_are_titled_and_labelled(name, expected):
    assert expected <= set(texts(PLOTS[name]))


@pytest.mark.parametrize("text", ["<b>", "$x^$", "$a$", "_hidden", "日本 & \\frac"])
def test_users_text_stays_text(text):
    points, labels = prepare([[0, 0], [1, 1], [5, 5]]), [0, 0, 1]
    found = texts(plot_clusters, points, labels, names={0: text}, feature_names=[text, "y"], title=text)
    assert (found.count(text), f"{text} (2 rows)" in found) == (2, True)
    assert text in texts(plot_dendrogram, [[0, 1, 1, 2]], leaf_names=[text, "b"])
    assert f"{text} (0.00)" in texts(plot_silhouette, silhouette(points, labels), labels, names={1: text})


def test_characters_that_xml_forbids_become_spaces():
    assert "a b c" in texts(PLOTS["clusters"], title="a\x00b\ud800c")


def test_memberships_set_the_opacity():
    sure, torn = (PLOTS["clusters"](memberships=np.tile(row, (150, 1))) for row in ([1, 0, 0], [0.4, 0.3, 0.3]))
    assert pixels_of(sure, COLORS[1]) > 10 * pixels_of(torn, COLORS[1]) > 0


def test_a_far_outlier_neither_turns_the_axes_nor_shrinks_the_clusters():
    points, labels = prepare([*ROWS, [0, 1e12, 0, 0]]), [*LABELS, -1]
    found = texts(plot_clusters, points, labels, centers=ROWS[:3])
    assert {"151 rows in 3 clusters, with 1 outlier", "Principal component 1 (92% of variance)", "Centre"} <= set(found)
    assert "Outlier, further" in found
    assert pixels_of(plot_clusters(points, labels, memberships=np.ones((151, 1))), COLORS[1]) > 500


def test_components_equal_scikit_learns():
    rows = np.random.default_rng(0).normal(size=(300, 50)) / np.arange(1, 51)
    plane = flatten(rows, rows[:2], prepare(rows).space, np.ones(300, bool), None)
    np.testing.assert_allclose(plane.rows, PCA(2).fit_transform(rows), atol=1e-6)
    np.testing.assert_allclose(plane.centers, plane.rows[:2])


@pytest.mark.parametrize("rows", [[7], [7, 7, 7], [[1, 2]] * 2, [[1, 2, 3]], [[1e100, 0], [-1e100, 1e-300]]])
def test_degenerate_rows_are_drawn(rows):
    assert any("in 1 cluster" in text for text in texts(plot_clusters, prepare(rows), [0] * len(rows)))


@pytest.mark.parametrize("k", [40, 30_000])
def test_large_inputs_give_small_pictures(k):
    random = np.random.default_rng(0)
    rows, labels = random.normal(size=(60_000, 3)), random.integers(-1, k, 60_000)
    assert any("A sample of" in text for text in texts(plot_clusters, prepare(rows), labels))
    found = texts(plot_silhouette, silhouette(rows, labels, metric="cosine"), labels)
    assert any("largest clusters" in text for text in found) == (k > 40)


def test_a_deep_tree_is_truncated():
    found = texts(plot_dendrogram, hierarchy.linkage(np.arange(3000.0)[:, None] ** 2, "single"), k=2)
    assert {"The last 44 of 2,999 merges are drawn.", "(2,956)", "Cut at 5996"} <= set(found)


def test_leaves_are_scipys():
    leaves = hierarchy.dendrogram(TREE, 45, "lastp", no_plot=True)["ivl"]
    assert texts(plot_dendrogram, TREE)[:45] == leaves


@pytest.mark.parametrize(("cut", "count"), [({"k": 1}, 1), ({"k": 3}, 3), ({"height": 0}, 3), ({"height": 1e300}, 1)])
def test_a_cut_may_lie_anywhere(cut, count):
    found = texts(plot_dendrogram, [[0, 1, 2, 2], [2, 3, 1.8, 3]], **cut)
    assert any(f"cut into {count} cluster" in text for text in found)


@pytest.mark.parametrize(
    "plot",
    [
        partial(plot_dendrogram, []),
        partial(plot_dendrogram, [[0, 1, 1e308, 2]]),
        partial(plot_dendrogram, TREE, leaf_names=["a"]),
        partial(PLOTS["clusters"], centers=[[1, 2]]),
        partial(PLOTS["clusters"], memberships=[[1, 0]]),
    ],
)
def test_unusable_arguments_are_refused(plot):
    with pytest.raises(InvalidInput):
        plot()


def test_threads_draw_the_same_bytes():
    jobs = [("clusters", "png"), ("dendrogram", "svg")] * 3
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(lambda job: PLOTS[job[0]](image_format=job[1]), jobs))) == 2


def test_importing_the_plots_does_not_import_matplotlib():
    code = "import sys, softedge_service.plots; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_long_names_keep_the_ends_that_tell_them_apart():
    names = {label: f"Enterprise customers, tier {label}" for label in range(3)}
    assert {f"Enterprise…s, tier {label} (50 rows)" for label in range(3)} <= set(texts(PLOTS["clusters"], names=names))


def test_a_small_picture_draws_only_the_leaves_it_can_name():
    assert "The last 16 of 149 merges are drawn." in texts(PLOTS["dendrogram"], size=(300, 300))


def test_a_sweep_that_ends_too_soon_says_so():
    rows = np.repeat([0, 100, 200, 300, 400], 10) + np.linspace(0, 1, 50)
    assert "A wider k_range" in " ".join(texts(plot_elbow, elbow(rows, [3, 4])))


def test_an_axis_names_the_columns_behind_it():
    size, other, noise = np.random.default_rng(0).normal(size=(3, 200))
    points = prepare(np.column_stack([3 * size, -2.5 * size, other, 0.1 * noise]))
    found = texts(plot_clusters, points, np.zeros(200, int), feature_names=["spend", "age", "visits", "noise"])
    assert {"Rises with spend; falls with age", "Rises with visits"} <= set(found)
