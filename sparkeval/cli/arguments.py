"""The commands and their flags. Nothing slow is imported here, so that `--help` is fast."""

from argparse import ArgumentParser, BooleanOptionalAction
from dataclasses import fields
from typing import Any

from sparkeval.sources.options import ReadOptions

SOURCE = "a lake dataset, a Delta path, a catalog table, or a file, folder or glob"
EXIT_CODES = "Exit codes: 0 done, 1 a check failed, 2 bad input or config, 3 anything else."


def parser() -> ArgumentParser:
    about = "Train and evaluate classifiers on Spark over a Delta lake, with exact metrics at any size."
    top = ArgumentParser(prog="sparkeval", description=about, epilog=EXIT_CODES)
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, prints: bool = True) -> ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        sub.add_argument("--lake", metavar="PATH", help="a folder or its URL (default: $SPARKEVAL_LAKE, ./lake)")
        if name != "register":
            sub.add_argument("--database", metavar="NAME", help="the catalog database that shows the lake's tables")
        if name in ("run", "evaluate"):
            sub.add_argument("--mlflow", action="store_true", help="also log the run to MLflow")
        if prints:
            sub.add_argument("--format", choices=("table", "csv", "json"), default="table", help="how to print")
        return sub

    demo = command("demo", "train and evaluate five models on the Wisconsin breast cancer data, or watch a stream")
    demo.add_argument("what", nargs="?", choices=("run", "monitor"), default="run", help="default: %(default)s")

    ingest = command("ingest", "copy a file or a table into the lake")
    ingest.add_argument("--table", required=True, metavar="NAME", help="the dataset to write")
    _add_mode_flags(ingest)
    _add_source_flags(ingest)

    run = command("run", "train, cross-validate and evaluate the models of a config")
    run.add_argument("config", metavar="CONFIG.toml")
    _add_run_id_flags(run)

    evaluate = command("evaluate", "evaluate existing scores, predicted labels or saved models")
    _add_evaluation_flags(evaluate)
    _add_threshold_flags(evaluate)
    _add_run_id_flags(evaluate)
    _add_source_flags(evaluate)

    predict = command("predict", "score new rows with a saved model", prints=False)
    predict.add_argument("--run", required=True, metavar="ID")
    predict.add_argument("--model", metavar="NAME", help="default: the run's best")
    predict.add_argument("--into", required=True, metavar="TABLE", help="the dataset to write")
    _add_mode_flags(predict)
    _add_source_flags(predict)

    monitor = command("monitor", "bring a deployed model's metrics, drift and alerts up to date")
    monitor.add_argument("config", metavar="CONFIG.toml")
    monitor.add_argument(
        "--rebuild", action="store_true", help="compute every window again, not only those that changed"
    )

    report = command("report", "write a run's or a monitor's HTML page again", prints=False)
    report.add_argument("run", nargs="?", metavar="RUN", help="default: the latest")
    report.add_argument("--output", metavar="FILE", help="default: reports/RUN.html in the lake")

    mlflow = command("mlflow", "log a finished run to MLflow", prints=False)
    mlflow.add_argument("run", nargs="?", metavar="RUN", help="default: the latest")

    command("runs", "list the finished runs and the monitors")

    sql = command("sql", "query results and datasets with Spark SQL")
    sql.add_argument("query", nargs="?", help="default: statements from stdin, each ending in a semicolon")

    studies = command("studies", "reproduce the three published studies")
    studies.add_argument("folder", help="where the published data files are")
    studies.add_argument("--configs", default="conf/studies", metavar="FOLDER", help="default: %(default)s")
    studies.add_argument("--only", action="append", metavar="NAME", help="run only this study; repeat for more")

    command("delete", "remove runs or monitors, with their models and reports", prints=False).add_argument(
        "runs", nargs="+"
    )
    command("compact", "merge small files and clear what killed jobs left", prints=False)
    command("register", "add the lake's tables to the session's catalog", prints=False).add_argument("database")
    return top


