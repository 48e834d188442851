"""The job that steps JaxMARL's SMAX against its heuristic enemy, as one compiled loop."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxmarl.environments.smax import HeuristicEnemySMAX, map_name_to_scenario

from benchmarks.speed.worker import Tick

SCAN_STEPS = 16
WARM_UP_SCANS = 3


def vector(name: str, num_envs: int) -> Tick:
    """A batch of environments, stepped in one call.

    Args:
        name: SMAX's scenario.
        num_envs: The size of the batch.
    """
    env = HeuristicEnemySMAX(scenario=map_name_to_scenario(name))

    def one(carry: tuple, _: None) -> tuple[tuple, jax.Array]:
        key, _obs, state, _reward = carry  # outputs are carried, or the compiler would leave them out
        key, choice, chance = jax.random.split(key, 3)
        available = env.get_avail_actions(state)
        mask = jnp.stack([available[agent] for agent in env.agents])
        actions = (jax.random.uniform(choice, mask.shape) * mask).argmax(-1)
        obs, state, rewards, done, _ = env.step(chance, state, dict(zip(env.agents, actions, strict=True)))
        return (key, obs, state, rewards[env.agents[0]]), done["__all__"]

    run = jax.jit(lambda carry: jax.lax.scan(jax.vmap(one), carry, length=SCAN_STEPS))
    keys = jax.random.split(jax.random.PRNGKey(0), num_envs)
    carry = keys, *jax.jit(jax.vmap(env.reset))(keys), jnp.zeros(num_envs)
    carry = jax.tree.map(lambda x: x.astype(x.dtype), carry)  # weak types would compile it twice

    def tick() -> tuple[int, int, jax.Array]:
        nonlocal carry
        carry, done = jax.block_until_ready(run(carry))
        return done.size, int(np.count_nonzero(np.asarray(done))), carry[1][env.agents[0]]

    for _ in range(WARM_UP_SCANS):
        tick()
    return tick
