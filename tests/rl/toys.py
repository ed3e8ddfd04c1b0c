"""Small simulators with known best policies. Tests name them as `toys.py:function`."""

import gymnasium as gym
import numpy as np

STEPS = 4


class Aim(gym.Env):
    """Each step shows a target and pays 1 - |action - target|. A miss by 1.2 ends the episode."""

    observation_space = gym.spaces.Box(-1, 1, (1,))
    action_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._new_target(), {}

    def step(self, action):
        miss = abs(float(action[0] - self.target[0]))
        return self._new_target(), 1 - miss, miss > 1.2, False, {}

    def _new_target(self):
        self.target = self.np_random.uniform(-0.8, 0.8, 1).astype(np.float32)
        return self.target


class Crashing(Aim):
    def step(self, action):
        raise RuntimeError("the motor is on fire")


def aim():
    return gym.wrappers.TimeLimit(Aim(), STEPS)


def endless():
    return Aim()


def crashing():
    return Crashing()


def not_an_env():
    return 7


def perfect(observations):
    return observations


def failing(observations):
    raise ValueError("no idea")


class Doors(gym.Env):
    """A sign points at one of the doors 5, 6 and 7, and only that door pays. Keys are unsorted."""

    action_space = gym.spaces.Discrete(3, start=5)

    def __init__(self):
        parts = [("sign", gym.spaces.Discrete(3)), ("draught", gym.spaces.Box(-1, 1, (2,)))]
        self.observation_space = gym.spaces.Dict(parts)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._new_sign(), {}

    def step(self, action):
        assert action in self.action_space
        reward = float(action == 5 + self.sign)
        return self._new_sign(), reward, False, False, {}

    def _new_sign(self):
        self.sign = int(self.np_random.integers(3))
        return {"sign": self.sign, "draught": self.np_random.uniform(-1, 1, 2).astype(np.float32)}


def doors():
    return gym.wrappers.TimeLimit(Doors(), STEPS)


def best_rows(transitions, seed):
    """A learner for `Aim`: a line through the tenth of the rows that paid best."""
    best = transitions.rewards >= np.quantile(transitions.rewards, 0.9)
    line = np.polyfit(transitions.observations[best, 0], transitions.actions[best, 0], 1)
    transitions.rewards[:] = 0
    return lambda observations: np.polyval(line, observations[:, 0])


def crashing_learner(transitions, seed):
    raise MemoryError("out of GPUs")


def forgetful_learner(transitions, seed):
    return None


def learner_of_nonsense(transitions, seed):
    return lambda observations: np.full(len(observations), np.nan)


class Offers(gym.Env):
    """A bandit. Offer 0 suits a negative taste and offer 1 a positive one; offer 2 suits nobody."""

    observation_space = gym.spaces.Box(-1, 1, (1,))
    action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.taste = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.taste, {}

    def step(self, action):
        click = self.np_random.random() < click_chances(self.taste)[0, action]
        return self.taste, float(click), True, False, {}


def click_chances(tastes):
    return np.column_stack([0.5 - 0.4 * tastes, 0.5 + 0.4 * tastes, 0.1 + 0 * tastes])


def offer_logs(rows=3000, seed=0, chances=(0.5, 0.3, 0.2)):
    """The best policy has a click rate of 0.7. Of ten suppliers, each has every tenth row."""
    rng = np.random.default_rng(seed)
    tastes, actions = rng.uniform(-1, 1, rows), rng.choice(3, rows, p=chances)
    return {
        "observations": tastes[:, None],
        "actions": actions,
        "rewards": 1.0 * (rng.random(rows) < click_chances(tastes)[np.arange(rows), actions]),
        "terminals": np.ones(rows, bool),
        "propensity": np.take(chances, actions),
        "source": np.char.add("shop ", (np.arange(rows) % 10).astype(str)),
    }


def first_offer(transitions, seed):
    return lambda observations: np.zeros(len(observations))
