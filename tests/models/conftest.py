import pytest

NETWORKS = ("cnn", "gru", "deep-cnn-gru", "dual-cnn-gru", "cnn1", "cnn2", "bilstm")


@pytest.fixture
def tiny_settings(request, kind):
    """For each kind that the contract suite runs, settings under which it trains in a moment."""
    small = {"dimensions": 16, "filters": 16, "units": 8, "name_units": 8, "learning_rate": 0.01, "epochs": 8}
    settings = {"fast": {}, "bayes": {}} | dict.fromkeys(NETWORKS, small)
    if kind not in settings:
        encoder = {"encoder": request.getfixturevalue("tiny_encoder")}
        settings |= {"vectors": encoder, "best": encoder, "transformer": encoder | {"learning_rate": 2e-3}}
    return settings
