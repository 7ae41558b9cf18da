"""Fixtures for tests that use a GPU. Without one they skip, in CI too."""

import pytest

import support


@pytest.fixture(scope="session")
def cuda():
    support.needs("torch")
    import torch

    if not torch.cuda.is_available():
        pytest.skip("this machine has no CUDA GPU")
    return "cuda"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    support.needs("torch")
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"
