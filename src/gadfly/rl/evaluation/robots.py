"""D4RL's four robots: their nearest Gymnasium simulators and their reference returns."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Robot:
    name: str
    random_return: float
    expert_return: float

    @property
    def env_id(self) -> str:
        """D4RL used Gym's v2 simulators. v5 changed rewards and Walker2d's feet; v4 did not."""
        return f"{self.name}-v4"


ROBOTS = {
    "hopper": Robot("Hopper", -20.272305, 3234.3),
    "walker2d": Robot("Walker2d", 1.629008, 4592.3),
    "halfcheetah": Robot("HalfCheetah", -280.178953, 12135.0),
    "ant": Robot("Ant", -325.6, 3879.7),
}


def robot_of_env(env_id: str) -> Robot | None:
    return ROBOTS.get(re.sub(r"-v\d+$", "", env_id).lower())
