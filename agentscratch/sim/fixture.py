"""A fresh simulator for each test.

Installing agentscratch registers this module with pytest, so a test in any project can ask for
`simulator`.

```python
def test_my_agent_survives_an_outage(simulator):
    simulator.fail("overloaded")
    assert "simulator" in my_agent(base_url=simulator.url, prompt="Hello")
    assert simulator.rejected == []
```

Every pytest run in the environment loads this module, whether or not it wants a simulator. The
package imports its names on first use, so those that do not want one pay almost nothing.
"""

from collections.abc import Iterator

import pytest

from agentscratch import sim


@pytest.fixture
def simulator() -> Iterator["sim.Simulator"]:
    """A running simulator of the Messages API. Point a client at its `url`.

    Set its `strict` to `True`, and a script that does not fit the requests fails the test.
    """
    with sim.Simulator() as running:
        yield running
