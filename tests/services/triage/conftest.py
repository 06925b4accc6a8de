import pytest


@pytest.fixture(autouse=True)
def no_page(world):
    world.configure(approval={"channels": ["terminal"]})
