import pytest

from support import Library, need_cuda


@pytest.fixture(params=Library.NAMES)
def library(request):
    return Library(request.param)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        need_cuda()
    return request.param