def _add_evaluation_flags(command: ArgumentParser) -> None:
    add = command.add_argument
    many: dict[str, Any] = {"action": "append", "default": []}
    add("--label", metavar="COL", help="the true class (default: that of the saved models)")
    add("--score", action="extend", nargs="+", default=[], metavar="COL", help="a model's scores; repeat for more")
    add(
        "--model", **many, dest="models", metavar="RUN[:MODEL]", help="a saved model, at its threshold; repeat for more"
    )
    add("--predicted", **many, metavar="COL", help="a column of predicted labels, in place of scores")
    add("--positive", metavar="V", help="the label that a high score means (default: 1 or true)")
    add("--class", **many, dest="classes", metavar="V[=COL]", help="multiclass: a label's column, or a vector's order")
    add("--weight", metavar="COL")
    add("--group", metavar="COL", help="rows with the same value, such as one customer's, are not independent")
    add("--by", **many, metavar="COL[,COL]", help="slice by a column, crossed columns or an SQL expression")
    add("--fair", **many, metavar="COL[=VALUE]", help="compare the column's groups with this one, or with the largest")
    add("--discover", **many, nargs="?", metavar="COL", help="search this column for weak spots, or with none, all")
    add("--baseline", metavar="NAME", help="test the other models against this one, which checks do not apply to")
    add("--check", **many, metavar="RULE", help="such as 'roc_auc.lower >= 0.9'; a failure exits 1")
    add("--metric", **many, metavar="NAME", help="one more metric, such as f2 or 'profit = 5 * tp - fp'")
    add("--margins", action="store_true", help="the scores are log-odds")
    add("--one-vs-rest", action="store_true", help="count every label but the positive one as negative")
    add("--drop-missing", action="store_true", help="leave out and count rows with no label, score or weight")
    add("--keep-trained", action="store_true", help="keep the rows that a saved model was trained on")
    add("--name", help="the run's name (default: the source's)")


def _add_threshold_flags(command: ArgumentParser) -> None:
    add = command.add_argument_group("the threshold: a fixed one, or a rule that finds it").add_argument
    add("--threshold", action="append", metavar="[NAME=]T", help="predict positive when score >= T (default: 0.5)")
    add("--maximize", metavar="METRIC", help="such as f1, f2 or youden_j")
    add("--subject-to", metavar="RULE", help="such as 'precision >= 0.97'")
    add("--cost-fp", type=float, metavar="COST", help="the cost of a false positive")
    add("--cost-fn", type=float, metavar="COST", help="the cost of a false negative")
    add("--top", type=int, metavar="N", help="flag at most N rows")
    add("--share", type=float, metavar="S", help="flag at most this share of the rows")


def _add_run_id_flags(command: ArgumentParser) -> None:
    command.add_argument("--run-id", metavar="ID", help="default: the time and the name")
    command.add_argument("--replace", action="store_true", help="overwrite a finished run with this id")


def _add_mode_flags(command: ArgumentParser) -> None:
    modes = command.add_mutually_exclusive_group()
    for mode, does in {"append": "add to the dataset", "overwrite": "replace the dataset"}.items():
        modes.add_argument(f"--{mode}", dest="mode", action="store_const", const=mode, default="create", help=does)


def _add_source_flags(command: ArgumentParser) -> None:
    command.add_argument("source", metavar="SOURCE", help=SOURCE)
    add = command.add_argument_group("reading the source").add_argument
    add("--where", metavar="SQL", help="keep only the rows that meet this condition")
    add("--version", type=int, metavar="N", help="read this version of a Delta table")
    add("--timestamp", metavar="TIME", help="read a Delta table as it was at this time")
    for option in fields(ReadOptions):
        flag = "--input-format" if option.name == "format" else "--" + option.name.replace("_", "-")
        keywords: dict[str, Any] = {"metavar": option.name.upper()}
        if option.type == bool | None:
            keywords = {"action": BooleanOptionalAction}
        elif option.type == int | None:
            keywords["type"] = int
        elif option.type != str | None:
            keywords = {"action": "extend", "type": lambda text: text.split(","), "metavar": "A[,B]"}
        add(flag, dest=f"read_{option.name}", help=option.metadata["help"].replace("%", "%%"), **keywords)
