import pytest


@pytest.fixture
def tiny_settings():
    """For each kind that the contract suite runs, settings under which it trains in a moment."""
    return {"fast": {}, "bayes": {}}
