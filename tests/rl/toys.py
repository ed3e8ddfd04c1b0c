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
