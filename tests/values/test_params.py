"""Hyperparameters in their many holders."""

import dataclasses
import functools
import sys
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest

import support
from reporting import Reporter, ReportingError


class Schedule:
    def __init__(self, warmup):
        self.warmup, self.me = warmup, self

    def rate(self, step): ...


class Slotted:
    __slots__ = ("lr", "unset")

    def __init__(self, lr):
        self.lr = lr


class Guarded:
    def __init__(self, lr):
        self._lr = lr


class Defaults:
    lr = 0.3

    def method(self): ...


def info_of(params):
    with Reporter(params=params, rank=1) as reporter:  # which needs no folder
        return reporter.run.info


def decay(rate):
    return lambda step: rate**step


@pytest.mark.parametrize("params", [Slotted(0.3), Guarded(0.3), Defaults(), Defaults, namedtuple("P", "lr")(0.3)])
def test_a_plain_holder_is_read(params):
    assert info_of(params)["config"] == {"lr": 0.3}


@pytest.mark.parametrize("params", [object(), decay, [1], "lr=1", 3, Path("a"), np.ones(2), type("Bare", (), {})()])
def test_a_holder_that_shows_nothing_is_refused_by_name(params):
    with pytest.raises(ReportingError, match=f"Nothing can be read from this {type(params).__name__}"):
        Reporter(params=params)


def test_the_holders_of_libraries_are_read_at_the_top_and_inside():
    support.needs("absl", "ml_collections", "attrs", "pydantic")
    import attrs
    import pydantic
    from absl import flags
    from ml_collections import ConfigDict, FrozenConfigDict

    values = flags.FlagValues()
    flags.DEFINE_float("lr", 0.3, "", flag_values=values)
    loose = pydantic.create_model("Loose", __config__={"extra": "allow"})
    slotted = attrs.make_class("Slotted", ["lr"], slots=True)
    for holder in (values, ConfigDict({"lr": 0.3}), FrozenConfigDict({"lr": 0.3}), loose(lr=0.3), slotted(0.3)):
        assert info_of(holder)["config"] == {"lr": 0.3}
        assert info_of({"optimizer": holder})["config"]["optimizer"]["lr"] == 0.3


@pytest.mark.parametrize("argument", ["params", "config"])
def test_omegaconf_keeps_what_is_unset_as_it_was_written(argument):
    support.needs("omegaconf")
    from omegaconf import OmegaConf

    written = {"lr": 0.1, "same": "${lr}", "team": "???", "more": {"list": ["${oc.env:UNSET_HERE}", "${lr}", "???"]}}
    with Reporter(**{argument: OmegaConf.create(written)}) as reporter:
        assert reporter.config == {**written, "same": 0.1, "more": {"list": ["${oc.env:UNSET_HERE}", 0.1, "???"]}}


def test_different_values_never_get_one_hash():
    values = [
        *(make(n) for n in (1, 2) for make in (Schedule, Slotted, Guarded, decay, lambda n: Schedule(n).rate)),
        *(functools.partial(decay, rate=n) for n in (1, 2)),
        *(np.insert(np.zeros(5000), 2500, n) for n in (1, 2)),
        *(np.full((2, 2), 1 + n * 1e-12) for n in (1, 2)),
        *(dataclasses.make_dataclass(name, [])() for name in ("Cosine", "Linear")),
        lambda x: x + 1, lambda x: x + 2, lambda x: x * 2,
    ]  # fmt: skip
    assert len({info_of({"value": value})["sha1"] for value in values}) == len(values)


def test_what_has_a_name_or_a_text_of_its_own_is_stored_as_that():
    values = [decay, Schedule, range(3), functools.partial(int, base=2), object(), np.float32, np.dtype("int8"), b"a"]
    assert info_of({"a": values})["config"]["a"] == ["decay", *map(str, values[1:4]), "object", *map(str, values[5:])]


def test_objects_hash_alike_in_every_process():
    code = """if True:
        from reporting import Reporter
        class A:
            def __init__(self, n): self.n = n
        params = {"a": {A(1), A(2), A(3)}, "f": lambda x: [y in {"a", "b", "c"} for y in x]}
        print(Reporter(params=params).run.info["sha1"])"""
    assert len({support.run([sys.executable, "-c", code]).stdout for _ in range(3)} - {""}) == 1
