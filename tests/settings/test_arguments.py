import argparse
import sys
from collections import Counter

import click
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from reporting import Reporter, ReportingError, add_argparse_flags, add_click_flags, split_args

ARGV = ["--lr", "-1e-3", "--reporting", "csv", "logging", "--log:epochs_only", "true", "data", "--csv:file=a.csv"]


def test_split_args():
    ours, rest = split_args([*ARGV, "--x:a.b", "1", "--conf", "c", "--", "--config", "c"])
    assert ours == ["--reporting", "csv", "logging", "--log:epochs_only", "true", "--csv:file=a.csv"]
    assert rest == ["--lr", "-1e-3", "data", "--x:a.b", "1", "--conf", "c", "--", "--config", "c"]


def test_from_args_leaves_sys_argv_alone(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py", *ARGV])
    with Reporter.from_args() as reporter:
        assert list(reporter.run.info["hooks"]) == ["log", "csv"]
    assert sys.argv == ["train.py", *ARGV]


def test_argparse(capsys):
    parser = argparse.ArgumentParser()
    parser.add_argument("data")
    parser.add_argument("--config")
    add_argparse_flags(parser)
    assert vars(parser.parse_args([*ARGV[2:], "--config", "own"])) == {"data": "data", "config": "own"}
    assert "--reporting HOOK [HOOK ...]" in parser.format_help()
    with pytest.raises(SystemExit):
        parser.parse_args(["data", "--report", "csv"])
    assert "write --reporting in full" in capsys.readouterr().err


def test_click():
    @add_click_flags
    @click.command()
    @click.option("--lr", type=float)
    @click.argument("data")
    def train(lr, data):
        with Reporter.from_args() as reporter:
            click.echo([lr, data, *reporter.run.info["hooks"]])

    assert CliRunner().invoke(train, ARGV).output == "[-0.001, 'data', 'log', 'csv']\n"
    assert "--HOOK:OPTION VALUE" in CliRunner().invoke(train, ["--help"]).output
    with pytest.raises(ReportingError, match=r"above @click\.command"):
        add_click_flags(lambda: None)


PIECES = ["--reporting", "--config", "--settings=s", "--log:file", "--log:a=b", "--x:a.b", "--", "-", "-v", "-1", "log"]
WORDS = st.lists(st.one_of(st.sampled_from(PIECES), st.text("-:=.,ax1 ", max_size=8), st.text(max_size=4)), max_size=12)


def is_subsequence(part, whole):
    remaining = iter(whole)
    return all(word in remaining for word in part)


@given(WORDS)
def test_splitting_loses_and_reorders_nothing(argv):
    ours, rest = split_args(argv)
    assert Counter(ours) + Counter(rest) == Counter(argv)
    assert is_subsequence(ours, argv) and is_subsequence(rest, argv)
    assert split_args(ours) == (ours, [])


@settings(max_examples=40)
@given(WORDS)
def test_the_flags_that_are_split_off_set_up_the_same_reporter(argv):
    def outcome(words):
        try:
            with Reporter.from_args(words) as reporter:
                return reporter.run.info["hooks"]
        except ReportingError as error:
            return str(error)

    assert outcome(argv) == outcome(split_args(argv)[0])
