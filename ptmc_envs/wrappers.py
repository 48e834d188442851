"""The variants as wrappers, for the Gymnasium, vector and PettingZoo views alike.

A variant sits below autoreset and below any other wrapper. So each of these copies the environment that it
is given, with the wrappers around it, and puts the variant into the copy. The original stays as it is.
"""

import copy
import dataclasses
import pickle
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
        # The other views have no record of wrappers to keep, so the copy comes back bare.
        cls.__init__(wrapper, env, *args, **settings)
        return wrapper.env

    def __init__(self, env: Any, **settings: Any) -> None:
        settings = {name: value for name, value in settings.items() if value is not None}
        self.env = _copy_with_variant(env, self._variant, settings)
        if isinstance(env, gymnasium.Env):
            gymnasium.utils.RecordConstructorArgs.__init__(self, **settings)
            gymnasium.Wrapper.__init__(self, self.env)


def _copy_with_variant(env: Any, variant: str, settings: dict[str, Any]) -> Any:
    """A copy of `env` and of the wrappers in it, whose batch has one more variant."""
    view = getattr(env, "unwrapped", None)
    batch = getattr(view, "_batch", None)
    if batch is None:
        raise InputError(f"{variant} wraps a ptmc environment or native vector, not {type(env).__name__}")
    in_place_of = {id(batch): batch.with_variant(variant, **settings)}

    spec = getattr(view, "spec", None)
    if spec is not None:
        kwargs = dict(spec.kwargs)
        if isinstance(
            view, gymnasium.vector.VectorEnv
        ):  # `gymnasium.make_vec` applies no wrappers to a batch
            kwargs["wrapped_in"] = [*kwargs.get("wrapped_in", ()), (variant, settings)]
        in_place_of[id(spec)] = dataclasses.replace(spec, kwargs=kwargs)
    try:
        return copy.deepcopy(env, in_place_of)
    except (TypeError, pickle.PickleError) as error:
        raise InputError(
            f"{variant} copies the wrappers beneath it, and one cannot be copied ({error}); "
            f"apply {variant} first, and that wrapper to the result"
        ) from None


class Masked(_VariantWrapper):
    """Opponent features are zero and opponent actions unavailable (Eq. 4-5). The world is unchanged.

    Args:
        env: A ptmc environment in the Gymnasium, vector or PettingZoo view. It is left as it is.
    """

    _variant = "Masked"

    def __init__(self, env: Any) -> None:
        super().__init__(env)


class Counterfactual(_VariantWrapper):
    """Adds `info["counterfactual_states"]`: for each agent, the state had it alone moved.

    Args:
        env: A ptmc environment in the Gymnasium, vector or PettingZoo view. It is left as it is.
    """

    _variant = "Counterfactual"

    def __init__(self, env: Any) -> None:
        super().__init__(env)


class Tacit(_VariantWrapper):
    """The pre-training task: masked, with no opponents, and paid by the prior.

    Args:
        env: A ptmc environment in the Gymnasium, vector or PettingZoo view. It is left as it is.
        prior: A prior, or its `module:name`, in place of the task's own.
        episode_limit: The time limit, in place of the prior's.
    """

    _variant = "Tacit"

    def __init__(
        self, env: Any, *, prior: Prior | str | None = None, episode_limit: int | None = None
    ) -> None:
        super().__init__(env, prior=prior, episode_limit=episode_limit)


class Shaped(_VariantWrapper):
    """The task with the prior as a bonus on its reward.

    Args:
        env: A ptmc environment in the Gymnasium, vector or PettingZoo view. It is left as it is.
        prior: A prior, or its `module:name`, in place of the task's own.
        **settings: `shaping` ("potential" or "intrinsic"), `scale` and `gamma`.
    """

    _variant = "Shaped"

    def __init__(self, env: Any, *, prior: Prior | str | None = None, **settings: Any) -> None:
        super().__init__(env, prior=prior, **settings)
