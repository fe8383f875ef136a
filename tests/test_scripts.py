import pytest

import derivations


@pytest.mark.parametrize("name", derivations.scripts())
def test_script(name):
    derivation = derivations.run(derivations.scripts()[name], quick=True)
    assert derivation.steps and not derivation.failed, derivation
