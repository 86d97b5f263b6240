import copy
import json
from functools import reduce
from operator import getitem

import numpy as np
import pytest

import softedge_engine as engine
from softedge_service import tables
from softedge_service.errors import InvalidInput
from softedge_service.schemas.base import to_json
from softedge_service.schemas.model import ModelDocument, read_model
from tests.service.operations.samples import groups

ROWS = groups()[0]
GIVEN = {"outlier_rule": {"radius": 2.0}}


def exported(algorithm, **options):
    fit = engine.CENTER_FITS[algorithm](ROWS, 3, **options)
    return json.loads(to_json(ModelDocument.of(fit, tables.fit_encoding(ROWS).encoding)))


def edited(document, path, value):
    document = copy.deepcopy(document)
    reduce(getitem, path[:-1], document)[path[-1]] = value
    return json.dumps(document).encode()


def edits(part, path=()):
    """Each part of a document, with values that could upset a kernel. Of a list, the first and last item."""
    if isinstance(part, dict | list):
        for key in part if isinstance(part, dict) else {0, len(part) - 1} if part else ():
            yield from edits(part[key], (*path, key))
    if isinstance(part, list):
        values = [part[:-1], part + part[-1:], part[::-1], None]
    elif isinstance(part, int | float):
        values = [not part] if isinstance(part, bool) else [0, -1, 1e-320, 1e-300, 1e308, 999, 10**30, float("nan")]
    else:
        values = [None, "kmeans", "float32", "cosine"]
    yield from ((path, value) for value in values if path)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("algorithm", "options"), [("kmedians", {}), ("dofcm", GIVEN), ("dbkifcm", GIVEN), ("dbkifcm", {})]
)
def test_an_edited_model_is_refused_or_gives_labels_in_range(algorithm, options):
    document, accepted = exported(algorithm, **options), 0
    for path, value in edits(document):
        try:
            model = read_model(edited(document, path, value))
            labels = engine.predict(model.for_engine, ROWS).labels
        except InvalidInput:
            continue
        accepted += 1
        assert np.isin(labels, range(-1, len(model.centers))).all(), (path, value)
        to_json(model)
    assert accepted


@pytest.mark.parametrize(
    ("path", "value", "field"),
    [
        (("kind",), "tree", "kind"),
        (("version",), 3, "version"),
        (("version",), True, "version"),
        (("centers", 0, 0), 123, "centers"),
        (("scaled_centers",), [[1, 2, 3]] * 3, "scaled_centers"),
        (("space", "spread", 0), 0, "space.spread"),
        (("space", "offset"), [0], "space"),
        (("encoding", "width"), 10**12, "space"),
        (("fuzziness",), None, "algorithm"),
        (("outlier_filter",), None, "algorithm"),
        (("fuzziness", "fuzzifier"), 1, "fuzziness.fuzzifier"),
        (("outlier_filter", "edges", -1), 10**6, "outlier_filter.edges"),
        (("outlier_filter", "edges", 1), 10**6, "outlier_filter.edges"),
        (("outlier_filter", "anchors"), [[1]], "outlier_filter.anchors"),
        (("outlier_filter", "radii"), [1] * 50, "outlier_filter.radii"),
        (("outlier_filter", "min_neighbors"), 10**9, "outlier_filter.min_neighbors"),
        (("outlier_filter", "min_neighbors"), None, "outlier_filter"),
        (("outlier_filter", "means"), [[1]], "outlier_filter.means"),
        (("outlier_filter", "shares", 0), 5, "outlier_filter.shares"),
        (("outlier_filter", "variances"), [1], "outlier_filter.variances"),
        (("outlier_filter", "mass"), 0, "outlier_filter.mass"),
        (("outlier_filter", "groups"), [{"center": [1], "radius": 1}], "outlier_filter.groups"),
    ],
)
def test_the_faulty_part_is_named(path, value, field):
    options = GIVEN if {"edges", "anchors", "radii", "min_neighbors"} & set(path) else {}
    with pytest.raises(InvalidInput) as refusal:
        read_model(edited(exported("dbkifcm", **options), path, value))
    assert refusal.value.field == field
