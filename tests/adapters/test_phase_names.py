import sys

import support
from reporting.adapters import by_phase


def test_prefixes_choose_the_phase():
    assert by_phase({"train_loss": 1, "Val/acc": 2, "test_f1": 3, "lr": 4, "value": 5}, "Train") == {
        "Train": {"loss": 1, "lr": 4, "value": 5},
        "Valid": {"acc": 2},
        "Test": {"f1": 3},
    }


def test_no_metric_is_lost_to_another_of_the_same_short_name():
    named = by_phase({"val_loss": 1, "valid_loss": 2, "loss": 3, "val_acc": 4, "val/acc": 5}, "Valid")
    assert named == {"Valid": {"val_loss": 1, "valid_loss": 2, "loss": 3, "acc": 4, "val/acc": 5}}


def test_the_package_imports_no_framework():
    code = "import sys, reporting.integrations; print({'torch', 'transformers', 'lightning', 'keras'} & {*sys.modules})"
    assert support.run([sys.executable, "-c", code]).stdout == "set()\n"
