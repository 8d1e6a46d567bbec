import pytest


@pytest.fixture(params=[False, True], ids=["whole", "in small chunks"])
def chunked(request, monkeypatch):
    if request.param:
        monkeypatch.setattr("torchkg_data._io.compression.CHUNK_BYTES", 8)
