import PIL.Image

from reporting import Reporter, Table, read_run


def reported(reporter):
    return [
        (record.tick_type, record.tick, {key: item.read_cells().rows for key, item in record.media.items()})
        for record in read_run(reporter.run.dir).records()
    ]


def test_media_goes_out_with_one_step_and_the_latest_with_the_epoch():
    with Reporter() as reporter, reporter.epoch(1) as epoch:
        for n in (1, 2, 3, 4):
            if n in (2, 3):
                epoch.set({"table": Table([[n]]), "lr": 0.5})
            epoch.update({"loss": 0.5})
    assert reported(reporter) == [
        ("STEP", 1, {}),
        ("STEP", 2, {"table": [[2]]}),
        ("STEP", 3, {"table": [[3]]}),
        ("STEP", 4, {}),
        ("EPOCH", 1, {"table": [[3]]}),
    ]


def test_media_that_is_set_last_is_not_lost():
    with Reporter() as reporter:
        with reporter.meter() as meter:
            meter.update({"loss": 0.5})
            meter.set({"table": Table([[1]])})
        with reporter.meter("Valid") as meter:
            meter.set({"table": Table([[2]])})
        reporter.step(meter.metrics, 1, "Valid")
    assert reported(reporter) == [("STEP", 1, {}), ("STEP", 1, {"table": [[1]]}), ("EPOCH", 1, {"table": [[2]]})]


def test_set_copies_a_bare_image_and_update_says_to_use_set(caplog):
    picture = PIL.Image.new("L", (2, 2), 7)
    with Reporter() as reporter, reporter.epoch(1, "Valid") as epoch:
        epoch.set({"kept": picture})
        picture.paste(0, (0, 0, 2, 2))
        epoch.update({"loss": 0.5, "averaged": picture})
    (record,) = read_run(reporter.run.dir).records()
    assert (list(record.media), PIL.Image.open(record.media["kept"].path).getpixel((0, 0))) == (["kept"], 7)
    (message,) = caplog.messages
    assert "'averaged'" in message and "a meter's set" in message
