"""The console in a real Jupyter kernel."""

from support import needs

needs("ipykernel", "nbclient")

CELL = """
import time, reporting
with reporting.Reporter(["console"], name="r", strict=True) as reporter:
    for n in (1, 2):
        with reporter.epoch(n, total=4, epochs=2) as epoch:
            for _ in range(4):
                time.sleep(0.1)
                epoch.update({"loss": 1 / n})
            print("printed", n)
"""


def test_the_bar_is_a_display_that_leaves_only_the_summaries():
    import nbclient
    import nbformat

    frames = []

    class Client(nbclient.NotebookClient):
        def process_message(self, msg, cell, cell_index):
            if msg["msg_type"].endswith("display_data"):
                frames.append(msg["content"]["data"]["text/plain"])
            return super().process_message(msg, cell, cell_index)

    notebook = Client(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)])).execute()
    outputs = notebook.cells[0].outputs
    text = "".join(output.text for output in outputs if output.output_type == "stream")
    assert any("━" in frame and "ETA" in frame for frame in frames)
    assert all(output.data["text/plain"] == "" for output in outputs if output.output_type != "stream")
    assert text.index("Epoch 2/2") < text.index("printed 2") < text.index("\x1b[32m▼ 0.5")
    assert "\r" not in text and "\x1b[J" not in text
