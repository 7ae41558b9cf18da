"""Takes the reporting flags out of a command line, before argparse or click can misread them."""

import re
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from ..errors import ReportingError
from ..registry.discovery import canonical_name, locate
from .documents import Untyped

FLAGS = ("--config", "--settings", "--reporting")

_HOOK_FLAG = re.compile(r"--([A-Za-z_][\w-]*):([A-Za-z_][\w.-]*)")
_NEGATIVE_NUMBER = re.compile(r"-(\.?\d|inf$|nan$)")

FlagValues = list[Untyped | None]
"""A flag's values, one for each time that it was given. None stands for a bare flag."""


@dataclass
class Arguments:
    """What the reporting flags of a command line say."""

    config: str | None = None
    settings: str | None = None
    hooks: list[str] = field(default_factory=list)
    options: dict[str, dict[str, FlagValues]] = field(default_factory=dict)


def split_args(argv: Sequence[str] | None = None) -> tuple[list[str], list[str]]:
    """Split `argv`, by default this program's arguments, into the reporting flags and the rest, each in order."""
    return split(sys.argv[1:] if argv is None else argv)


def split(argv: Sequence[str], flags: Collection[str] = FLAGS) -> tuple[list[str], list[str]]:
    """`split_args` for a program that keeps some of the three fixed flags for itself."""
    ours: list[str] = []
    rest: list[str] = []
    for flag, _, words in _groups(argv, flags, ()):
        (ours if flag else rest).extend(words)
    return ours, rest


def parse_arguments(argv: Sequence[str], flags: Collection[str] = FLAGS, hooks: Collection[str] = ()) -> Arguments:
    """What the reporting flags in `argv` say. `hooks` are names known to be hooks from elsewhere."""
    arguments = Arguments()
    for flag, values, _ in _groups(argv, flags, hooks):
        if flag == "--reporting":
            if not (names := [name for value in values for name in hook_names(value)]):
                raise ReportingError("--reporting needs the names of hooks, as in --reporting console tensorboard.")
            arguments.hooks += names
        elif flag in FLAGS:
            if not values or not values[0]:
                raise ReportingError(f"{flag} needs a file's path after it.")
            setattr(arguments, flag[2:], values[0])
        elif flag:
            hook, option = flag[2:].split(":")
            given = arguments.options.setdefault(canonical_name(hook), {}).setdefault(option.replace("-", "_"), [])
            given.append(Untyped(values[0]) if values else None)
    return arguments


def hook_names(text: str) -> list[str]:
    """The names in text such as "visdom, console"."""
    return [canonical_name(name) for name in re.split(r"[,;\s]+", text) if name]


def _groups(
    argv: Sequence[str], flags: Collection[str], hooks: Collection[str]
) -> Iterator[tuple[str | None, list[str], list[str]]]:
    """Each reporting flag, with its values and the words that it spans. Other words come with None for a flag."""
    if isinstance(argv, str):
        raise ReportingError("argv must be a list of words, not one string. Use shlex.split.")
    words = [str(word) for word in argv]
    end = words.index("--") if "--" in words else len(words)
    groups = list(_candidates(words[:end], flags))
    named = {name for flag, values, _ in groups if flag == "--reporting" for name in hook_names(",".join(values))}
    named.update(canonical_name(flag[2:].split(":")[0]) for flag, _, _ in groups if flag and flag.endswith(":module"))
    for flag, values, taken in groups:
        if flag and flag not in FLAGS:
            hook, option = flag[2:].split(":")
            hook = canonical_name(hook)
            # `--x:batchsz` and `--x:train.epochs` are mead's config overrides.
            if (hook == "x" or "." in option) and not (hook in named or hook in hooks or locate(hook)):
                flag = None
        yield flag, values, taken
    yield None, [], words[end:]


def _candidates(words: list[str], flags: Collection[str]) -> Iterator[tuple[str | None, list[str], list[str]]]:
    start = 0
    while start < len(words):
        flag, equals, value = words[start].partition("=")
        end = start + 1
        if flag not in flags and not _HOOK_FLAG.fullmatch(flag):
            yield None, [], words[start:end]
        elif equals:
            yield flag, [value], words[start:end]
        else:
            limit = len(words) if flag == "--reporting" else min(len(words), start + 2)
            while end < limit and _is_value(words[end]):
                end += 1
            yield flag, words[start + 1 : end], words[start:end]
        start = end


def _is_value(word: str) -> bool:
    return not word.startswith("-") or word == "-" or bool(_NEGATIVE_NUMBER.match(word))
