"""The `softedge` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from softedge_service.loading import begin_loading

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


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
            help="The algorithm is as in /cluster/NAME: dbkifcm, kmeans, agglomerative and so on. Default: auto. "
            "The file is CSV, TSV, xlsx, Parquet, JSON, JSON Lines or .npy; or a built-in dataset.",
        ),
    ],
    k: Annotated[str | None, Option("-k", "--k", help="The number of clusters. Default: auto.")] = None,
    output: Annotated[
        Path | None,
        Option("-o", "--output", help="A .csv of each row's results, or a .json of everything; - prints CSV."),
    ] = None,
    plot: Annotated[Path | None, Option(help="A .png or .svg of the clusters, or of the tree.")] = None,
    report: Annotated[Path | None, Option(help="A .html report, to read, print or send on.")] = None,
    column: Annotated[list[str] | None, Option(metavar="<str>", help="A column to use; repeat it for more.")] = None,
    id_column: Annotated[str | None, Option(help="The column that names the rows. Default: recognised.")] = None,
    truth_column: Annotated[str | None, Option(help="A column of true classes, to measure accuracy by.")] = None,
    missing: Annotated[str | None, Option(help="For empty cells: median, mean, drop or reject.")] = None,
    scale: Annotated[str | None, Option(help="none, standard, robust or minmax.")] = None,
    metric: Annotated[str | None, Option(help="euclidean or cosine; for trees also manhattan or precomputed.")] = None,
    seed: Annotated[int | None, Option(help="Seeds every random choice. Default: 0.")] = None,
    stability: Annotated[
        bool, Option("--stability", help="Refit on resampled rows, to see how well clusters hold.")
    ] = False,
    save_as: Annotated[str | None, Option(help="Store the model in the service's data folder.")] = None,
    match_model: Annotated[str | None, Option(help="Number the clusters to agree with this stored model.")] = None,
    more: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="FIELD=VALUE", help="Any other request field, such as linkage=average or k_range=[2,9]."
        ),
    ] = None,
) -> None:
    """Cluster one file and summarise the result, with no server running."""
    from softedge_service.cli.cluster import algorithm_and_file, cluster_file, field_value, named_fields

    options = {
        "k": k and field_value(k),
        "columns": column or None,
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
    fields = {name: value for name, value in options.items() if value is not None} | named_fields(more or [])
    cluster_file(*algorithm_and_file(words), fields, output, plot, report)


def main() -> None:
    begin_loading()
    try:
        app()
    except Exception as error:
        from softedge_service.cli.failures import explanation

        if (message := explanation(error)) is None:
            raise
        sys.exit(f"Error: {message}")
