"""The variants as wrappers, for the Gymnasium, vector and PettingZoo views alike.

A variant sits below autoreset and below any other wrapper, so wrapping changes the environment that
was passed in: use the result from then on, and reset it first.
"""

from typing import Any

import gymnasium

from ptmc_envs.schema import InputError
from ptmc_envs.task.prior import Prior


class _VariantWrapper(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    _variant: str

    def __new__(cls, env: Any = None, *args: Any, **settings: Any) -> Any:
        wrapper = super().__new__(cls)
        if env is None or isinstance(env, gymnasium.Env):  # pickle and deepcopy pass no env
            return wrapper
        # The other views have no record of wrappers to keep, so they come back as they are.
        cls.__init__(wrapper, env, *args, **settings)
        return env

    def __init__(self, env: Any, episode_limit: int | None = None, **settings: Any) -> None:
        batch = getattr(getattr(env, "unwrapped", None), "_batch", None)
        if batch is None:
            raise InputError(
                f"{self._variant} wraps a ptmc environment or native vector, not {type(env).__name__}"
            )
        batch.add_variant(self._variant, **settings)
        if episode_limit is not None:
            batch.set_episode_limit(episode_limit)
            settings["episode_limit"] = episode_limit
        if isinstance(env, gymnasium.Env):
            gymnasium.utils.RecordConstructorArgs.__init__(self, **settings)
            gymnasium.Wrapper.__init__(self, env)


class Masked(_VariantWrapper):
    """Opponent features are zero and opponent actions unavailable (Eq. 4-5). The world is unchanged."""

    _variant = "Masked"

    def __init__(self, env: Any) -> None:
        super().__init__(env)


class Counterfactual(_VariantWrapper):
    """Adds `info["counterfactual_states"]`: for each agent, the state had it alone moved."""

    _variant = "Counterfactual"

    def __init__(self, env: Any) -> None:
        super().__init__(env)


class Tacit(_VariantWrapper):
    """The pre-training task: masked, with no opponents, and paid by the prior."""

    _variant = "Tacit"

    def __init__(
        self, env: Any, *, prior: Prior | str | None = None, episode_limit: int | None = None
    ) -> None:
        super().__init__(env, episode_limit, prior=prior)


class Shaped(_VariantWrapper):
    """The prior as a reward bonus. Takes `shaping` ("potential" or "intrinsic"), `scale` and `gamma`."""

    _variant = "Shaped"

    def __init__(self, env: Any, *, prior: Prior | str | None = None, **settings: Any) -> None:
        super().__init__(env, prior=prior, **settings)
