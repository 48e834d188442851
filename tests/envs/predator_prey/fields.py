import gymnasium
import numpy as np

RIGHT, DOWN, LEFT, UP, STAY, CATCH = range(6)


def placed(predators, stags=((24, 24),), hares=(), name="10v5", seed=0, **kwargs):
    """A started env with exactly these animals, its observation and its info."""
    counts = {"predators": len(predators), "stags": len(stags), "hares": len(hares)}
    env = gymnasium.make(f"ptmc/PredatorPrey-{name}-v0", **counts, **kwargs)
    return env, *env.reset(seed=seed, options={"predators": predators, "stags": stags, "hares": hares})


def cells(state, side=25):
    """Each animal's (x, y), or None if it is gone."""
    return [
        (round(x * (side - 1)), round(y * (side - 1))) if there else None
        for x, y, there in np.reshape(state, (-1, 3)).tolist()
    ]
