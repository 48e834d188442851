"""What an update logs."""

from collections import defaultdict

from torch import Tensor


class Averages:
    """Named numbers, averaged over the gradient steps of one update."""

    def __init__(self) -> None:
        self._values: dict[str, list[Tensor | float]] = defaultdict(list)

    def add(self, name: str, value: Tensor | float) -> None:
        """Log a number. A tensor is not read until the update ends, so a GPU need not wait for it.

        Args:
            name: The key in the metrics, such as "mine/loss".
            value: A number, or a tensor of one element.
        """
        self._values[name].append(value.detach().clone() if isinstance(value, Tensor) else value)

    def means(self) -> dict[str, float]:
        """Return the mean of the numbers under each name."""
        return {name: sum(map(float, values)) / len(values) for name, values in self._values.items()}
