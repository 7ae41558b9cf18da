"""The companion under the launchers that training jobs use."""

import sys

from support import needs, run, script
from support.companions import PROBE, calls, is_running, probe_pids


def test_in_a_notebook_its_output_reaches_the_cell():
    needs("nbclient", "ipykernel")
    import nbclient
    import nbformat

    script(PROBE, "reporting_probe.py")
    cell = "import reporting\nr = reporting.Reporter(['probe'])\nr.step({})\nr.note(a=1)\nassert r.done()"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)])
    nbclient.NotebookClient(notebook, kernel_name="python3").execute()
    text = "".join(output.get("text", "") for output in notebook.cells[0].outputs)
    assert "noted {'a': 1}" in text and "a word from the hook" in text and "threads" not in text
    assert calls("step") == [["step", 1]]


def test_under_torchrun_with_forked_loaders_there_is_one():
    needs("torch")
    script(PROBE, "reporting_probe.py")
    code = """
        import torch, reporting
        with reporting.Reporter(["probe"]) as reporter:
            for batch in torch.utils.data.DataLoader(range(3), num_workers=1, multiprocessing_context="fork"):
                reporter.step({"value": batch[0]})
    """
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    result = run([*launcher, "--nproc-per-node=2", script(code)[1]])
    assert result.returncode == 0 and "threads of the job" not in result.stderr
    assert calls()[1:] == [["step", 1], ["step", 2], ["step", 3], ["done", "finished", True, "finished"]]
    assert not is_running(*probe_pids())
