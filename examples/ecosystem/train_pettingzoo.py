"""PettingZoo's registry and AEC view, with no trainer library: REINFORCE on a linear policy, in NumPy."""

import numpy as np
import pettingzoo
from scoring import parser, report, score

import ptmc_envs  # noqa: F401  (registers the ids)

GAMMA = 0.9
RATE = 0.2

args = parser(__doc__).parse_args()
env = pettingzoo.make("aec", args.env)
rng = np.random.default_rng(args.seed)
task = env.unwrapped.task
weights = np.zeros((task.obs.size, task.n_actions))
squares = np.full_like(weights, 1e-8)  # Adagrad's sums, which let rare features learn as fast as common ones


def logits(obs: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Each action's score, or minus infinity where it is unavailable.

    Args:
        obs: The observations, [B, N, obs_dim].
        mask: True for each available action, [B, N, A].
    """
    return np.where(mask, obs @ weights, -np.inf)


def play(obs: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The policy's actions, [B, N].

    Args:
        obs: The observations, [B, N, obs_dim].
        mask: True for each available action, [B, N, A].
    """
    return np.argmax(logits(obs, mask) + rng.gumbel(size=mask.shape), -1)


env.reset(seed=args.seed)
steps = 0
while steps < args.steps:
    turns = []
    paid = []
    for _ in env.agent_iter():
        obs, reward, terminated, truncated, info = env.last()
        paid.append(reward)  # for this agent's previous turn
        if terminated or truncated:
            env.step(None)
        else:
            action = play(obs, info["action_mask"])
            turns.append((obs, info["action_mask"], action))
            env.step(action)
    env.reset()

    returns = np.reshape(paid, (-1, task.n_agents))[1:].astype(float)  # [T, N]
    for t in reversed(range(len(returns) - 1)):
        returns[t] += GAMMA * returns[t + 1]
    advantages = (returns - returns.mean()).reshape(-1, 1) / (returns.std() + 1e-8)
    obs, mask, actions = map(np.array, zip(*turns, strict=True))
    scores = logits(obs, mask)
    chances = np.exp(scores - np.logaddexp.reduce(scores, -1, keepdims=True))
    gradient = obs.T @ (advantages * (np.eye(task.n_actions)[actions] - chances)) / len(obs)
    squares += gradient**2
    weights += RATE * gradient / np.sqrt(squares)
    steps += len(returns)

report(args.env, score(args.env, play))
