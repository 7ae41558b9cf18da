"""`xpctl putresult`: store a run from its files."""

from pathlib import Path

import click

from ..._text.messages import plain_text
from ...errors import ReportingError
from ...experiments.checkpoints import store_model
from ...experiments.from_files import experiment_from_files
from ..output import remark, say
from . import flags
from .database import NamedDatabase


@click.command()
@flags.task
@click.argument("config")
@click.argument("log", type=flags.path)
@click.argument("datasets", required=False, type=flags.path)
@flags.text_option("--user", "Whose run it is. Default: you.")
@flags.text_option("--label", "Default: the config's description, else TASK-BACKEND-MODEL_TYPE.")
@click.option("--cbase", type=flags.path, metavar="PATH", help="Archive this model too, as putmodel does.")
@flags.cstore
@click.pass_obj
def command(
    database: NamedDatabase,
    task: str,
    config: str,
    log: Path,
    datasets: Path | None,
    user: str | None,
    label: str | None,
    cbase: Path | None,
    cstore: str | None,
) -> None:
    """Store a run from its config and log, and print its id.

    DATASETS is mead's index of datasets, which gives the config's dataset its full label.
    """
    if not task.strip():
        raise ReportingError("The task is empty. Give it a name, such as classify.")
    experiment = experiment_from_files(task, config, log, datasets, label, user)
    sink = database.sink
    sink.check(task)
    sink.put(experiment)
    eid = sink.publish(None) or experiment.eid
    say(eid)
    if cbase is not None:
        try:
            path = store_model(cbase, experiment.sha1, cstore)
        except ReportingError as error:
            raise ReportingError(f"{error} The results are stored; add the model with putmodel.") from None
        remark(f"The model is in {path}.")
        sink.update(task, eid, checkpoint=plain_text(path))
