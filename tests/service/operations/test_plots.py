import io
from xml.etree import ElementTree

import pytest
from PIL import Image

from softedge_service.operations import OPERATIONS
from tests.service.operations.samples import customers

PLOTS = [operation for operation in OPERATIONS if operation.tag == "plot"]


def texts(response):
    assert response.headers["content-type"] == "image/svg+xml", response.text
    return " ".join(ElementTree.fromstring(response.content).itertext())


@pytest.mark.parametrize("operation", PLOTS, ids=lambda operation: operation.name)
def test_png_by_default_and_svg_when_asked(api, operation):
    body = next(iter(operation.examples.values())) | {"title": "My <own> $title^$", "size": [500, 400]}
    picture = Image.open(io.BytesIO(api.send(operation.path, **body).content))
    assert (picture.format, picture.size) == ("PNG", (500, 400))
    assert body["title"] in texts(api.send(operation.path, accept="image/svg+xml", **body))


@pytest.mark.parametrize("path", ["/plot/clusters", "/plot/silhouette"])
def test_labels_stay_text(api, path):
    drawn = texts(api.send(path, accept="image/svg+xml", data=[0, 1, 10, 11], labels=["<b>", "<b>", "$x^$", "$x^$"]))
    assert "<b>" in drawn
    assert "$x^$" in drawn


def test_a_model_labels_the_rows_and_a_table_names_the_axes(api):
    records, _ = customers()
    api("/cluster/kmeans", data=records, k=3, columns=["age", "spend"], save_as="drawn")
    drawn = texts(api.send("/plot/clusters", accept="image/svg+xml", data=records, model="drawn"))
    assert "age" in drawn
    assert "spend" in drawn


def test_a_null_label_is_no_outlier(api):
    def drawn(last):
        return texts(
            api.send("/plot/clusters", accept="image/svg+xml", data=[0, 1, 9, 10, 5], labels=[0, 0, 1, 1, last])
        )

    assert "outlier" in drawn(-1).lower()
    assert "outlier" not in drawn(None).lower()


def test_ids_name_the_leaves(api):
    body = {"linkage_matrix": [[0, 1, 1, 2]], "ids": ["first", "second"]}
    assert "second" in texts(api.send("/plot/dendrogram", accept="image/svg+xml", **body))
    assert api.refused("/plot/dendrogram", **body | {"ids": ["first"]})["field"] == "ids"
