"""Decides by a value's name whether it is a credential, and spares `pad_token`, `sort_key` and the like."""

import re
from functools import lru_cache


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SECRET_ENDINGS = (
    "password", "passwd", "passphrase", "secret", "authorization", "credential", "webhook", "webhookurl", "cookie",
    "apikey", "accesskey", "secretkey", "privatekey", "accountkey", "authkey",
)  # fmt: skip
# These may name a credential (`hf_token`) or part of a model (`pad_token`). The word before them decides.
_AMBIGUOUS = _words("token key pass pwd pw pat auth creds")
_OF_A_LOGIN = _words(
    "access account admin anthropic api app auth aws azure bearer bot claude clearml client cohere comet consumer "
    "database db deploy discord docker encryption ftp gcp gemini gh git github gitlab google groq hf hub huggingface "
    "kaggle licence license login mail master minio mistral mlflow mongo mysql neptune oauth openai openrouter pg "
    "postgres proxy pypi redis refresh root sas security sendgrid service session signing slack smtp ssh ssl stripe "
    "subscription telegram tls together wandb"
)
_OF_A_MODEL = _words(
    "pad padding eos bos sos eot eod eol eop unk unknown oov sep cls class mask start end stop go blank null per by "
    "next first last new special image video audio prefix middle suffix delimiter lang placeholder "
    "initializer instance trigger concept modifier identifier subject style think"
)
# Before `key`, these are as likely to name a field of the data.
_OF_EITHER = _words("account app client db database root service session")
_OF_DATA = _OF_A_MODEL | _words(
    "answer backward band batch best blob bucket cache caption column cond config content data dataset dict eval "
    "feature file foreign forward group high id index input join label length lookup loss low max meta metric min "
    "model monitor multi n name num object obs one output partition primary prng prompt public query question random "
    "response reward rng score second seed single sort source split src stage state target task text tgt time "
    "train two val value weight"
)
# After a secret's name these say where it is or what it is like, as in `password_file`.
_DESCRIPTIONS = _words(
    "arn backend dim dir enabled env expires expiry field file filename format header id ids len length limit manager "
    "method mode name names path policy prefix provider required scope size source ttl type uri url user username var "
    "bits dataset decoder encoder loss model ratio weight"
)
_SETTING = r"(?i)true|false|none|null|auto|basic|-?\d{1,7}|<.*|\[.*\]"
_FILE_SYSTEM_URL = r"(\w+::)*(s3a?|gc?s|az|abfss?|adl|oss|oci|hf|(web)?hdfs|dbfs|s?ftp|ssh|smb|file|local|memory)://"
_FIELD_NAME = r"([A-Z]?[a-z]+\d{0,2}[_./: -]+)*[A-Z]?[a-z]+([A-Z][a-z]+)*\d{0,2}"


def is_secret(key: object, value: object) -> bool:
    """Whether `value`, filed under `key`, is a credential."""
    if not isinstance(key, str) or not isinstance(value, (str, int, float)) or isinstance(value, bool) or value == "":
        return False
    words = _split(key)
    before, last = ["", "", *words][-2:]
    is_password = last in ("pass", "pwd", "pw") and before in _OF_A_LOGIN
    if "".join(words).endswith(_SECRET_ENDINGS) or is_password:
        return True
    if words == ["token"]:
        return not re.fullmatch(_SETTING, str(value))
    if not isinstance(value, str):
        return False
    if words == ["to"] or words[-2:] == ["alerts", "to"]:  # any part of a URL that alerts go to may be its token
        return "://" in value and not re.match(_FILE_SYSTEM_URL, value)
    if re.fullmatch(_SETTING, value):
        return False
    if holds_secrets(key):
        return True
    if last.endswith("token"):
        before = last.removesuffix("token") or before
        return before in _OF_A_LOGIN or (before not in _OF_A_MODEL and not is_wording(value))
    if last not in _AMBIGUOUS or before in _OF_DATA or before.isdigit() or (last == "pwd" and value.startswith("/")):
        return False
    if last == "key":
        return len(value) >= (8 if before else 20) and not _is_field_name(value)
    return not before or not is_wording(value)


def is_wording(text: str) -> bool:
    """Whether `text` reads as a word, a phrase or a tokenizer's symbol, and so not as a credential."""
    if " " in text or not text.isascii() or re.fullmatch(r"[A-Za-z][a-z]{0,14}\d?", text):
        return True
    return len(text) < 6 or (len(text) < 12 and not re.search(r"\d", text))


def _is_field_name(text: str) -> bool:
    name = text[:200].lower() if text.isupper() else text[:200]
    return not re.search("[a-z]{20}", name) and bool(re.fullmatch(_FIELD_NAME, name))


def holds_secrets(key: object) -> bool:
    """Whether all text under `key` is secret, at any depth, as under `secrets`, `api_keys` or `HF_TOKEN_WRITE`."""
    words = [word if word.endswith("ss") else word.removesuffix("s") for word in _split(str(key))]
    while words:
        before, last = ["", *words][-2:]
        is_login = last in _AMBIGUOUS and before in _OF_A_LOGIN and not (last == "key" and before in _OF_EITHER)
        if is_login or "".join(words[-3:]).endswith(_SECRET_ENDINGS):
            return True
        if words.pop() in _DESCRIPTIONS or f"{last}s" in _DESCRIPTIONS:
            break
    return False


@lru_cache(4096)
def _split(key: str) -> list[str]:
    """The words of the last part of a name such as `--db:apiKey`."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", re.split("[:/.]", key)[-1][-200:])]
