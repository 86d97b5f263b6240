"""`scale: "auto"` beside `standard` on public tables as published: the ARI of k-means at the true k.

Run it with `python -m benchmarks.quality.tables FOLDER`, where FOLDER is the `csv` folder of Rdatasets, collected by
V. Arel-Bundock. The classes are those of each table's authors.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score

import softedge_engine as engine
from softedge_service.tables import Table, fit_encoding

_TABLES_AND_CLASSES = """
MASS/fgl:type MASS/Pima.te:type MASS/birthwt:low MASS/Melanoma:status MASS/survey:Sex ISLR/Auto:origin
ISLR/Default:default ISLR/Hitters:League ISLR/OJ:Purchase ISLR/Wage:jobclass ggplot2/msleep:vore ggplot2/mpg:class
ggplot2/midwest:inmetro datasets/mtcars:cyl modeldata/credit_data:Status modeldata/attrition:Attrition
modeldata/mlc_churn:churn modeldata/scat:Species modeldata/hpc_data:class modeldata/Sacramento:type
modeldata/leaf_id_flavia:species carData/UN:group carData/Salaries:rank carData/Davis:sex carData/Chile:vote
carData/Duncan:type Stat2Data/Hawks:Species Stat2Data/BlueJays:KnownSex openintro/bdims:sex openintro/email:spam
openintro/possum:pop openintro/starbucks:type openintro/fastfood:restaurant DAAG/spam7:yesno DAAG/leafshape:arch
cluster/flower:V1 psych/bfi:gender dslabs/gapminder:continent survival/pbc:status AER/CreditCard:card
openintro/cars93:type mosaicData/KidsFeet:sex heplots/Skulls:epoch MASS/UScereal:mfr
"""
_CLEAR_GAP = 0.02


def agreement(frame: pl.DataFrame, truth: str, scale: str) -> float:
    encoded = fit_encoding(Table(frame), truth_column=truth, scale=scale)
    space = {"scaled_columns": encoded.encoding.scaled_columns, "column_weights": encoded.encoding.column_weights}
    # The encoding has taken the logarithms.
    fit = engine.kmeans(encoded.matrix, frame[truth].n_unique(), scale="standard", **space)
    return float(adjusted_rand_score(frame[truth], fit.labels))


def main(folder: Path) -> None:
    scores = []
    print("| Table | auto | standard |\n|---|---|---|")
    for name, truth in (entry.split(":") for entry in _TABLES_AND_CLASSES.split()):
        frame = pl.read_csv(folder / f"{name}.csv", infer_schema=False).drop_nulls(truth)
        scores.append([agreement(frame, truth, scale) for scale in ("auto", "standard")])
        print(f"| {name} | {scores[-1][0]:.2f} | {scores[-1][1]:.2f} |")
    auto, standard = np.transpose(scores)
    print(f"| Mean of {len(scores)} | {auto.mean():.3f} | {standard.mean():.3f} |")
    print(f"| Ahead by over {_CLEAR_GAP} | {sum(auto > standard + _CLEAR_GAP)} | {sum(standard > auto + _CLEAR_GAP)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
