"""The `softedge` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from softedge_service.loading import begin_loading

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

_FILES = "CSV, a workbook, Parquet, Feather, JSON or .npy, packed or not; or a built-in dataset."

Output = Annotated[
    Path | None, Option("-o", "--output", help="A .csv of each row's results, or a .json of everything; - prints CSV.")
]
KeepColumns = Annotated[bool, Option("--keep-columns", help="Put the file's own columns before the results in CSV.")]
IdColumn = Annotated[str | None, Option(help="The column that names the rows. Default: recognised.")]
TruthColumn = Annotated[str | None, Option(help="A column of true classes, to measure accuracy by.")]
Missing = Annotated[str | None, Option(help="For empty cells: similar, median, mean, drop or reject.")]
Header = Annotated[bool | None, Option(help="Whether the first row names the columns. Default: recognised.")]
SkipRows = Annotated[int | None, Option(help="How many lines stand above the table.")]
Sheet = Annotated[str | None, Option(help="The workbook's sheet, by name or by number from 1.")]
Encoding = Annotated[str | None, Option(help="The text's encoding, such as windows-1250.")]
Decimal = Annotated[str | None, Option(help="The decimal mark, . or ,")]
More = Annotated[
    list[str] | None,
    Option("--set", metavar="FIELD=VALUE", help="Any other request field, such as linkage=average or k_range=[2,9]."),
]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"softedge {version('softedge')}")
        raise typer.Exit


@app.callback()
def softedge(
    _: Annotated[bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")] = False,
) -> None:
    """Clustering, as a REST service or as a single command."""


@app.command()
def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on.")] = 8000,
    workers: Annotated[int | None, Option(min=1, help="Server processes. Default: SOFTEDGE_WORKERS, or 1.")] = None,
) -> None:
    """Start the service. SOFTEDGE_* environment variables hold its other settings."""
    from softedge_service.server import serve

    serve(host, port, workers)


@app.command()
def cluster(
    words: Annotated[
        list[str],
        Argument(
            metavar="[ALGORITHM] FILE",
            help=f"ALGORITHM is as in /cluster/NAME: auto (the default), dbkifcm, kmeans and so on. FILE: {_FILES}",
        ),
    ],
    k: Annotated[str | None, Option("-k", "--k", help="The number of clusters. Default: auto.")] = None,
    output: Output = None,
    keep_columns: KeepColumns = False,
    plot: Annotated[Path | None, Option(help="A .png or .svg of the clusters, or of the tree.")] = None,
    report: Annotated[Path | None, Option(help="A .html report, to read, print or send on.")] = None,
    column: Annotated[list[str] | None, Option(metavar="<str>", help="A column to use; repeat it for more.")] = None,
    exclude: Annotated[list[str] | None, Option(metavar="<str>", help="A column to leave out; repeat it.")] = None,
    describe: Annotated[
        list[str] | None, Option(metavar="<str>", help="A column to report but not to cluster by; repeat it.")
    ] = None,
    id_column: IdColumn = None,
    truth_column: TruthColumn = None,
    missing: Missing = None,
    scale: Annotated[str | None, Option(help="auto, none, standard, robust or minmax.")] = None,
    metric: Annotated[
        str | None, Option(help="euclidean, cosine, correlation or haversine; for trees also manhattan or precomputed.")
    ] = None,
    seed: Annotated[int | None, Option(help="Seeds every random choice. Default: 0.")] = None,
    stability: Annotated[
        bool, Option("--stability", help="Refit on resampled rows, to see how well clusters hold.")
    ] = False,
    save_as: Annotated[str | None, Option(help="Store the model in the service's data folder.")] = None,
    match_model: Annotated[str | None, Option(help="Number the clusters to agree with this stored model.")] = None,
    header: Header = None,
    skip_rows: SkipRows = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    more: More = None,
) -> None:
    """Cluster one file and summarise the result, with no server running."""
    from softedge_service.cli.cluster import algorithm_and_file, cluster_file
    from softedge_service.cli.files import field_value, request_fields

    options = {
        "k": k and field_value(k),
        "keep_columns": keep_columns or None,
        "columns": column,
        "exclude": exclude,
        "describe": describe,
        "id_column": id_column,
        "truth_column": truth_column,
        "missing": missing,
        "scale": scale,
        "metric": metric,
        "seed": seed,
        "stability": stability or None,
        "save_as": save_as,
        "match_model": match_model,
    }
    reading = {"header": header, "skip_rows": skip_rows, "sheet": sheet, "encoding": encoding, "decimal": decimal}
    cluster_file(*algorithm_and_file(words), request_fields(options | reading, more), output, plot, report)


@app.command()
def predict(
    model: Annotated[str, Argument(help="A name given to --save-as, `name@3`, or an exported model's .json file.")],
    file: Annotated[Path, Argument(help=_FILES)],
    output: Output = None,
    keep_columns: KeepColumns = False,
    id_column: IdColumn = None,
    truth_column: TruthColumn = None,
    missing: Missing = None,
    header: Header = None,
    skip_rows: SkipRows = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    more: More = None,
) -> None:
    """Assign one file's rows with a model, with no server running."""
    from softedge_service.cli.files import request_fields
    from softedge_service.cli.predict import predict_file

    options = {"keep_columns": keep_columns, "id_column": id_column, "truth_column": truth_column, "missing": missing}
    reading = {"header": header, "skip_rows": skip_rows, "sheet": sheet, "encoding": encoding, "decimal": decimal}
    predict_file(model, file, request_fields(options | reading, more), output)


def main() -> None:
    begin_loading()
    try:
        app()
    except Exception as error:
        from softedge_service.cli.failures import explanation

        if (message := explanation(error)) is None:
            raise
        sys.exit(f"Error: {message}")
